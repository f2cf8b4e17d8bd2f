"""Follows a change through barrels: index.ts and __init__.py files that only pass on other modules' names.

By imports alone, each test of a library with a barrel depends on all of it. Here, a file that imports a
barrel is affected only if its text holds one of the names that the barrel takes from an affected module.
"""

import posixpath
import re
from collections.abc import Mapping

from epicgate.ecosystems.imports import ImportGraph
from epicgate.ecosystems.related import Inquiry, reachable


def spared_tests(
    inquiry: Inquiry, graph: ImportGraph, importers: Mapping[str, set[str]], tests: set[str], changed: str
) -> set[str]:
    """Returns the tests that reach the changed file only through a barrel, and use none of its names."""
    affected = {changed}
    barrels: dict[str, set[str]] = {}  # each with its affected names
    waiting = [changed]
    while waiting:
        used = waiting.pop()
        for importer in importers.get(used, set()) - affected:
            names = _passed_on(inquiry, graph, importer, used, None if used in affected else barrels[used])
            if names is None and (used in affected or _holds(inquiry.text(importer), barrels[used])):
                affected.add(importer)
                waiting.append(importer)
            elif names and not names <= barrels.get(importer, set()):
                # A Python module is also an attribute of its package.
                barrels.setdefault(importer, set()).update(names, map(_module_name, (used, changed)))
                waiting.append(importer)
    # Some test must still load the file, which may fail as it is imported, or work by side effects.
    return (reachable(importers, [changed]) - affected) & tests if affected & tests else set()


def _passed_on(
    inquiry: Inquiry, graph: ImportGraph, importer: str, used: str, only: set[str] | None
) -> set[str] | None:
    """Returns the names under which `importer` passes on `used`, or None if it may use that file itself."""
    if not (forwards := graph.forwards(importer, used)):
        return None
    names = set()
    for name, alias in forwards:
        if alias != "*":
            if only is None or name in (*only, "*", _module_name(used)):
                names.add(alias)
        elif only is not None:
            names |= only
        elif exported := graph.exports(used, inquiry.committed(used) if used in inquiry.changed else b""):
            names |= exported
        else:
            return None
    return names


def _holds(text: str, names: set[str]) -> bool:
    return not names.isdisjoint(re.findall(r"[\w$]+", text))


def _module_name(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path.removesuffix("/__init__.py")))[0]
