"""Holds what epicgate knows of Rust and Cargo."""

SELECTORS = {"cargo": "test {selected}"}
COVERAGE = ("cargo",)
