"""A team's library: the file that describes it, and the review of what its remotes send."""
