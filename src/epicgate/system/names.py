"""Makes names that no other process or thread uses."""

import os


def unique_name() -> str:
    """Returns the process id, for a person to read, and a random part: in a sandbox all ids are the same."""
    return f"{os.getpid()}.{os.urandom(4).hex()}"
