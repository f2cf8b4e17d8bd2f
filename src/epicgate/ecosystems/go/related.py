"""Asks `go list` which packages a change can affect, and which files a go command does not look at."""

import json
import posixpath
from collections.abc import Sequence
from typing import Any

from epicgate.ecosystems.commands import option_values
from epicgate.ecosystems.related import Inquiry, Related, Untrusted, nearest, reachable, simple_commands

_SOURCES = ("GoFiles", "CgoFiles", "TestGoFiles", "XTestGoFiles", "InvalidGoFiles")
_FIELDS = ("Dir", "ImportPath", "Imports", "TestImports", "XTestImports", "EmbedFiles", *_SOURCES)


def listed_packages(inquiry: Inquiry, arguments: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Returns the packages that a go command with these arguments takes, by their folders."""
    tags = [f"-tags={each}" for each in option_values(["", *arguments], "-tags", "--tags")]
    patterns = [word for word in arguments if word == "." or word.startswith("./") or word.endswith("...")]
    said = inquiry.ask(("go", "list", "-e", *tags, f"-json={','.join(_FIELDS)}", *(patterns or ["./..."])))
    # It prints one object after another.
    return {
        inquiry.from_root(each["Dir"]): each for each in json.loads("[" + said.replace("}\n{", "},{") + "]")
    }


def sources_of(folder: str, package: dict[str, Any]) -> list[str]:
    return [posixpath.join(folder, name) for field in _SOURCES for name in package.get(field, ())]


def related(inquiry: Inquiry) -> Related:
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


def left_out(inquiry: Inquiry, program: list[str], arguments: list[str]) -> dict[str, str]:
    """`./...` stops at a nested module, and skips what build constraints rule out."""
    left = {path for path in inquiry.changed if path.endswith(".go")}
    if not left or arguments[:1] not in (["vet"], ["build"], ["test"]):
        return {}
    for folder, package in listed_packages(inquiry, arguments).items():
        left.difference_update(sources_of(folder, package))
    return dict.fromkeys(left, "it is in another Go module, or build constraints leave it out")
