"""Imports cards from a tracker's export."""

from typing import NamedTuple

from epicgate.api.answer import Answer, values_of
from epicgate.epic.records import OPEN
from epicgate.errors import some
from epicgate.state.workspace import Workspace
from epicgate.trackers.merge import ImportResult, import_cards


class ImportedCard(NamedTuple):
    id: str
    title: str
    status: str
    worker: str | None
    owns: tuple[str, ...]
    after: tuple[str, ...]
    needs: tuple[str, ...]


class ImportAnswer(Answer):
    format: str
    added: list[str]
    updated: list[str]
    unchanged: list[str]
    skipped: int
    cards: list[ImportedCard]
    warnings: list[str]
    detail: ImportResult


def card_import(workspace: Workspace, source: str, *, format: str | None = None) -> ImportAnswer:
    """Adds or updates cards from a tracker's export. A bad file imports nothing."""
    result = import_cards(workspace, source, format)

    def ids(wanted: str) -> list[str]:
        return [card.id for change, card in result.cards if change == wanted]

    warnings = list(result.warnings)
    if bare := [card.id for _, card in result.cards if card.status in OPEN and not card.owns]:
        warnings.append(f"No paths are owned by {some(bare)}. Add an Owns: line, or use card.amend --owns.")
    return ImportAnswer(
        format=", ".join(result.formats),
        added=ids("added"),
        updated=ids("updated"),
        unchanged=ids("unchanged"),
        skipped=result.skipped,
        cards=[ImportedCard(**values_of(card, ImportedCard._fields)) for _, card in result.cards],
        warnings=warnings,
        detail=result,
    )
