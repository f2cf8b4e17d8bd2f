"""What epicgate knows of each language and its package managers."""
