"""Implements the hook that agents call before each tool use.

agents/events.py reads the event; shell/ turns a command line into calls; programs.py says what each call
would do; verdict.py judges that against the open epic. Start-up is all of its cost, so what only some
events need is imported late, and nothing here imports dataclasses, subprocess or Workspace at the top.
"""
