from epicgate.cli.spec import CARD, PATHS, Flag, command
from epicgate.errors import Invalid
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace


@command(
    "escalate",
    CARD,
    Flag("--against", "ID", "The other card.", "schema", required=True),
    PATHS._replace(help="A contested file. Default: those that both cards own."),
    Flag("--quote", "TEXT", "Your card's decision, word for word.", "Dates are UTC."),
    Flag("--against-quote", "TEXT", "The other card's decision, word for word.", "Keep local time."),
    Flag("--ours", "REV_OR_FILE", "Your version, if epicgate has not seen it.", "/tmp/mine.ts"),
    Flag("--theirs", "REV_OR_FILE", "The other card's version.", "HEAD~1"),
)
def escalate(
    workspace: Workspace,
    card: str | None,
    against: str,
    path: list[str],
    quote: str | None,
    against_quote: str | None,
    ours: str | None,
    theirs: str | None,
) -> Reply:
    """Report a conflict between two cards as four facts.

    Both cards become blocked, each version is pinned, and no file changes. With no quote given, a card's
    Decision section is used, or else its whole body.
    """
    from epicgate.epic.access import chosen_card, require_board
    from epicgate.epic.conflicts.escalations import Side, escalate
    from epicgate.report.escalations import escalation_reply

    if not (card := chosen_card(workspace, card)):
        raise Invalid("escalate needs your own card.", "Add: --card ID")
    sides = Side(card, quote, ours), Side(against, against_quote, theirs)
    facts = escalate(workspace, require_board(workspace), *sides, [workspace.path(each) for each in path])
    return escalation_reply(workspace, facts)


@command(
    "resolve",
    Flag("ESCALATION", "ESCALATION", "Its id.", "E1"),
    Flag("--keep", "CARD", "The card whose decision stands.", "parser", required=True),
    Flag("--reason", "TEXT", "Why.", "storage is in UTC", required=True),
)
def resolve(workspace: Workspace, escalation: str, keep: str, reason: str) -> Reply:
    """Rule on an escalation.

    The kept card gets the contested paths. Both go on once the other has been amended or dropped.
    """
    from epicgate.epic.access import require_board
    from epicgate.epic.conflicts import rulings
    from epicgate.epic.conflicts.versions import versions_to_restore
    from epicgate.report.escalations import ruling_reply

    board = require_board(workspace)
    ruling, saved = rulings.resolve(workspace, board, escalation, keep, reason)
    owned = board.card(keep).globs.select(ruling.files)
    return ruling_reply(workspace, ruling, owned, saved, versions_to_restore(workspace, board, ruling))


@command(
    "restore",
    PATHS,
    Flag("--source", "REV", "A commit, a snapshot or a blob.", "HEAD~2"),
    Flag("--copy", "FILE", "A preserved copy of the file.", "/tmp/feed.ts"),
    Flag("--check", None, "Only prove; change nothing."),
    Flag("--forget", None, "Let a restored file differ from now on."),
    Flag("--reason", "TEXT", "Why it is forgotten.", "card feed rewrote it"),
)
def restore(
    workspace: Workspace,
    path: list[str],
    source: str | None,
    copy: str | None,
    check: bool,
    forget: bool,
    reason: str | None,
) -> Reply:
    """Put back the exact file, and prove it.

    What it replaces is saved first. The boundary checks every proof again, and fails if the file has changed.
    """
    from epicgate.epic.restore import files as restoring
    from epicgate.epic.restore import proofs as restores
    from epicgate.report.restores import forgotten_reply, restore_reply

    paths = [workspace.path(each) for each in path]
    if not paths or [source is not None, copy is not None, forget].count(True) != 1 or (forget and check):
        raise Invalid(
            "restore needs --path, and one of --source, --copy and --forget.",
            f"For example: {workspace.line('restore', '--source', 'HEAD', '--path', 'FILE')}",
        )
    if forget:
        return forgotten_reply(restores.forget(workspace, paths, reason))
    if copy is not None:
        wanted = restoring.from_copy(workspace, copy, paths)
    else:
        wanted = restoring.from_revision(workspace, source or "", paths)
    if check:
        proofs = restores.prove(
            workspace, [each.original._replace(origin=restores.RestoreOrigin.CHECK) for each in wanted]
        )
        return restore_reply(workspace, restoring.RestoreResult(proofs, None, []), "Checked")
    return restore_reply(workspace, restoring.put_back(workspace, wanted), "Restored")
