"""Gathers the evidence that the audit's assertions are judged on."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from epicgate.history.proofs import Proof, current_proofs
from epicgate.state.events import Event
from epicgate.state.records import Board, Card
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content, content_at, differing
from epicgate.tree.history import Commit, commits_between, descends_from
from epicgate.tree.scan import Scan


class AuditFindings(NamedTuple):
    """Holds the sentences that the test of one assertion found.

    A problem breaks the assertion. Failing that, a doubt leaves it unknown. Otherwise it holds.
    """

    problems: Sequence[str] = ()
    doubts: Sequence[str] = ()
    support: Sequence[str] = ()


class Evidence:
    """Reads the history, the events and the files of an open epic.

    Each part is read on first use, so a failure to read it affects only the assertions that need it.
    """

    def __init__(self, workspace: Workspace, board: Board, scan: Scan) -> None:
        self.workspace = workspace
        self.board = board
        self.epic = board.epic
        self.scan = scan

    @cached_property
    def events(self) -> list[Event]:
        return self.workspace.events.read(epic=self.epic.id)

    def of_kind(self, *kinds: str) -> list[Event]:
        return [event for event in self.events if event.kind in kinds]

    @cached_property
    def cards(self) -> list[Card]:
        """Returns the cards that were ever claimed."""
        return [card for card in self.board.cards() if card.began]

    @cached_property
    def start(self) -> Content:
        """Returns the working tree as it was when the epic started."""
        return content_at(self.workspace.repo, self.epic.snapshot)

    @cached_property
    def changed(self) -> list[str]:
        """Returns the files that changed since the epic started, among those that git does not ignore."""
        return differing(self.start, self.scan.content)

    @cached_property
    def tip(self) -> str | None:
        return self.workspace.repo.head()

    @cached_property
    def history_doubts(self) -> list[str]:
        """Returns a doubt if history was rewritten so that the epic's commits cannot be listed."""
        base = self.epic.base
        if base is None or (self.tip and descends_from(self.workspace.repo, base, self.tip)):
            return []
        return [f"HEAD no longer descends from the base, {base[:10]}, so the epic's commits are not known."]

    @cached_property
    def commits(self) -> list[Commit]:
        """Returns the commits made since the epic's base, or none if they are not known."""
        if self.tip is None or self.history_doubts:
            return []
        return commits_between(self.workspace.repo, self.epic.base, self.tip)

    @cached_property
    def proofs(self) -> list[Proof]:
        return current_proofs(self.workspace)
