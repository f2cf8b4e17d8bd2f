"""Finds the packages of a workspace that depend on the one that a file is in."""

import os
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
