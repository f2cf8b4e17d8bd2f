"""Manages cards, ownership, escalations, restores, commits, waves and dumps."""
