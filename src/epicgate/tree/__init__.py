"""Runs git for the other packages: changes, fingerprints, snapshots and the index."""
