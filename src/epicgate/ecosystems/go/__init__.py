"""Holds what epicgate knows of Go and its modules."""

SELECTORS = {"go": "test {selected}"}
COVERAGE = ("go",)
