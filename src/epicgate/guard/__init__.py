"""Implements the hook that agents call before each tool use.

protocol reads the event; shell turns a command line into calls; programs says what effects each call would
have; verdict judges those against the open epic. Start-up is all of its cost, so what only some events need
is imported late, and nothing here imports dataclasses, subprocess or Workspace at the top.
"""
