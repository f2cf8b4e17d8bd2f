"""Finds out which files prettier really checks."""
