"""Turns records into terminal text, JSON, Markdown, JUnit and HTML. Nothing here reads the state."""
