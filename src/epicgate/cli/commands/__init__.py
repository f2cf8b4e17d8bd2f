"""Each file declares a group of commands. Every run imports them all, so each imports its work late."""
