"""Counts of what is loaded and searched for, in a SQLite file. It knows only keys and text."""
