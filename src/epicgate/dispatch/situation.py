"""Reads from the board and the tree what the schedule is decided on."""

from collections.abc import Collection, Mapping
from functools import cache

from epicgate.dispatch.attempts import AttemptHistory
from epicgate.dispatch.schedule import Situation
from epicgate.epic.ownership import overlap
from epicgate.epic.waves.plan import plan, watched_patterns
from epicgate.epic.waves.resources import needed, sharing
from epicgate.state.records import OPEN, Board, Card, CardStatus, hold_reason
from epicgate.state.workspace import Workspace
from epicgate.wording import count


class Scheduler:
    """Gathers the Situation for `next_moves`. Creating one raises Invalid if the cards' order has a cycle."""

    def __init__(self, workspace: Workspace, board: Board, jobs: int, attempts: int) -> None:
        self._workspace, self._jobs, self._attempts = workspace, jobs, attempts
        self.plan = plan(workspace, board)
        # The waves put the longest chains first, so they serve as priorities.
        self._rank = {name: rank for rank, wave in enumerate(self.plan.waves) for name in wave}
        self._patterns_overlap = cache(self._compare)

    def situation(
        self, board: Board, pasts: Mapping[str, AttemptHistory], working: Collection[str] = ()
    ) -> Situation:
        """Returns the situation, given each card's history and the cards whose worker is alive."""
        workspace = self._workspace
        cards = [
            card._replace(status=CardStatus.TODO)
            if card.id in pasts and pasts[card.id].reopens(card)
            else card
            for card in sorted(board.cards(), key=lambda card: self._rank.get(card.id, len(self._rank)))
        ]
        # A worker that has closed its card may use its resources until it exits.
        users = [card._replace(status=CardStatus.ACTIVE) if card.id in working else card for card in cards]
        names = {name for card in users if card.status in OPEN for name in needed(card)}
        return Situation(
            cards,
            self._jobs,
            self._overlap,
            working,
            {
                name: f"it is given up after {count(past.started, 'attempt')}: {past.last_reason}"
                for name, past in pasts.items()
                if past.is_spent(self._attempts)
            },
            {name: sharing(workspace, name, users) for name in names},
            self._edits_inputs,
            hold=hold_reason(workspace.db, workspace.repo.worktree),
        )

    def _overlap(self, ours: Card, theirs: Card) -> bool:
        return self._patterns_overlap(ours.globs.patterns, theirs.globs.patterns)

    def _edits_inputs(self, card: Card, resource: str) -> bool:
        inputs = self._workspace.config.resources[resource].inputs
        if inputs is None:  # every file is one
            return True
        return self._patterns_overlap(card.globs.patterns, tuple(watched_patterns(self._workspace, inputs)))

    def _compare(self, ours: tuple[str, ...], theirs: tuple[str, ...]) -> bool:
        return overlap(self._workspace, Card("", owns=ours), Card("", owns=theirs)) is not None
