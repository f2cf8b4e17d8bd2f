"""Finds out whose change breaks a check, by running it in private views that hold chosen changes."""
