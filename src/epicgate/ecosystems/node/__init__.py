"""What epicgate knows of Node and its package managers."""
