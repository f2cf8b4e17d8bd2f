"""Finds the files that mypy or ruff passes without looking at them."""

import os
import re

from epicgate.config.commands import placeholders
from epicgate.ecosystems.related import Inquiry, nearest

_MYPY_SETTINGS = (
    ("mypy.ini", "mypy"),
    (".mypy.ini", "mypy"),
    ("pyproject.toml", "tool.mypy"),
    ("setup.cfg", "mypy"),
)


def left_out(inquiry: Inquiry, program: list[str], arguments: list[str]) -> dict[str, str]:
    return _mypy(inquiry, arguments) if program[-1].endswith("mypy") else _ruff(inquiry, program, arguments)


def _mypy(inquiry: Inquiry, arguments: list[str]) -> dict[str, str]:
    """A file counts if it is among mypy's targets, or one of them imports it."""
    if any(re.match(r"-[pm]$|--(package|module|config-file)|\{", word) for word in arguments):
        return {}
    settings = inquiry.section(_MYPY_SETTINGS)
    named = settings.get("files", [])
    targets = _paths_among(inquiry, arguments) or (named.split(",") if isinstance(named, str) else named)
    if not targets or any("*" in each or "$" in each for each in targets):
        return {}
    folders = {inquiry.from_root(each.strip()) for each in targets}
    excluded = settings.get("exclude", [])

    def is_target(path: str) -> bool:
        patterns = [excluded] if isinstance(excluded, str) else excluded
        hidden = path not in folders and any(re.search(each, inquiry.inside(path)) for each in patterns)
        return nearest(path, folders) is not None and not hidden

    if left := {path for path in inquiry.changed if path.endswith(".py") and not is_target(path)}:
        from epicgate.ecosystems.imports import ImportGraph

        graph = ImportGraph(inquiry.root, inquiry.files, inquiry.memory)
        left -= graph.importers(p for p in inquiry.files if p.endswith(".py") and is_target(p)).keys()
    return dict.fromkeys(left, "it is not among mypy's files")


def _ruff(inquiry: Inquiry, program: list[str], arguments: list[str]) -> dict[str, str]:
    """ruff skips an excluded file, with --force-exclude even one that it is given by name."""
    sources = [path for path in inquiry.changed if path.endswith((".py", ".pyi"))]
    given = bool(placeholders(tuple(arguments)))
    if not sources or any(word.startswith(("--config", "--isolated")) for word in arguments):
        return {}
    forced = ["--force-exclude"] if "--force-exclude" in arguments or not given else []
    said = inquiry.ask((*program, "check", "--show-files", *forced, "--", *map(inquiry.inside, sources)))
    operands = [] if given else _paths_among(inquiry, arguments[1:])
    folders = set(map(inquiry.from_root, operands)) or {"" if given else inquiry.check.cwd}
    seen = {path for path in map(inquiry.from_root, said.splitlines()) if nearest(path, folders) is not None}
    return {path: "ruff's settings exclude it" for path in sources if path not in seen}


def _paths_among(inquiry: Inquiry, arguments: list[str]) -> list[str]:
    return [word for word in arguments if os.path.exists(os.path.join(inquiry.root, inquiry.check.cwd, word))]
