"""This package notices that a card's saved work is gone from the tree, and brings it back."""
