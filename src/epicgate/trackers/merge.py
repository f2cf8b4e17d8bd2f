"""Brings a tracker's entries onto the board, all or nothing."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from epicgate.epic import cards
from epicgate.epic.access import open_board
from epicgate.epic.cards import MOST_CARDS, Fields, with_fields
from epicgate.epic.lifecycle import ensure_board
from epicgate.epic.ownership import owned_pattern
from epicgate.errors import Invalid, Refused
from epicgate.state.records import HOLDING, OPEN, Board, Card, CardStatus
from epicgate.state.workspace import Workspace
from epicgate.trackers import directives, documents
from epicgate.trackers.directives import Lookalikes
from epicgate.trackers.documents import plain_id
from epicgate.trackers.formats import ALIASES, READERS, detect
from epicgate.trackers.rows import MEND, TrackerCard
from epicgate.wording import some

_SHORT_UUID = 8


class ImportResult(NamedTuple):
    """Says what an import did to each card, and what it skipped or warns about."""

    format: str
    cards: list[Card]
    added: list[str]
    updated: list[str]
    unchanged: list[str]
    skipped: int  # records that are not work
    warnings: list[str]
    started: str | None  # the epic that had to be started


def import_cards(workspace: Workspace, source: str, chosen: str | None) -> ImportResult:
    """Adds or updates the cards in `source`, and starts an epic if none is open.

    `chosen` names the format. If it is None, the format is detected.
    """
    formats, entries, skipped = read_entries(documents.read(source, workspace.cwd), chosen)
    if not entries:
        return ImportResult(", ".join(formats), [], [], [], [], skipped, [], None)
    if open_board(workspace) is None:
        # A bad file must not even start an epic.
        dry_run = _Merge(workspace, entries, [])
        for entry in entries:
            with _naming(entry):
                with_fields(Card(entry.id), dry_run.completed(entry.id, entry.fields))
    board, started = ensure_board(workspace)
    with workspace.db.transaction():
        entries = _as_spelled_here(entries, present := board.cards())
        merge = _Merge(workspace, entries, present)
        merged = [merge.apply(board, entry) for entry in entries]
        summary = ", ".join(f"{len(ids)} {change}" for change, ids in merge.changes.items() if ids)
        workspace.events.record("import", f"{source}: {summary}", formats=formats)
    warnings = [f"{some(ids)}: {text}" for text, ids in merge.warnings.items()]
    if bare := [card.id for card in merged if card.status in OPEN and not card.owns]:
        warnings.append(f"No paths are owned by {some(bare)}. Add an Owns: line, or use card.amend --owns.")
    epic = board.epic.name if started else None
    return ImportResult(
        ", ".join(formats), merged, **merge.changes, skipped=skipped, warnings=warnings, started=epic
    )


def read_entries(
    read: Sequence[documents.Document], chosen: str | None
) -> tuple[list[str], list[TrackerCard], int]:
    """Returns the documents' formats, their cards, and how many records were not work."""
    name = chosen and ALIASES.get(chosen.lower(), chosen.lower())
    if name and name not in READERS:
        raise Invalid(f"There is no format '{chosen}'.", f"Use one of: {', '.join(READERS)}.")
    formats = [name or detect(document) for document in read]
    found = [
        READERS[each](row) for each, document in zip(formats, read, strict=True) for row in document.rows
    ]
    entries: dict[str, TrackerCard] = {}
    for entry in filter(None, found):
        first = entries.setdefault(plain_id(entry.id) if entry.loose_id else entry.id, entry)
        if first._replace(where=entry.where) != entry:
            raise Invalid(f"{entry.where}: the id {entry.id} is already used by {first.where}.", MEND)
    if len(entries) > MOST_CARDS:
        raise Invalid(f"An epic holds at most {MOST_CARDS:,} cards, not {len(entries):,}.", "Export fewer.")
    return list(dict.fromkeys(formats)), list(entries.values()), found.count(None)


class _Merge:
    """Merges one import's cards with those that are already on the board, and collects warnings."""

    def __init__(self, workspace: Workspace, entries: Sequence[TrackerCard], present: Sequence[Card]) -> None:
        self.workspace = workspace
        self.present = {card.id: card for card in present}
        self.spellings = _spellings([*self.present, *(entry.id for entry in entries)])
        self.resources = _spellings(workspace.config.resources)
        self.dropped = {entry.id for entry in entries if entry.status == CardStatus.DROPPED}
        self.changes: dict[str, list[str]] = {"added": [], "updated": [], "unchanged": []}
        self.warnings: dict[str, list[str]] = defaultdict(list)

    def apply(self, board: Board, entry: TrackerCard) -> Card:
        """Adds or updates one card, and stores what the tracker said for the next import to compare."""
        before, db = self.present.get(entry.id), self.workspace.db
        row = db.row("SELECT fields FROM imports WHERE epic = ? AND id = ?", board.epic.id, entry.id)
        exported, previous = map(_fields, json.loads(row["fields"])) if row else (Fields(), Fields())
        exported = Fields._make(
            old if new is None else new for old, new in zip(exported, entry.fields, strict=True)
        )
        current = self.completed(
            entry.id, exported, warn=entry.status not in (CardStatus.DONE, CardStatus.DROPPED)
        )
        self._warn(entry.id, *entry.warnings)
        with _naming(entry):
            if before is None:
                card = cards.add(self.workspace, board, entry.id, current)
            else:
                card = self._amend(board, before, previous, current)
        card = self._with_status(board, card, entry.status)
        db.write(
            "INSERT OR REPLACE INTO imports VALUES (?, ?, ?)",
            board.epic.id,
            card.id,
            json.dumps([exported, current]),
        )
        change = "added" if before is None else "unchanged" if card == before else "updated"
        self.changes[change].append(card.id)
        return card

    def completed(self, card_id: str, fields: Fields, warn: bool = False) -> Fields:
        """Adds what the body's lines name, and spells each card and resource as it is known here."""
        known = directives.KnownNames(
            self._find,
            self._resource,
            lambda path: os.path.lexists(self.workspace.repo.absolute(path)),
        )
        lines = directives.read(fields.body or "", known)
        named = [
            self._find(other) or other.removeprefix("#") for other in (*(fields.after or ()), *lines.after)
        ]
        # Trackers count a dropped blocker as out of the way, and card.claim does not.
        after = tuple(other for other in named if other not in self.dropped)
        if warn:
            self._warn(card_id, *lines.warnings)
            if unknown := [other for other in after if not self._find(other)]:
                self._warn(
                    card_id, f"No card is called {some(unknown)}, so a card that comes after it must wait."
                )
        uses = (need.partition(":") for need in (*(fields.needs or ()), *lines.needs))
        needs = tuple((self._resource(name) or name) + colon + use for name, colon, use in uses)
        root, patterns = self.workspace.repo.root, (*(fields.owns or ()), *lines.owns)
        owns = tuple(owned_pattern(self.workspace, pattern, root) for pattern in patterns)
        for path in owns if warn else ():
            if not known.path(path) and (meant := self._lookalikes.of(path)):
                self._warn(card_id, f"No file is at {path}, so it counts as a new one. Was {meant} meant?")
        return fields._replace(owns=owns, needs=needs, after=after)

    @cached_property
    def _lookalikes(self) -> Lookalikes:
        return Lookalikes(self.workspace.scanner.scan().content)

    def _amend(self, board: Board, card: Card, previous: Fields, current: Fields) -> Card:
        """Applies only the fields that the tracker changed, so that a local amendment lasts until then."""
        pairs = zip(previous, current, strict=True)
        fields = Fields._make(new if (new or None) != (old or None) else None for old, new in pairs)
        if card.began and card.status not in HOLDING and with_fields(card, fields).owns != card.owns:
            self._warn(card.id, "A card that was worked on here keeps its paths, as the record of that work.")
            fields = fields._replace(owns=None)
        return (
            card if with_fields(card, fields) == card else cards.amend(self.workspace, board, card.id, fields)
        )

    def _with_status(self, board: Board, card: Card, status: CardStatus | None) -> Card:
        """Gives the card the tracker's status, unless the card has a history here."""
        if status is None or status == card.status:
            return card
        if card.began or card.closed or card.status in HOLDING:  # it has a history here
            if status != CardStatus.TODO and card.status in OPEN:
                line = self.workspace.line("card.done" if status == CardStatus.DONE else "card.drop", card.id)
                self._warn(
                    card.id, f"The tracker has it {status}, but it stays {card.status} here until: {line}"
                )
            return card
        self.workspace.events.record("card.import", f"{status} in the tracker", card.id, status=status)
        return board.save(card._replace(status=status))

    def _find(self, name: str) -> str | None:
        return (
            self.spellings.get(name)
            or self.spellings.get(name.removeprefix("#").lower())
            or self.spellings.get(plain_id(name))
        )

    def _resource(self, name: str) -> str | None:
        return self.resources.get(name) or self.resources.get(name.lower())

    def _warn(self, card_id: str, *texts: str) -> None:
        for text in texts:
            self.warnings[text].append(card_id)


def _as_spelled_here(entries: list[TrackerCard], present: Sequence[Card]) -> list[TrackerCard]:
    """Gives each entry whose tracker respells ids the id of the card that it already has."""
    exact, plain = {card.id for card in present}, {plain_id(card.id): card.id for card in present}
    return [
        entry._replace(id=plain.get(plain_id(entry.id), entry.id))
        if entry.loose_id and entry.id not in exact
        else entry
        for entry in entries
    ]


def _spellings(ids: Iterable[str]) -> dict[str, str]:
    """Maps each accepted spelling to its id.

    An id is accepted as it is and, where that is unambiguous, in lower case, without leading zeros, or as
    Taskwarrior's short UUID.
    """
    exact = {each: each for each in ids}
    loose = defaultdict(set)
    for each in exact:
        loose[each.lower()].add(each)
        loose[plain_id(each)].add(each)
        if len(each) == 36 and each[_SHORT_UUID] == "-":
            loose[each[:_SHORT_UUID].lower()].add(each)
    return {spelling: found.pop() for spelling, found in loose.items() if len(found) == 1} | exact


def _fields(stored: list[object]) -> Fields:
    return Fields._make(tuple(value) if isinstance(value, list) else value for value in stored)


@contextmanager
def _naming(entry: TrackerCard) -> Iterator[None]:
    """Adds the entry's place in the export to any error that the block raises."""
    try:
        yield
    except (Invalid, Refused) as error:
        message = f"{entry.where}: {error.message} Nothing was imported."
        raise type(error)(message, error.next_step, card=error.card) from error
