"""Holds what epicgate knows of Python and its package managers."""

SELECTORS = {"pytest": "{selected}"}
COVERAGE = ("mypy", "ruff")
