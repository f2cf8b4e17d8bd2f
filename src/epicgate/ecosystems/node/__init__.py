"""Holds what epicgate knows of Node and its package managers."""
