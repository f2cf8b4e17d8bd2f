"""Gathers the facts of a conflict between two cards, and records the ruling on it."""
