"""Turns the open epics' journals and cards' snapshots into the log of operations."""

import glob
import json
from collections import defaultdict
from typing import Any

from epicgate.config.globs import Globs, excluding
from epicgate.history.log import Kind, Log, Version
from epicgate.state.database import Database
from epicgate.tree.content import Content, Entry, content_at, differing

_KINDS = {"edited": Kind.EDIT, "restored": Kind.RESTORE, "generated": Kind.CHECK, "forgotten": Kind.FORGET}
_UNDO_EVENTS = ("restore", "card.undo", "card.redo")
_REPLACED_FIELDS = ("undoing", "head", "journaled")

# A row of the old journal: the event that it followed, the path, the entry, how it was noted, its card, and
# what HEAD held.
Row = tuple[int, str, Entry | None, str, str | None, Entry | None]


def migrate(db: Database) -> None:
    for epic, worktree, snapshot in db.rows("SELECT id, worktree, snapshot FROM epics WHERE outcome IS NULL"):
        _OldEpic(db, epic, worktree, snapshot).convert()
    for row, fields in db.rows("SELECT rowid, fields FROM cards"):
        kept = {name: value for name, value in json.loads(fields).items() if name not in _REPLACED_FIELDS}
        db.write("UPDATE cards SET fields = ? WHERE rowid = ?", json.dumps(kept), row)
    for marker in glob.glob(f"{glob.escape(db.folder.path)}/worktrees/*/step-running"):
        with open(marker, encoding="utf-8", errors="replace") as file:
            Log(db, marker.split("/")[-2], None).begin(Kind.STEP, snapshot=file.read())
    db.write("UPDATE operations SET since = (SELECT coalesce(max(id), 0) FROM versions) WHERE NOT ended")


class _OldEpic:
    def __init__(self, db: Database, epic: int, worktree: str, snapshot: str) -> None:
        self._db, self._epic, self._log = db, epic, Log(db, worktree, epic)
        self._start = self._content(snapshot)
        self._events = [
            (number, kind, card, json.loads(data))
            for number, kind, card, data in db.rows(
                "SELECT id, kind, card, data FROM events WHERE epic = ? ORDER BY id", epic
            )
        ]
        shared = [data["paths"] for _, kind, _, data in self._events if kind == "epic.shared"]
        self._shared = Globs(shared[-1] if shared else ())
        rows = db.rows("SELECT id, status, fields FROM cards WHERE epic = ?", epic)
        cards = {name: json.loads(fields) | {"status": status} for name, status, fields in rows}
        self._cards = {name: card for name, card in cards.items() if card.get("began")}

    def convert(self) -> None:
        self._record_killed_undos()
        sql = "SELECT after, path, entry, how, card, committed FROM journal WHERE epic = ? ORDER BY id"
        rows: list[Row] = [
            (r[0], json.loads(r[1]), r[2], r[3], r[4], r[5]) for r in self._db.rows(sql, self._epic)
        ]
        rows = sorted([*self._from_snapshots({row[1] for row in rows}), *rows], key=lambda row: row[0])
        for name, card in self._cards.items():
            self._log.begin(Kind.CLAIM, name, ended=True, event=card["claimed"])
        undos = {
            name: self._begin_undo(name, card) for name, card in self._cards.items() if card.get("undone")
        }
        holders: dict[str, str] = {}
        hooked: set[str] = set()
        authors: tuple[str, ...]
        last: dict[str, Entry | None] = {}
        seen: dict[str, list[Entry | None]] = defaultdict(list)
        for after, path, entry, how, card, committed in rows:
            if how == "claimed" and not self._shared.matches(path) and card:
                owner = None
                holders[path] = card
            elif card and how in ("opened", "edited", "saved", "found") and not self._shared.matches(path):
                owner = holders[path] = card
            else:
                owner = holders.pop(path, None) if how == "released" else holders.get(path)
            if not path or (path in last and last[path] == entry and how != "forgotten"):
                if path and how == "edited" and card:
                    hooked.add(card)
                continue
            kind, authors = (
                _KINDS.get(how, Kind.OUTSIDE),
                (card,) if card and how in (*_KINDS, "saved") else (),
            )
            cards = authors or (
                (owner,) if owner else self._at_work(after) if self._shared.matches(path) else ()
            )
            if kind == Kind.OUTSIDE and not authors:
                cards = cards if path in last or how != "opened" else ()
                authors = tuple(each for each in cards if each not in hooked)
            if how == "edited" and card:
                hooked.add(card)
            since, undo = undos.get(card or "", (after + 1, 0))
            if how == "restored" and after >= since and entry not in seen[f"{card} {path}"]:
                kind, operation = Kind.UNDO, undo
                seen[f"{card} {path}"].append(last.get(path))
            else:
                operation = self._log.begin(kind, card, ended=True).id
            saved_by = authors[0] if len(authors) == 1 else None
            cards = () if kind == Kind.FORGET else cards
            self._log.save(path, Version(entry, authors, cards, owner, committed, saved_by, operation))
            last[path] = entry

    def _record_killed_undos(self) -> None:
        """Release 0.1 recorded an undo last, so a kill left only a restore that may not have happened."""
        for name, card in self._cards.items():
            own = [each for each in self._events if each[2] == name and each[1] in _UNDO_EVENTS]
            if own and own[-1][1] == "restore" and not card.get("journaled") and not card.get("undone"):
                number, _, _, data = own[-1]
                undo = {"files": [each["path"] for each in data["originals"]], "was": card["status"]}
                self._events[self._events.index(own[-1])] = (
                    number,
                    "card.undo",
                    name,
                    undo | {"target": card["began"]},
                )
                card.update(undone=card["latest"], undoing=True)
                sql = "UPDATE cards SET fields = json_set(fields, '$.undone', ?) WHERE epic = ? AND id = ?"
                self._db.write(sql, card["latest"], self._epic, name)

    def _from_snapshots(self, journaled: set[str]) -> list[Row]:
        """Returns rows for what only the cards' snapshots and the events tell, as release 0.1 left it."""
        rows: list[Row] = []
        for name, card in sorted(self._cards.items(), key=lambda item: item[1]["claimed"]):
            globs, began = Globs(excluding(card["owns"], self._shared)), self._content(card["began"])
            paths = [path for path in globs.select(differing(self._start, began)) if path not in journaled]
            rows += [(card["claimed"], path, began.get(path), "claimed", name, None) for path in paths]
            if card.get("journaled"):
                continue
            before = {path: began[path] for path in globs.select(began)}
            for number, kind, who, data in self._events:
                if (kind, who) == ("card.snapshot", name):
                    saved = self._content(data["commit"])
                    changed = globs.select(differing(before, saved))
                    rows += [(number, path, saved.get(path), "saved", name, None) for path in changed]
                    before = saved
                elif who == name and kind in ("card.done", "card.drop"):
                    rows += [
                        (number, path, before.get(path), "released", name, None)
                        for path in globs.select(differing(began, before))
                    ]
        touched = {row[1] for row in rows if row[3] == "saved"}
        first_journaled = self._db.rows("SELECT min(after) FROM journal WHERE epic = ?", self._epic)[0][0]
        for number, kind, who, data in self._events:
            if kind == "restore" and (first_journaled is None or number < first_journaled):
                files = {each["path"]: each["raw"] for each in data["originals"]}
                rows += [
                    (number, path, raw, "restored", who, None)
                    for path, raw in files.items()
                    if path in touched
                ]
        return rows

    def _begin_undo(self, name: str, card: dict[str, Any]) -> tuple[int, int]:
        """Logs a card's last undo, and returns the event at which it began and the operation."""
        number, _, _, data = [each for each in self._events if each[1:3] == ("card.undo", name)][-1]
        earlier = [n for n, kind, who, _ in self._events if (kind, who) == ("restore", name) and n < number]
        if "target" not in data and earlier:  # release 0.1 recorded the undo after its restore
            number = earlier[-1]
        target = self._content(data.get("target", card["began"]))
        files = {path: target.get(path) for path in data["files"]}
        files |= {path: entry for path, (_, entry) in data.get("hunks", {}).items()}
        ended = not card.get("undoing")
        return number, self._log.begin(Kind.UNDO, name, ended, files=files, was=data["was"], since=0).id

    def _at_work(self, after: int) -> tuple[str, ...]:
        shifts = (
            each
            for each in self._events
            if each[0] <= after and each[1] in ("card.claim", "card.done", "card.drop")
        )
        return tuple(
            card for card, kind in {card: kind for _, kind, card, _ in shifts}.items() if kind == "card.claim"
        )

    def _content(self, snapshot: str) -> Content:
        repo = self._db.folder.repo
        return content_at(repo, repo.resolve(snapshot))
