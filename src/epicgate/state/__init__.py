"""Keeps epicgate's state: the database, its migrations and the event log."""
