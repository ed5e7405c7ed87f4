"""Snapshots, sessions, search, paging, and all text that the model reads."""
