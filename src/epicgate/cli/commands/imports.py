from typing import Any

from epicgate.cli.spec import Flag, HelpGroup, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace


@command(
    "card.import",
    HelpGroup.COORDINATOR,
    Flag("SOURCE", "SOURCE", "A file, a folder, or - for standard input.", "cards.toml"),
    Flag(
        "--format",
        "NAME",
        "hermes, beads, github, backlog, taskwarrior or plain. Default: detect it.",
        "beads",
    ),
)
def card_import(workspace: Workspace, **flags: Any) -> Reply:
    """Add or update cards from a tracker's export.

    Owns:, Needs: and After: lines in a body fill those fields. A bad file imports nothing.
    """
    from epicgate.api.imports import card_import
    from epicgate.report.imports import import_reply

    return import_reply(workspace, card_import(workspace, **flags))
