"""Holds what epicgate knows of Go and its modules."""
