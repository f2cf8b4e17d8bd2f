"""The ways to run a command: the binary, the Invoke tasks, and the Python API."""
