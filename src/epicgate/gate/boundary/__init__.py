"""The boundary runs every step on the whole tree. Only it can seal the tree."""
