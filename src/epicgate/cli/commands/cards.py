from typing import Any

from epicgate.cli.spec import CARD_ID, WORKER, Flag, HelpGroup, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace

FIELDS = (
    Flag("--title", "T", "One line. Default: the id.", "Parse feed dates"),
    Flag("--body", "TEXT", "The task and its decision; escalate quotes it.", "Dates are UTC."),
    Flag("--body-file", "F", "Read the body from a file.", "cards/parser.md"),
    Flag("--record", "PATH", "A decision record that may be quoted.", "docs/adr/7.md", repeats=True),
    Flag("--owns", "GLOB", "Files that only this card may edit.", "src/parser/", repeats=True),
    Flag("--after", "ID", "A card that must be done first.", "schema", repeats=True),
    Flag("--needs", "RESOURCE", "An exclusive tool: NAME, or NAME:write.", "ghidra", repeats=True),
)


@command("card.add", HelpGroup.COORDINATOR, CARD_ID, *FIELDS)
def add(workspace: Workspace, **flags: Any) -> Reply:
    """Add a card: one worker's share of the epic.

    With no epic open, this starts one at HEAD.
    """
    from epicgate.api.cards import card_add
    from epicgate.report.cards import added_reply

    return added_reply(card_add(workspace, **flags))


@command(
    "card.amend",
    HelpGroup.COORDINATOR,
    CARD_ID,
    *FIELDS,
    Flag("--add-owns", "GLOB", "More files to own, keeping the rest.", "src/feed.py", repeats=True),
)
def amend(workspace: Workspace, **flags: Any) -> Reply:
    """Replace the fields given, and check overlap again.

    An empty value, as in --after '', clears a list.
    """
    from epicgate.api.cards import card_amend
    from epicgate.report.cards import amended_reply

    return amended_reply(card_amend(workspace, **flags))


@command(
    "card.claim",
    HelpGroup.WORKER,
    CARD_ID,
    WORKER,
    Flag("--take-over", None, "Take an active card from a worker that is gone, saving its work first."),
)
def claim(workspace: Workspace, **flags: Any) -> Reply:
    """Take a card, and with it the files that it owns.

    Of any number of racing claims, one wins. Claiming a done or dropped card reopens it.
    """
    from epicgate.api.cards import card_claim
    from epicgate.report.cards import claimed_reply

    return claimed_reply(workspace, card_claim(workspace, **flags))


@command(
    "card.done",
    HelpGroup.WORKER,
    CARD_ID,
    WORKER,
    Flag("--defer", "CHECK", "Hand a check that cannot pass here to the boundary.", "module", repeats=True),
    Flag("--reason", "TEXT", "Why it is deferred.", "needs the schema card"),
)
def done(workspace: Workspace, **flags: Any) -> Reply:
    """Close a card whose narrow checks pass on its files."""
    from epicgate.api.narrow import card_done
    from epicgate.report.cards import done_reply

    return done_reply(workspace, card_done(workspace, **flags))


@command("card.drop", HelpGroup.COORDINATOR, CARD_ID)
def drop(workspace: Workspace, **flags: Any) -> Reply:
    """Give up a card. Its files are saved and left as they are."""
    from epicgate.api.cards import card_drop
    from epicgate.report.cards import dropped_reply

    return dropped_reply(workspace, card_drop(workspace, **flags))


@command(
    "card.undo", HelpGroup.COORDINATOR, CARD_ID, Flag("--redo", None, "Take back the last undo of this card.")
)
def undo(workspace: Workspace, **flags: Any) -> Reply:
    """Put one card's files back to where it began.

    What is replaced is saved first. Refused if a later card built on those files.
    """
    from epicgate.api.restores import card_undo
    from epicgate.report.restores import undone_reply

    return undone_reply(workspace, card_undo(workspace, **flags), "redo" in flags)


@command(
    "card.recover",
    HelpGroup.WORKER,
    CARD_ID,
    Flag("--path", "P", "Only this file or folder.", "src/parser.py", repeats=True),
    Flag("--forget", None, "Accept the loss, and change no file."),
    Flag("--reason", "TEXT", "Why the loss is accepted.", "replaced by the new parser"),
)
def recover(workspace: Workspace, **flags: Any) -> Reply:
    """Put a card's lost work back, or accept the loss.

    What is replaced is saved first. A hand fix is taken back only if --path names it.
    """
    from epicgate.api.restores import card_recover
    from epicgate.report.restores import recovered_reply

    return recovered_reply(workspace, card_recover(workspace, **flags))


@command("card.list", HelpGroup.COORDINATOR)
def list_cards(workspace: Workspace, **flags: Any) -> Reply:
    """List the epic's cards."""
    from epicgate.api.cards import card_list
    from epicgate.report.cards import list_reply

    return list_reply(workspace, card_list(workspace, **flags))
