"""Holds the fields that boundary, verify and report share."""

from collections.abc import Sequence

from epicgate.commands.answer import Answer
from epicgate.gate.judge.records import Objection, Review


class Reviewed(Answer):
    silenced: Sequence[Objection] = ()
    changed_expectations: Sequence[Objection] = ()
    accepted_failures: Sequence[Objection] = ()
    flaky: Sequence[Objection] = ()
    unowned: Sequence[str] = ()  # the files that changed through no card

    @property
    def review(self) -> Review:
        return Review(*(getattr(self, name) for name in Review._fields))
