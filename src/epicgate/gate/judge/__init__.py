"""Judges the epic's work by the tests and settings that it began with."""
