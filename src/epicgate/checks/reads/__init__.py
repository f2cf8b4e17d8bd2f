"""Knows what a run really read, besides its declared inputs, and whether any of that has changed."""
