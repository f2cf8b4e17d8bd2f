"""Holds what epicgate knows of Node and its package managers."""

SELECTORS = {"vitest": "run {selected}", "jest": "--runTestsByPath {selected}"}
COVERAGE = ("tsc", "node")
