"""Fills in what formats 1 and 2 did not store, so that no other code has to allow for it."""

import json
from contextlib import suppress

from epicgate.config.source import FILE_NAME
from epicgate.errors import GateError
from epicgate.history.store import Store
from epicgate.state.database import Database
from epicgate.state.workspace import Workspace
from epicgate.tree.content import blob_of, content_at
from epicgate.tree.listing import ignores_case


def migrate(db: Database) -> None:
    _cards(db)
    _events(db)
    _seals(db)
    _rules(db)
    if db.row("SELECT 1 FROM epics WHERE worktree = ? AND outcome IS NULL", db.folder.repo.worktree):
        db.folder.note_open_epic()


def _cards(db: Database) -> None:
    any_case = ignores_case(db.folder.repo)
    for row, text in db.rows("SELECT rowid, fields FROM cards"):
        fields = json.loads(text) | {"any_case": any_case}
        fields["passed_digest"] = fields.pop("proven", None)
        db.write("UPDATE cards SET fields = ? WHERE rowid = ?", json.dumps(fields), row)


def _events(db: Database) -> None:
    for row, text in db.rows("""SELECT id, data FROM events WHERE instr(data, '"strays"')"""):
        data = {
            "undeclared_writes" if key == "strays" else key: value for key, value in json.loads(text).items()
        }
        db.write("UPDATE events SET data = ? WHERE id = ?", json.dumps(data), row)


def _seals(db: Database) -> None:
    """A seal of format 1 stands for the packages that are installed now, and until the next install."""
    if not db.row("SELECT 1 FROM passes WHERE packages IS NULL"):
        return
    from epicgate.checks.packages import installed_digest

    workspace = Workspace(db.folder.repo.root)
    workspace.db = db
    with suppress(GateError):
        mine = "UPDATE passes SET packages = ? WHERE packages IS NULL AND worktree = ?"
        db.write(mine, installed_digest(workspace), workspace.repo.worktree)
    db.write("UPDATE passes SET packages = '' WHERE packages IS NULL")  # so another boundary is needed
    db.write("UPDATE passes SET run = 0, event = (SELECT coalesce(max(id), 0) FROM events) WHERE run IS NULL")


def _rules(db: Database) -> None:
    """An epic of format 1 keeps the rules of the epic.toml that it began with."""
    repo = db.folder.repo
    sql = "SELECT id, snapshot FROM epics WHERE outcome IS NULL AND id NOT IN (SELECT epic FROM epic_rules)"
    for epic, snapshot in db.rows(sql):
        with suppress(GateError):  # someone has deleted the snapshot
            if entry := content_at(repo, snapshot).get(FILE_NAME):
                db.write("INSERT INTO epic_rules VALUES (?, ?)", epic, Store(repo).read(blob_of(entry)))
