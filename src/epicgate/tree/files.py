"""Writes files so that no reader sees half of one, and no link is written through."""

import contextlib
import errno
import os
from collections.abc import Callable, Iterable

from epicgate.system.names import unique_name
from epicgate.tree.content import EXECUTABLE, LINK

GONE = (FileNotFoundError, NotADirectoryError, IsADirectoryError)  # reading a file that is one no longer


def replace_file(
    path: str,
    mode: str,
    data: bytes | Callable[[], Iterable[bytes]],
    via: str | None = None,
    permissions: int | None = None,
    before_replace: Callable[[], object] = lambda: None,
) -> None:
    """Puts a file or a link, by git's `mode`, at `path` in one step.

    data: the bytes, or a function that returns them in chunks.
    via: a folder to write it in first, so that a kill leaves no stray file beside `path`.
    permissions: the exact bits, in place of those that the umask leaves.
    """
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    if not (via and os.access(via, os.W_OK) and os.stat(via).st_dev == os.stat(folder).st_dev):
        via = None
    partial = os.path.join(via or folder, f".epicgate-{unique_name()}")
    try:
        _create(partial, mode, [data] if isinstance(data, bytes) else data(), permissions)
        before_replace()
        os.replace(partial, path)
    except OSError as error:
        if not via or error.errno != errno.EXDEV:  # as between two mounts of one file system
            raise
        replace_file(path, mode, data, None, permissions, before_replace)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(partial)


def _create(path: str, mode: str, chunks: Iterable[bytes], permissions: int | None) -> None:
    if mode == LINK:
        os.symlink(b"".join(chunks), os.fsencode(path))
        return
    usual = 0o777 if mode == EXECUTABLE else 0o666
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
    with open(os.open(path, flags, usual if permissions is None else 0o600), "wb") as file:
        file.writelines(chunks)
    if permissions is not None:
        os.chmod(path, permissions)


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
