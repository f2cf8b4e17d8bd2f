"""The Invoke tasks and the epicgate binary parse a command, call one function, and show its answer."""
