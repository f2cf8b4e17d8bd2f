"""Plans waves of cards that can run at once, and makes the pre-dumps that they need."""
