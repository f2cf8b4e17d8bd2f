"""Reads the bytes of epic.toml, and the one key that is needed before the rest can be cached."""

import os
import re
from itertools import takewhile

from epicgate.config.text import decode, read_bytes

FILE_NAME = "epic.toml"
SIZE_LIMIT = 256 * 1024


def read_source(root: str) -> bytes | None:
    path = os.path.join(root, FILE_NAME)
    return read_bytes(path, SIZE_LIMIT, FILE_NAME) if os.path.lexists(path) else None


def state_setting(source: bytes | None) -> str | None:
    """Finds the top-level `state`, even while another part of the file is half written."""
    if source is None or b"state" not in source.replace(b"\0", b""):
        return None
    lines = decode(source, FILE_NAME).split("\n")
    top_level = "\n".join(takewhile(lambda line: not line.lstrip(" \t").startswith("["), lines))
    if "state" not in top_level:  # compiling the pattern would slow the guard
        return None
    found = re.search(r"""(?m)^[ \t]*["']?state["']?[ \t]*=[ \t]*("{3}|'{3}|["'])(?!\1)(.+?)\1""", top_level)
    return re.sub(r"\\+", "/", found[2]) if found else None
