"""Waves of cards that can run at once, and the pre-dumps that make them possible."""
