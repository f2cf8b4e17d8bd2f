"""Writes files so that no reader sees half of one, and no link is written through."""

import contextlib
import os

from epicgate.system.names import unique_name
from epicgate.tree.content import EXECUTABLE, LINK


def replace_file(path: str, mode: str, data: bytes, via: str | None = None) -> None:
    """Puts a file or a link, by git's `mode`, at `path` in one step.

    `via` is a folder to write it in first, so that a kill leaves no stray file beside `path`.
    """
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    if via:
        with contextlib.suppress(OSError):  # it may be on another file system
            return _replace(path, mode, data, via)
    return _replace(path, mode, data, folder)


def _replace(path: str, mode: str, data: bytes, folder: str) -> None:
    partial = os.path.join(folder, f".epicgate-{unique_name()}")
    try:
        if mode == LINK:
            os.symlink(data, os.fsencode(partial))
        else:
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
            with open(os.open(partial, flags, 0o777 if mode == EXECUTABLE else 0o666), "wb") as file:
                file.write(data)
        os.replace(partial, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(partial)


def remove_file(root: str, path: str) -> None:
    """Removes a file and, as git does, the folders that this leaves empty."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        os.unlink(os.path.join(root, path))
    with contextlib.suppress(OSError):
        while path := os.path.dirname(path):
            os.rmdir(os.path.join(root, path))


def remove_tree(path: str) -> None:
    """Removes whatever is at `path`, even folders that a tool has made read-only. No link is followed."""
    import shutil

    if os.path.islink(path) or not os.path.isdir(path):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            os.unlink(path)
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.exists(path):
        os.chmod(path, 0o700)
        for name in os.listdir(path):
            remove_tree(os.path.join(path, name))
        os.rmdir(path)


def is_spelled_so(root: str, path: str) -> bool:
    """Says whether an existing path has on disk exactly this letter case."""
    import unicodedata

    folder, name = os.path.split(path)
    names = {unicodedata.normalize("NFC", each) for each in os.listdir(os.path.join(root, folder))}
    return unicodedata.normalize("NFC", name) in names and (not folder or is_spelled_so(root, folder))
