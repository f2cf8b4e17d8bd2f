"""Finds a workspace's members, and which of them depend on which."""

import os
import posixpath
import re
from collections.abc import Iterable

from epicgate.ecosystems.node.manifest import read_package, section
from epicgate.ecosystems.related import folders_of, is_test_data, is_test_support, nearest, reachable

_DEPENDENCIES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_NOT_EXPORTED = re.compile(r"\.(test|spec)\.\w+$|\.md$")


class PackageGraph:
    """Any package.json in the repository counts, since one package too many only checks more."""

    def __init__(self, root: str, files: Iterable[str]) -> None:
        self._manifests = {
            folder: read_package(os.path.join(root, folder)) for folder in folders_of(files, "package.json")
        }
        self._users: dict[str, list[str]] = {}
        named = {str(manifest.get("name")): folder for folder, manifest in sorted(self._manifests.items())}
        for folder, manifest in self._manifests.items():
            for name in {name for kind in _DEPENDENCIES for name in section(manifest, kind)} & named.keys():
                self._users.setdefault(named[name], []).append(folder)

    def package_of(self, path: str) -> str | None:
        return nearest(path, self._manifests)

    def dependents(self, path: str) -> set[str]:
        """Returns the folders of the other packages that can be using this file."""
        package = self.package_of(path)
        inside = path.removeprefix(package or "")
        if package is None or _NOT_EXPORTED.search(path) or is_test_support(inside) or is_test_data(inside):
            return set()
        return reachable(self._users, [package]) - {package}


def dependents(root: str, files: Iterable[str], changed: Iterable[str]) -> dict[str, set[str]]:
    packages = PackageGraph(root, files)
    return {path: packages.dependents(path) for path in changed}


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
