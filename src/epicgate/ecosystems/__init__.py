"""Holds what epicgate knows of each language and its package managers."""
