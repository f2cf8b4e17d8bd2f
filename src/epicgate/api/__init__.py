"""The Python API has one function for each command, which both `Gate` and the command line call.

To add a command, write its function and its answer here, name it in gate.py, and declare it in cli/commands/.
"""
