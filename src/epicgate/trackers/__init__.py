"""Reads cards from trackers."""
