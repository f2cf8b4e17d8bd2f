"""Adds packages with the project's own package manager, while no check is running."""

import os
import posixpath
from typing import NamedTuple

from epicgate.checks.command import ConfiguredCommand
from epicgate.checks.toolchain import Toolchain
from epicgate.ecosystems.adding import Adder, adder_for, is_manifest
from epicgate.ecosystems.project import ProjectFiles
from epicgate.epic.access import open_board, require_board
from epicgate.epic.installs import Installed, between_checks
from epicgate.epic.ownership import holders
from epicgate.errors import Invalid
from epicgate.history.log import Kind
from epicgate.history.operations import operation
from epicgate.state.records import Board, Card
from epicgate.state.workspace import Workspace
from epicgate.tree.content import differing
from epicgate.wording import some


class PackageRequest(NamedTuple):
    """Holds what the user asked to add."""

    packages: list[str]
    reason: str
    card: str | None
    manager: str | None
    dev: bool


class Added(NamedTuple):
    install: Installed
    files: list[str]  # the manifests and lockfiles that changed
    warnings: list[str]


def add_packages(workspace: Workspace, request: PackageRequest) -> Added:
    """Runs the manager's own command. What it writes in a shared file becomes the card's hunk."""
    for package in request.packages:
        if (
            not package.strip()
            or package.lstrip().startswith("-")
            or not package.isprintable()
            or "{" in package
        ):
            raise Invalid(f"{package!r} is not a package.", "Name one for each --add, such as: --add zod@4")
    board = require_board(workspace) if request.card else open_board(workspace)
    card = board.card(request.card) if board and request.card else None
    before = workspace.scanner.scan().content
    here = workspace.repo.relative(workspace.cwd, "") or ""
    adder = adder_for(ProjectFiles(workspace.repo.root, [*before]), here, request.manager, request.dev)
    command = ConfiguredCommand(
        Toolchain(workspace),
        (*adder.words, *request.packages),
        f"Adding {some(request.packages)}",
        workspace.config.epic.install_timeout,
        cwd=adder.folder,
    )
    again = workspace.line(
        "install", *(f"--add={each}" for each in request.packages), "--reason", request.reason
    )
    with between_checks(workspace) as run:
        shared = board.shared.select(filter(is_manifest, before)) if board else []
        with operation(workspace, Kind.INSTALL, card and card.id, shared):
            installed = run(command, request.reason, again)
            warnings = [] if adder.records else _write_down(workspace, adder, request)
    files = list(filter(is_manifest, differing(before, workspace.scanner.scan().content)))
    return Added(installed, files, warnings + (_who_commits(workspace, board, card, files) if board else []))


def _write_down(workspace: Workspace, adder: Adder, request: PackageRequest) -> list[str]:
    """Adds what pip installed to a requirements file, or returns a warning that there is none."""
    names = ["requirements-dev.txt", "requirements.txt"] if request.dev else ["requirements.txt"]
    files = (workspace.repo.absolute(posixpath.join(adder.folder, name)) for name in names)
    if not (file := next(filter(os.path.isfile, files), None)):
        return [f"pip records nothing: add {some(request.packages)} to the project's dependencies by hand."]
    with open(file, "rb+") as listed:
        text = listed.read()
        ending = b"\r\n" if b"\r\n" in text else b"\n"
        new = [line for line in map(os.fsencode, request.packages) if line not in text.splitlines()]
        if new and text and not text.endswith(b"\n"):
            listed.write(ending)
        listed.write(b"".join(line + ending for line in new))
    return []


def _who_commits(workspace: Workspace, board: Board, card: Card | None, files: list[str]) -> list[str]:
    """Warns of the changed files that this card's commit will not take."""
    theirs = holders(board, files, besides=card.id if card else None)
    found = [
        f"{path} is card {other.id}'s, so this change is now part of its work."
        for path, other in theirs.items()
    ]
    taken = (card.globs + board.shared).select(files) if card else []
    if left := [path for path in files if path not in theirs and path not in taken]:
        commit = workspace.line("commit", *workspace.path_flags(left), "-m", "MESSAGE")
        found.append(f"No card's commit takes {some(left)}. To commit that: {commit}")
    return found
