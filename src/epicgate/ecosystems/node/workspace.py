"""Reads a workspace's patterns as its package manager does."""

import posixpath
from collections.abc import Iterable


def member_folders(patterns: Iterable[object], files: Iterable[str], *, last_wins: bool) -> list[str]:
    """Returns the folders with a package.json that the patterns take.

    For npm and Yarn, a pattern takes back what an earlier `!` pattern left out: that is `last_wins`.
    """
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.BRACE | glob.EXTGLOB | glob.FORCEUNIX
    manifests = [
        path
        for path in files
        if path.endswith("/package.json") and path.isprintable() and "node_modules" not in path.split("/")
    ]
    taken: set[str] = set()
    refused: set[str] = set()
    for pattern in (each for each in patterns if isinstance(each, str)):
        negated = pattern.startswith("!") and not pattern.startswith("!(")
        wanted = posixpath.normpath(f"{pattern[negated:].lstrip('/') or '.'}/package.json")
        found = set(glob.globfilter(manifests, wanted, flags=flags))
        if negated:
            refused |= found
        else:
            taken |= found
            refused -= found if last_wins else set()
    return sorted(map(posixpath.dirname, taken - refused))
