"""Reads epic.toml, and the globs, commands and text files that people write."""
