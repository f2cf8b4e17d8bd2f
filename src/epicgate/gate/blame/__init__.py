"""Blame finds out by experiment whose failure it is. Where an error is printed says nothing of that."""
