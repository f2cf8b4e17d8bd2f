from epicgate.cli.spec import Flag, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace


@command(
    "card.import",
    Flag("SOURCE", "SOURCE", "A file, a folder, or - for standard input.", "cards.toml"),
    Flag(
        "--format",
        "NAME",
        "hermes, beads, github, backlog, taskwarrior or plain. Default: detect it.",
        "beads",
    ),
)
def card_import(workspace: Workspace, source: str, format: str | None) -> Reply:
    """Add or update cards from a tracker's export.

    Owns:, Needs: and After: lines in a body fill those fields. A bad file imports nothing.
    """
    from epicgate.report.imports import import_reply
    from epicgate.trackers.merge import import_cards

    return import_reply(workspace, import_cards(workspace, source, format))
