"""Reads the commands by which a project checks itself."""
