"""This package detects renames and folder moves, so that none is committed in part."""
