"""Serves the lease rules over HTTP, for `epicgate serve`. It needs the `serve` extra."""
