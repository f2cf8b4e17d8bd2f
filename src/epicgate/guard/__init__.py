"""The hook that agents call before each tool use.

protocol reads the event; shell turns a command line into calls; effects and git say what each call would
do; verdict judges that against the open epic. Start-up is all of its cost, so what only some events need
is imported late, and nothing here imports dataclasses, subprocess or Workspace at the top.
"""
