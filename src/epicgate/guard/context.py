"""Gives the guard what it needs of one working tree, more cheaply than Workspace and creating nothing."""

import os
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from epicgate.config.load import load, peek
from epicgate.config.source import FILE_NAME, read_source
from epicgate.errors import GateError, Invalid
from epicgate.history.log import EDITS, Kind, Log
from epicgate.state.database import Database
from epicgate.state.folder import StateFolder
from epicgate.state.records import HOLDING, Board, Card, CardStatus, open_epic
from epicgate.tree.repo import Repo

if TYPE_CHECKING:
    from epicgate.config.model import Config
    from epicgate.guard.card_holders import CardHolders
    from epicgate.history.work import History
    from epicgate.state.workspace import Workspace


class GuardContext:
    """Loads the epic, config and cards on first use. Any of those reads may raise StateError."""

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
            self.state = StateFolder(repo, self._committed_source())
        self.db = Database(self.state)

    def reload(self) -> None:
        """Forgets what was read of the epic, after a change to it."""
        for name, member in vars(GuardContext).items():
            if isinstance(member, cached_property) and name != "workspace":
                vars(self).pop(name, None)

    @property
    def makes_cards(self) -> bool:
        """Says whether an agent that edits with no card is given one."""
        return (
            self._source is not None
            and self.config.guard.automatic
            and bool(self.valid_config or self.has_epic)
        )

    @cached_property
    def only_automatic(self) -> bool:
        """Says whether nobody has planned this epic, so that its agents may work as they would alone."""
        sql = "SELECT json_extract(fields, '$.agent') IS NULL FROM cards WHERE epic = ? AND status != ?"
        planned = [row[0] for row in self.db.rows(sql, self.board.epic.id, CardStatus.DROPPED)]
        return not any(planned) and bool(planned or self.board.epic.automatic)

    @property
    def log(self) -> Log:
        return Log(self.db, self.repo.worktree, self.board.epic.id)

    def last_edit(self, card: Card) -> int:
        """Returns a number that changes whenever the card's agent may have written something."""
        last = self.log.last(*EDITS, Kind.CLAIM, card=card.id)
        return last.id if last else 0

    @cached_property
    def workspace(self) -> "Workspace":
        """Returns all that a command has, for the few events that need it. It is slow to import."""
        from epicgate.state.workspace import Workspace

        return Workspace(self.repo.root)

    @cached_property
    def history(self) -> "History":
        from epicgate.epic.work import history_of

        return history_of(self.workspace)

    @cached_property
    def others_work(self) -> dict[Card, list[str]]:
        """Returns the automatic cards of other agents that have uncommitted lines, with their files."""
        if all(card.agent in (None, self.agent) for card in self.board.cards()):
            return {}
        from epicgate.epic.work import uncommitted_work

        return {
            card: paths for card, paths in uncommitted_work(self.history).items() if card.agent != self.agent
        }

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
        self._board.share(self.config.shared.paths.patterns)
        return self._board

    @cached_property
    def valid_config(self) -> "Config | None":
        """Returns None if epic.toml is missing or invalid, or empty, as it is while an editor writes it."""
        if not self._source:
            return None
        return peek(self._source, self.state.cached("config")) or self._validated(self._source)

    @cached_property
    def config(self) -> "Config":
        """Returns the fields of epic.toml, or else of its last valid version. See `peek`."""
        return (
            self.valid_config
            or peek(None, self.state.cached("config"))
            or self._validated(self._committed_source())
            or load(None, None, lambda _: None)
        )

    def _validated(self, source: bytes) -> "Config | None":
        with suppress(GateError):
            return load(source, None, partial(self.state.cache, "config"))
        return None

    def _committed_source(self) -> bytes:
        return self.repo.attempt("cat-file", "blob", f"HEAD:{FILE_NAME}").stdout

    @cached_property
    def holders(self) -> "CardHolders":
        from epicgate.guard.card_holders import CardHolders

        return CardHolders(self.board, self.agent)

    @cached_property
    def holding(self) -> list[Card]:
        return self.board.cards(*HOLDING)

    def is_mine(self, card: Card) -> bool:
        if card.agent:
            return card.agent == self.agent
        return self.holders.holds(card, self.config.epic.card_env or "")

    @cached_property
    def card(self) -> Card | None:
        """Returns the card that this agent holds. One that it claimed comes before its automatic one."""
        return min(filter(self.is_mine, self.holding), key=lambda card: bool(card.agent), default=None)

    @cached_property
    def automatic_card(self) -> Card | None:
        """Returns the card that was made for this agent, even if it is closed."""
        return next((card for card in self.board.cards() if card.agent == self.agent), None)

    def line(self, command: str, *arguments: str) -> str:
        """Returns an epicgate command line that the agent can copy."""
        import shlex

        return f"epicgate {command} {shlex.join(arguments)}".rstrip()

    def typed(self, path: str) -> str:
        """Returns a repository path as the agent would type it in its working folder."""
        relative = os.path.relpath(self.repo.absolute(path), os.path.realpath(self.cwd))
        return f"./{relative}" if relative.startswith("-") else relative
