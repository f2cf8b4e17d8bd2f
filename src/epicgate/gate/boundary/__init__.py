"""The boundary is the one full pass, which alone can seal the tree."""
