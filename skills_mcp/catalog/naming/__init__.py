"""How the skills of a view get their ids, and what else finds them."""
