"""Makes commits that hold exactly one worker's files, and repairs git's index."""
