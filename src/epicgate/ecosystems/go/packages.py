"""Asks `go list` for a module's packages."""

import json
import posixpath
from collections.abc import Sequence
from typing import Any

from epicgate.ecosystems.node.calls import option_values
from epicgate.ecosystems.related import Inquiry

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
