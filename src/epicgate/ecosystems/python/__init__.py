"""Holds what epicgate knows of Python and its package managers."""
