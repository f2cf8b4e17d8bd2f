"""Defines the public form of a card, which several commands return."""

from typing import NamedTuple

from epicgate.api.answer import values_of
from epicgate.epic.records import Card


class CardInfo(NamedTuple):
    id: str
    title: str
    status: str
    worker: str | None
    owns: tuple[str, ...]
    after: tuple[str, ...]
    needs: tuple[str, ...]
    records: tuple[str, ...]
    began: str | None  # the snapshot taken when it was claimed
    latest: str | None  # the newest snapshot of its work


def card_info(card: Card) -> CardInfo:
    return CardInfo(**values_of(card, CardInfo._fields))
