"""This package lets several cards edit one file, and works out which lines are whose."""
