"""This package manages cards, ownership, escalations, restores, commits, waves and dumps."""
