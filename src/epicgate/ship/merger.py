"""Merges upstream's changes with the local commits, and with the uncommitted work. It changes no file."""

import os
from itertools import pairwise
from typing import NamedTuple

from epicgate.errors import Refused, Unavailable
from epicgate.history.checkouts import checked_out_files
from epicgate.history.merge import common_lines, lines_of, merged_entry
from epicgate.history.rewrite import obstacle
from epicgate.history.store import Store
from epicgate.history.texts import LARGEST_TEXT
from epicgate.history.work import History
from epicgate.state.workspace import Workspace
from epicgate.tree.branches import setting
from epicgate.tree.changes import changed_from
from epicgate.tree.content import Changes, Entry, blob_of, content_at, differing, nul_joined, only
from epicgate.tree.repo import Repo
from epicgate.tree.scan import Scan
from epicgate.wording import some

_MOST_SHOWN = 20


class SyncConflict(NamedTuple):
    path: str
    cards: list[str]  # those whose lines are in the way
    lines: list[tuple[int, int]]  # the first and last of each stretch, as the file is now
    reason: str

    def __str__(self) -> str:
        lines = ",".join(str(first) if first == last else f"{first}-{last}" for first, last in self.lines)
        cards = f"card {some(self.cards)}" if self.cards else "no card"
        return f"{self.path}{':' if lines else ''}{lines} ({cards}): {self.reason}"


class Merger:
    """Each method raises Refused on a conflict."""

    def __init__(self, workspace: Workspace, scan: Scan, history: History | None, upstream: str) -> None:
        self._workspace = workspace
        self._repo = workspace.repo
        self._store = Store(workspace.repo)
        self._scan = scan
        self._history = history
        self._upstream = upstream

    def commit(self, head: str, theirs: str) -> str:
        """Returns a new merge commit, to which no ref leads yet."""
        repo = self._repo
        done = repo.attempt("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", head, theirs)
        tree, *paths = os.fsdecode(done.stdout).split("\0")[:-1] or [""]
        by_hand = f"Commit the cards' work, run `git merge {self._upstream}` yourself, and sync again."
        if done.returncode > 1 or not tree:
            said = done.stderr.decode(errors="replace").partition("\n")[0]
            raise Unavailable(f"git could not merge the local commits, which takes git 2.38: {said}", by_hand)
        if done.returncode:
            fork = repo.git("merge-base", head, theirs).strip()
            sides = [checked_out_files(repo, commit, paths) for commit in (fork, head, theirs)]
            raise self._refusal([self._conflict(p, *(side[p] for side in sides)) for p in paths], by_hand)
        signed = ["-S"] if setting(repo, "--type=bool", "commit.gpgSign") == "true" else []
        message = f"Merge branch '{self._upstream}'"
        return repo.git("commit-tree", *signed, "-p", head, "-p", theirs, "-m", message, tree).strip()

    def files(self, head: str | None, tip: str, paths: list[str]) -> tuple[Changes, Changes]:
        """Returns the files as they are to be once HEAD is at `tip`, and as they were found."""
        workspace, scan, repo = self._workspace, self._scan, self._repo
        scanner, before = workspace.scanner, only(content_at(repo, head), paths)
        on_disk = scanner.entries(scanner.stamps(paths))  # an ignored file may be in the way too
        found = {path: on_disk.get(path) for path in paths}
        edited = changed_from(scanner, only(scan.absent, paths) | on_disk, before)
        old, wanted = checked_out_files(repo, head, edited), checked_out_files(repo, tip, paths)
        drivers = repo.records("check-attr", "-z", "--stdin", "merge", stdin=nul_joined(edited))[2::3]
        conflicts = []
        for path, driver in zip(edited, drivers, strict=True):
            sides = old[path], self._store.save(path), wanted[path]
            found[path] = sides[1]
            merges, entry = merged_entry(repo, path, *sides, union=driver == "union")
            wanted[path] = entry if merges else found[path]
            if not merges:
                conflicts.append(self._conflict(path, *sides))
        removed = {path for path, entry in wanted.items() if entry is None}
        for path in sorted(wanted.keys() - removed):
            if why := obstacle(workspace, path, removed):
                conflicts.append(SyncConflict(path, self._authors(path), [], why.removesuffix(".")))
        staged = only(scan.staged, differing(before, only(scan.staged, paths)))
        for path in changed_from(scanner, only(on_disk, staged), staged):
            conflicts.append(SyncConflict(path, [], [], "it is staged, and edited again since"))
        if conflicts:
            card = next((card for each in conflicts for card in each.cards), None)
            undo = f", or take a card's work out: {workspace.line('card.undo', card)}" if card else ""
            raise self._refusal(conflicts, f"Make those lines as they were, or as upstream has them{undo}")
        return wanted, found

    def _conflict(self, path: str, old: Entry | None, ours: Entry | None, new: Entry | None) -> SyncConflict:
        if not (ours and new):
            reason = "upstream changed it, and it is gone here" if new else "upstream deleted or moved it"
            return SyncConflict(path, self._authors(path), [], reason)
        texts = self._store.read_small(map(blob_of, filter(None, (old, ours, new))), LARGEST_TEXT)
        base, mine, theirs = (lines_of(texts.get(blob_of(each or ""), b"")) for each in (old, ours, new))
        upstream = [(at, theirs[to]) for at, to in _edits(self._repo, base, theirs)]
        lines, without = list[tuple[int, int]](), list(mine)
        for at, to in reversed(_edits(self._repo, base, mine)):
            if any(
                at.start <= o.stop and o.start <= at.stop and (o, text) != (at, mine[to])
                for o, text in upstream
            ):
                lines.insert(0, (to.start + 1, max(to.stop, to.start + 1)))
                without[to] = base[at]
        history = self._history
        cards = sorted(history.overwritten(path, b"".join(without))) if history and lines else []
        reason = "upstream changed it too" if old else "upstream added it too"
        return SyncConflict(path, cards or self._authors(path), lines, reason)

    def _authors(self, path: str) -> list[str]:
        changes = self._history.changes(path) if self._history else []
        return sorted({each.likeliest for each in changes if each.likeliest})

    def _refusal(self, conflicts: list[SyncConflict], way_on: str) -> Refused:
        lines = list(map(str, conflicts[:_MOST_SHOWN]))
        if len(conflicts) > _MOST_SHOWN:
            lines.append(f"and {len(conflicts) - _MOST_SHOWN} more (--json lists all)")
        heading = f"{self._upstream} conflicts with the work here, so nothing was changed:"
        return Refused("\n  ".join([heading, *lines]), way_on, fields={"conflicts": conflicts})


def _edits(repo: Repo, old: list[bytes], new: list[bytes]) -> list[tuple[slice, slice]]:
    """Returns each stretch of `old` that was changed, with the stretch of `new` that took its place."""
    kept = [(-1, -1), *sorted(common_lines(repo, old, new).items()), (len(new), len(old))]
    gaps = ((slice(a[1] + 1, b[1]), slice(a[0] + 1, b[0])) for a, b in pairwise(kept))
    return [(at, to) for at, to in gaps if old[at] or new[to]]
