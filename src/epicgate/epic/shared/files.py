"""This module notes the present version of each shared file, and loads who wrote what in it."""

import marshal
from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial
from itertools import compress

from epicgate.epic.losses.judge import Loss, LossKind
from epicgate.epic.records import Board
from epicgate.epic.shared.authorship import traced
from epicgate.epic.shared.edits import Cards, SharedEdit, edits_of
from epicgate.epic.shared.hunks import Choice, Hunks
from epicgate.epic.shared.weave import WovenLine, weave_in, with_choice
from epicgate.history.store import Store
from epicgate.state.journal import How, Journal, Version
from epicgate.state.turns import await_turn
from epicgate.state.workspace import Workspace
from epicgate.tree.checkout import checked_out
from epicgate.tree.content import (
    SUBMODULE,
    Content,
    Entry,
    blob_of,
    content_at,
    digest,
    mode_of,
    only,
)
from epicgate.tree.diff import common_lines, lines_of


class SharedFiles:
    """Knows the history of each shared file that has changed in the epic. Making one looks at the files."""

    def __init__(self, workspace: Workspace, board: Board, present: Content) -> None:
        self._workspace = workspace
        self._board = board
        self._present = present
        self._hunks: dict[str, Hunks] = {}
        self.journal = Journal(workspace.repo, workspace.db, board.epic.id)
        self.edits = self._look() if board.shared else {}

    def hunks(self, path: str) -> Hunks:
        if path not in self._hunks:
            edits = self.edits[path]
            self._hunks[path] = Hunks(traced(self._weave(path), edits), edits)
        return self._hunks[path]

    def touched_by(self, card: str) -> list[str]:
        """Returns the files that the card has edited or may have, even if nothing of that is left."""
        return [path for path, edits in self.edits.items() if any(card in edit.cards for edit in edits)]

    def changed_by(self, card: str) -> list[str]:
        """Returns the files in which the card has a hunk, or may have one."""
        return [path for path in self.touched_by(card) if self.hunks(path).has_hunk_of(card)]

    def edits_by(self, card: str) -> dict[str, object]:
        """Returns a value for each file that changes when the card edits it, and not when another card does.

        It goes by the content that was scanned, though the journal may have gone further.
        """
        found: dict[str, object] = {}
        for path in self.touched_by(card):
            entries = [edit.entry for edit in self.edits[path]]
            scanned = [number for number, entry in enumerate(entries) if entry == self._present.get(path)]
            until = self.edits[path][: scanned[-1] + 1] if scanned else []
            found[path] = [edit.entry for edit in until if card in edit.cards] or self._present.get(path)
        return found

    def losses(self) -> list[Loss]:
        """Returns the gravest loss that each card has in each file."""
        found = []
        for path, edits in self.edits.items():
            for card, (number, kind, _) in self.hunks(path).harms().items():
                suspect = card if kind == LossKind.UNSURE and not edits[number].ours else None
                found.append(Loss(card, path, kind, edits[number - 1].entry, edits[number].entry, suspect))
        return found

    def as_committed(self, paths: Iterable[str], commit: str | None, content: Content) -> dict[str, bytes]:
        """Returns those of the files that a commit with this content has, as git would check them out."""
        held = [path for path in paths if path in content]
        read = checked_out(self._workspace.repo, commit, held) if commit and held else ()
        return {path: data for path, _, data in read}

    def keep(self, path: str, data: bytes) -> Entry | None:
        """Stores another version of a file. An empty one is no file, if there ever was none."""
        entries = [edit.entry for edit in self.edits[path]]
        if not data and None in entries:
            return None
        return Store(self._workspace.repo).put(path, data, [entry for entry in entries if entry][-1])

    def prepare(self, path: str, choice: Choice) -> Entry | None:
        """Stores the version that we are about to write, and its lines, so that no diff must guess them."""
        entry = self.keep(path, self.hunks(path).text(choice))
        entries = [*(edit.entry for edit in self.edits[path]), entry]
        self._workspace.state.cache(_cache_name("choice", path, entries), bytes(choice))
        return entry

    def _look(self) -> dict[str, list[SharedEdit]]:
        workspace, shared = self._workspace, self._board.shared
        start = content_at(workspace.repo, self._board.epic.snapshot)
        known = {**start, **self._present}
        paths = [path for path in shared.select(known) if mode_of(known[path]) != SUBMODULE]
        histories = self.journal.histories({*paths, *shared.select(self.journal.paths())})
        last = only(start, paths) | {path: versions[-1].entry for path, versions in histories.items()}
        if moved := [path for path in {*paths, *histories} if last.get(path) != self._present.get(path)]:
            for path in moved:
                await_turn(workspace.state, path)
            self.journal.note(moved, How.FOUND, committed=workspace.committed())
            histories |= self.journal.histories(moved)
        edits = {path: edits_of(start.get(path), histories[path], self._unseen) for path in sorted(histories)}
        return {path: each for path, each in edits.items() if len(each) > 1}

    def _unseen(self, version: Version) -> SharedEdit:
        """Returns the edit that led to a version which was merely found, with all who may have made it."""
        events, shifts = self._shifts
        working = shifts[bisect_right(events, version.after)]
        running = frozenset(card for card in working if self.journal.was_running(card, version))
        # A card with no saved edit may use a tool that the hook misses, but a running program is likelier.
        hooked = {card for card in working if self.journal.is_hooked(card, version, bool(running))}
        return SharedEdit(
            version.entry,
            working,
            seen=False,
            from_head=version.is_committed,
            unhooked=working - hooked,
            running=running,
        )

    @cached_property
    def _shifts(self) -> tuple[list[int], list[Cards]]:
        """Returns each event at which a card began or stopped, and who was at work before and after."""
        events: list[int] = []
        working: list[Cards] = [frozenset()]
        for event in self._workspace.events.read(epic=self._board.epic.id, kind="card.*"):
            if event.card and event.kind in ("card.claim", "card.done", "card.drop"):
                events.append(event.id)
                began = event.kind == "card.claim"
                working.append(working[-1] | {event.card} if began else working[-1] - {event.card})
        return events, working

    def _weave(self, path: str) -> list[WovenLine]:
        """Weaves the file's versions, going on from a cache, since each costs a run of git."""
        repo, state = self._workspace.repo, self._workspace.state
        entries = [edit.entry for edit in self.edits[path]]
        name = _cache_name("weave", path)
        done, weave = 0, []
        with suppress(EOFError, ValueError, TypeError):  # a damaged cache is only a slower start
            woven, lines = marshal.loads(state.cached(name) or b"")
            if woven == entries[: len(woven)]:
                done, weave = len(woven), [WovenLine(*line) for line in lines]
        if done < len(entries):
            blobs = Store(repo).read_many([blob_of(entry) for entry in entries[done:] if entry])
            for number in range(done, len(entries)):
                data = next(blobs) if entries[number] else b""
                choice = list(
                    map(bool, state.cached(_cache_name("choice", path, entries[: number + 1])) or b"")
                )
                if len(choice) == len(weave) and lines_of(data) == [
                    line.text for line in compress(weave, choice)
                ]:
                    weave = with_choice(weave, number, choice)
                else:
                    weave = weave_in(weave, number, lines_of(data), partial(common_lines, repo))
            state.cache(name, marshal.dumps((entries, list(map(tuple, weave)))))
        return weave


def _cache_name(kind: str, path: str, entries: object = None) -> str:
    return f"shared/{kind}-{digest({path: entries})[:32]}"
