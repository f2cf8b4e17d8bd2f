"""Marks the processes of a run, so that they can be found after their parent is gone."""

# This variable holds one id for each run that a process descends from.
MARKER = "EPICGATE_RUN"
