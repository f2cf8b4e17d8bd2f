"""Runs a check on a view of the tree, and decides when an earlier or a shared run may stand for it."""
