"""Reads the working tree and the user's repository, and changes git's index."""
