"""Reads command lines as bash would, and runs nothing. Start at reader.py."""
