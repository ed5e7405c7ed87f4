"""Sources that are served at a reviewed version: the lock, its keeping, and its update."""
