"""Extracts what the guard needs from epic.toml, and caches it until that file changes."""

import json
from contextlib import suppress
from typing import NamedTuple

from epicgate import __version__
from epicgate.config.source import FILE_NAME
from epicgate.errors import GateError
from epicgate.state.folder import StateFolder
from epicgate.tree.repo import Repo

_CACHE = "guard"


class GuardSettings(NamedTuple):
    # Each command is a row of its kind (install, boundary, narrow, deny or resource), name, line and folder.
    commands: list[list[str]]
    generated: list[str]
    storage: list[str]
    dumped: list[str]  # the resources that have a dump
    card_env: str
    shared: list[str]
    stale: bool = False  # epic.toml is missing or invalid, and these are the last good settings


def load_settings(repo: Repo, state: StateFolder, source: bytes | None) -> GuardSettings:
    key = [__version__, (source or b"").decode("latin-1")]
    last = None
    with suppress(ValueError, TypeError):  # a damaged cache is only a slower start
        cached_key, fields = json.loads(state.cached(_CACHE) or "")
        last = GuardSettings(**fields)
        if cached_key == key:
            return last
    settings = _derive(source)
    if settings is None:
        committed = last or _derive(committed_source(repo))
        settings = (committed or GuardSettings([], [], [], [], "", []))._replace(stale=True)
    state.cache(_CACHE, json.dumps([key, settings._asdict()]).encode())
    return settings


def committed_source(repo: Repo) -> bytes:
    """Returns epic.toml as HEAD has it, or nothing if it was never committed."""
    return repo.attempt("cat-file", "blob", f"HEAD:{FILE_NAME}").stdout


def _derive(source: bytes | None) -> GuardSettings | None:
    """Returns None if the file is invalid, or empty, as it is while most editors begin to write it."""
    if not source:
        return None
    from epicgate.config.commands import display
    from epicgate.config.text import decode
    from epicgate.config.validate import validate

    try:
        config = validate(decode(source, FILE_NAME))
    except GateError:
        return None
    narrow = {name for change in config.changes.values() for name in change.run}
    commands = [
        ["narrow" if name in narrow else "boundary", name, display(check.run), check.cwd]
        for name, check in config.checks.items()
        if name in narrow or name in config.boundary_only
    ]
    commands += [["deny", line, line, ""] for line in config.guard.deny]
    commands += [
        ["resource", name, line, ""] for name, each in config.resources.items() for line in each.commands
    ]
    if config.epic.install:
        commands.append(["install", "", display(config.epic.install), ""])
    return GuardSettings(
        commands,
        list(config.generated.paths.patterns),
        list(config.storage.paths.patterns),
        [name for name, resource in config.resources.items() if resource.dump],
        config.epic.card_env or "",
        list(config.shared.paths.patterns),
    )
