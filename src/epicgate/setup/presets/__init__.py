"""Holds the presets, each of which writes a first epic.toml for one kind of project."""
