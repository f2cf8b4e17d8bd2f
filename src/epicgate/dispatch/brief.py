"""Gathers what a worker needs to know about one card, so that it has nothing to look up."""

from enum import StrEnum
from typing import NamedTuple

from epicgate.config.commands import display
from epicgate.epic.waves.resources import dump_line, needed, sharing
from epicgate.gate.judge.consent import stuck_line
from epicgate.gate.narrow.news import card_news
from epicgate.state.records import OPEN, Board, Card, CardStatus
from epicgate.state.workspace import Workspace
from epicgate.wording import some

_MOST_OTHERS = 20


class ResourceAccess(StrEnum):
    """Says whether a card reads a resource's dump, or takes its lock and uses it directly."""

    ARTIFACTS = "artifacts"
    LOCK = "lock"


class ResourceUse(NamedTuple):
    """Tells the worker how to use one resource that its card needs."""

    resource: str
    access: ResourceAccess
    artifacts: tuple[str, ...] = ()
    problem: str | None = None  # why the artifacts cannot be read yet
    command: str | None = None  # the dump that mends that, or the line that takes the lock


class Brief(NamedTuple):
    """Tells a worker its card, the commands to run, and what to leave alone."""

    card: Card
    waits_for: list[str]
    commands: dict[str, str]  # claim (unless it is held), narrow, commit, done, stuck, escalate
    uses: list[ResourceUse]
    forbidden: list[str]  # commands
    protected: list[str]  # patterns
    news: list[str]
    others: list[str]  # a line for each other open card, with what it owns


def brief(workspace: Workspace, board: Board, card_id: str) -> Brief:
    """Builds the brief for one card."""
    card, every, config = board.card(card_id), board.cards(), workspace.config
    done = {other.id for other in every if other.status == CardStatus.DONE}
    as_if_open = [other._replace(status=CardStatus.TODO) if other == card else other for other in every]
    uses = [_use(workspace, name, card, as_if_open) for name in needed(card)]
    locked = {use.resource for use in uses if use.access == ResourceAccess.LOCK}
    forbidden = [
        *([display(config.epic.install)] if config.epic.install else []),
        *(display(config.checks[name].run) for name in config.boundary_only),
        *config.guard.deny,
        *(line for name, each in config.resources.items() if name not in locked for line in each.commands),
    ]
    return Brief(
        card,
        [other for other in card.after if other not in done],
        _commands(workspace, card),
        uses,
        list(dict.fromkeys(forbidden)),
        [*config.protected.patterns],
        card_news(workspace, board, card),
        _others(workspace, card, every),
    )


def _others(workspace: Workspace, card: Card, every: list[Card]) -> list[str]:
    others = [other for other in every if other.id != card.id and other.status in OPEN and other.owns]
    others.sort(key=lambda other: not other.working)
    lines = [f"{other.id} ({other.status}): {some(other.owns, 8)}" for other in others[:_MOST_OTHERS]]
    if others[_MOST_OTHERS:]:
        lines.append(f"and {len(others) - _MOST_OTHERS} more: {workspace.line('card.list')}")
    return lines


def _commands(workspace: Workspace, card: Card) -> dict[str, str]:
    worker = ("--worker", card.worker) if card.worker and card.status == CardStatus.ACTIVE else ()
    return {
        **({} if card.status == CardStatus.ACTIVE else {"claim": workspace.line("card.claim", card.id)}),
        "narrow": workspace.line("narrow", "--card", card.id),
        "commit": workspace.line("commit", "--card", card.id, *worker, "-m", card.title),
        "done": workspace.line("card.done", card.id, *worker),
        "stuck": stuck_line(workspace, card.id),
        "escalate": workspace.line("escalate", "--card", card.id, "--against", "OTHER", "--path", "FILE"),
    }


def _use(workspace: Workspace, name: str, card: Card, every: list[Card]) -> ResourceUse:
    shared = sharing(workspace, name, every)
    if card.id not in shared.dump_readers or shared.dump is None:
        return ResourceUse(
            name,
            ResourceAccess.LOCK,
            command=workspace.line("lock.run", "--resource", name, "--wait", "600", "--", "COMMAND"),
        )
    if shared.dump.fresh and shared.dump.dump:
        return ResourceUse(name, ResourceAccess.ARTIFACTS, tuple(sorted(shared.dump.dump.artifacts)))
    patterns = workspace.config.resources[name].artifacts.patterns
    return ResourceUse(
        name, ResourceAccess.ARTIFACTS, patterns, shared.dump.why, dump_line(workspace, name, shared.dump)
    )
