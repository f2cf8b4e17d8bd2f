"""Finds the Go packages that a change can affect, by asking `go list`."""

import posixpath

from epicgate.config.commands import simple_commands
from epicgate.ecosystems.go.packages import listed_packages, sources_of
from epicgate.ecosystems.related import Inquiry, Related, Untrusted, nearest, reachable


def go(inquiry: Inquiry) -> Related:
    """Selects the changed packages, those that import them, and those whose tests do."""
    whole = next((words for words in simple_commands(inquiry.check.run) if words[0] == "go"), [])
    packages = listed_packages(inquiry, whole)
    folders = {package["ImportPath"]: folder for folder, package in packages.items()}
    importers: dict[str, list[str]] = {}
    testers: dict[str, list[str]] = {}
    for folder, package in packages.items():
        for field, edges in (("Imports", importers), ("TestImports", testers), ("XTestImports", testers)):
            for name in filter(folders.__contains__, package.get(field, ())):
                edges.setdefault(folders[name], []).append(folder)

    selected: set[str] = set()
    for path in inquiry.changed:
        home = nearest(path, packages)
        name = path.removeprefix(home or "").lstrip("/")
        is_source = path.endswith(".go") and home == posixpath.dirname(path)
        if home is None or not (is_source or name in packages[home].get("EmbedFiles", ())):
            raise Untrusted(f"any package may depend on {path}")
        affected = set() if name.endswith("_test.go") else reachable(importers, [home])
        selected |= {home, *affected, *(tester for each in affected for tester in testers.get(each, ()))}
    arguments = {
        path: f"./{inquiry.inside(folder)}".removesuffix("/.")
        for folder in sorted(selected)
        for path in sources_of(folder, packages[folder])
    }
    return Related(arguments, len(packages), "package", {})
