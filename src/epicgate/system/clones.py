"""Copies files without copying their bytes, where the file system can."""

import os
import shutil
import sys

_CLONE_NOFOLLOW = 1


def clone(source: str, target: str) -> bool:
    """Makes a copy-on-write copy of a file or a whole folder, as APFS can. Returns whether it did."""
    if sys.platform != "darwin":
        return False
    import ctypes

    return bool(ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), _CLONE_NOFOLLOW) == 0)


def clone_or_link(source: str, target: str) -> None:
    """Gives a file a second name: a clone, or else a hard link, or across file systems a plain copy."""
    if not clone(source, target):
        try:
            os.link(source, target)
        except OSError:
            shutil.copy2(source, target)
