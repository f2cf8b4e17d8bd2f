"""Gives the guard what it needs of one working tree, more cheaply than Workspace and creating nothing."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from epicgate.config.source import read_source
from epicgate.epic.records import HOLDING, Board, Card, open_epic
from epicgate.errors import GateError, Invalid
from epicgate.guard.settings import GuardSettings, committed_source, load_settings
from epicgate.state.database import Database
from epicgate.state.folder import StateFolder
from epicgate.tree.repo import Repo

if TYPE_CHECKING:
    from epicgate.guard.card_holders import CardHolders


class GuardContext:
    """Loads the epic, settings and cards on first use. Any of those reads may raise StateError."""

    def __init__(self, repo: Repo, agent: str, cwd: str) -> None:
        self.repo = repo
        self.agent = agent
        self.cwd = cwd
        try:
            self._source = read_source(repo.root)
            self.state = StateFolder(repo, self._source)
        except Invalid:
            self._source = b""
        if self._source == b"":  # half written, so it no longer says where the state is
            self.state = StateFolder(repo, committed_source(repo))
        self.db = Database(self.state)

    @cached_property
    def _board(self) -> Board | None:
        epic = open_epic(self.db, self.repo.worktree) if self.db.exists() else None
        return Board(self.db, epic) if epic else None

    @property
    def has_epic(self) -> bool:
        return self._board is not None

    @cached_property
    def board(self) -> Board:
        assert self._board, "only a context that has an epic is judged"
        self._board.share(self.settings.shared)
        return self._board

    @cached_property
    def settings(self) -> GuardSettings:
        return load_settings(self.repo, self.state, self._source)

    @cached_property
    def holders(self) -> "CardHolders":
        from epicgate.guard.card_holders import CardHolders

        return CardHolders(self.board, self.agent)

    @cached_property
    def holding(self) -> list[Card]:
        return self.board.cards(*HOLDING)

    def is_mine(self, card: Card) -> bool:
        return self.holders.holds(card, self.settings.card_env)

    @cached_property
    def card(self) -> Card | None:
        """Returns the card that this agent holds, which a refusal names in the commands that it prints."""
        return next(filter(self.is_mine, self.holding), None)

    def line(self, command: str, *arguments: str) -> str:
        """Returns an epicgate command line that the agent can copy."""
        import shlex

        return f"epicgate {command} {shlex.join(arguments)}".rstrip()

    def typed(self, path: str) -> str:
        """Returns a repository path as the agent would type it in its working folder."""
        relative = os.path.relpath(self.repo.absolute(path), os.path.realpath(self.cwd))
        return f"./{relative}" if relative.startswith("-") else relative


def repo_at(path: str) -> Repo | None:
    """Finds the innermost working tree that holds the path, which need not exist."""
    try:
        return Repo.find(path)
    except (GateError, OSError, ValueError):
        return None
