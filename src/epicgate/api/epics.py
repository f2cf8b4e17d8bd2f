"""Starts and finishes an epic, runs its install, and lists its log."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from epicgate.api.answer import Answer
from epicgate.errors import Invalid
from epicgate.state.events import Event
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.epic.installs import Installed
    from epicgate.epic.records import Epic
    from epicgate.gate.deferred import Deferred
    from epicgate.gate.finish import FinishedEpic


class StartAnswer(Answer):
    epic: Epic
    install: Installed | None


class InstallAnswer(Answer):
    install: Installed
    files: Sequence[str] = ()  # the manifests and lockfiles that `add` changed
    warnings: Sequence[str] = ()


class FinishAnswer(Answer):
    epic: str
    broken: list[str]  # the audit's claims that do not hold
    outcome: str
    waived: list[str]
    sealed: bool
    deferred: list[Deferred]
    detail: FinishedEpic


class LogAnswer(Answer):
    events: list[Event]
    warnings: list[str]


def start(workspace: Workspace, name: str) -> StartAnswer:
    """Opens an epic: records the base, saves the tree, and installs."""
    from epicgate.epic import installs, lifecycle

    installable = installs.install_command(workspace)
    epic = lifecycle.start(workspace, name).epic
    installed = installs.install(workspace, "the epic's start") if installable else None
    return StartAnswer(epic=epic, install=installed)


def install(
    workspace: Workspace,
    *,
    reason: str,
    add: Sequence[str] = (),
    dev: bool = False,
    manager: str | None = None,
    card: str | None = None,
) -> InstallAnswer:
    """Runs the install again, or adds the packages in `add`, with no check running meanwhile."""
    from epicgate.epic import installs
    from epicgate.epic.access import chosen_card, open_board
    from epicgate.epic.dependencies import PackageRequest, add_packages

    if not add:
        if dev or manager or card:
            raise Invalid("--dev, --manager and --card go with --add.", "Add: --add PACKAGE")
        return InstallAnswer(install=installs.install(workspace, reason))
    # A variable left over from a finished epic must not stop it.
    card = chosen_card(workspace, card) if card or open_board(workspace) else None
    added = add_packages(workspace, PackageRequest(list(add), reason, card, manager, dev))
    return InstallAnswer(install=added.install, files=added.files, warnings=added.warnings)


def finish(
    workspace: Workspace, *, waive: Sequence[str] = (), abandon: bool = False, reason: str | None = None
) -> FinishAnswer:
    """Closes the epic. It needs a sealed tree, unless it waives the deferred checks or abandons the epic."""
    from epicgate.gate.finish import finish

    finished = finish(workspace, list(waive), abandon, reason)
    seal = finished.standing
    return FinishAnswer(
        epic=finished.epic.name,
        broken=finished.broken,
        outcome=finished.outcome,
        waived=finished.waived,
        sealed=bool(seal and seal.sealed),
        deferred=seal.deferred if seal else [],
        detail=finished,
    )


def log(workspace: Workspace, *, card: str | None = None, tag: str | None = None) -> LogAnswer:
    """Lists what happened, oldest first, refusals included."""
    events, warnings = stream_log(workspace, card=card, tag=tag)
    return LogAnswer(events=list(events), warnings=warnings)


def stream_log(
    workspace: Workspace, *, card: str | None = None, tag: str | None = None
) -> tuple[Iterator[Event], list[str]]:
    """Returns the events of `log` one by one, and its warnings."""
    from epicgate.locks.overview import local_events, with_shared

    events = local_events(workspace, card, tag)
    return (events, []) if card or tag else with_shared(workspace, events)
