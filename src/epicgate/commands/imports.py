"""Declares card.import."""

from typing import Annotated

from epicgate.commands.answer import Answer
from epicgate.commands.spec import Help
from epicgate.output.text import Cell, Line, Spelling, capped, heading, next_line, status, table, warnings
from epicgate.state.records import Card
from epicgate.state.workspace import Workspace
from epicgate.trackers.merge import import_cards
from epicgate.wording import count


class ImportAnswer(Answer):
    format: str
    added: list[str]
    updated: list[str]
    unchanged: list[str]
    skipped: int  # records that are not work
    cards: list[Card]
    started: str | None  # the name of the epic, if one had to be started
    warnings: list[str]

    def render(self, spell: Spelling) -> list[Line]:
        ids = {"added": self.added, "updated": self.updated, "unchanged": self.unchanged}
        tally = [f"{len(listed)} {kind}" for kind, listed in ids.items() if listed] or ["nothing to do"]
        if self.skipped:
            tally.append(f"{count(self.skipped, 'other record')} skipped")
        changes = dict.fromkeys(self.added, "added") | dict.fromkeys(self.updated, "updated")
        rows: list[list[Cell]] = [
            [changes[c.id], c.id, status(c.status), c.title] for c in self.cards if c.id in changes
        ]
        return [
            *([f"Started epic '{self.started}' at HEAD."] if self.started else []),
            heading(f"Read {count(len(self.cards), 'card')} ({self.format}): {', '.join(tally)}."),
            *capped(table(rows)),
            *capped(warnings(self.warnings)),
            *([next_line(spell.line("waves"))] if self.cards else []),
        ]


def card_import(
    workspace: Workspace,
    source: Annotated[str, Help("A file, a folder, or - for standard input.", "SOURCE", "cards.toml")],
    *,
    format: Annotated[
        str | None,
        Help("hermes, beads, github, backlog, taskwarrior or plain. Default: detect it.", "NAME", "beads"),
    ] = None,
) -> ImportAnswer:
    """Add or update cards from a tracker's export.

    Owns:, Needs: and After: lines in a body fill those fields. A bad file imports nothing.
    """
    return ImportAnswer(**import_cards(workspace, source, format)._asdict())
