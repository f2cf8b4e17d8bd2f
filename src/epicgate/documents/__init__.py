"""Builds the Markdown, HTML and JUnit documents that commands return or write. Nothing here prints."""
