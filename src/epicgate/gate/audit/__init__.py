"""Tests assertions about how an epic was run, against git history, the events and the disk."""
