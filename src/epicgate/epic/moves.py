"""Follows the files that were moved during the epic, so that their lines keep their authors."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from epicgate.epic.renames import LARGEST, FileVersion, find_renames
from epicgate.history.log import Kind, Version
from epicgate.history.work import History
from epicgate.tree.content import Content, blob_of, only


class Move(NamedTuple):
    to: str
    cards: frozenset[str]  # that removed the old name or made the new one; none if a person did
    earlier: list[Version]  # the file's changes before the move


def follow_moves(history: History, paths: Collection[str], joint: bool = True) -> dict[str, list[Move]]:
    """Returns the uncommitted moves that led to any of these paths, oldest first.

    Each file is under its name in HEAD, or else its first. From then on `history` has all its changes there.
    Without `joint`, a file that one card removed and another made anew is not followed.
    """
    head, found = history.recorder.committed, {}
    for first, moves in _moves_to(history, list(only(history.present, paths))).items():
        if not joint and any(len(move.cards) > 1 for move in moves):
            continue
        names = [first, *(move.to for move in moves)]
        held = [name for name in names if name in head]
        # Otherwise half of a move was committed, so these are two files.
        if len(held) == 1 or not (held or first in history.recorder.base):
            name = held[0] if held else first
            history.join(names, name)
            if left := moves[names.index(name) :]:
                found[name] = left
    return found


def _moves_to(history: History, paths: Collection[str]) -> dict[str, list[Move]]:
    """Returns all the moves that led to these paths, by each file's first name."""
    known = history.start.keys()
    removed = [path for path, entry in history.log.newest().items() if entry is None]
    gone = [path for path in history.versions(removed) if history.changes(path)]
    last = {path: entry for path in gone if (entry := history.before(path, history.changes(path)[-1]))}
    # A move may also have led to a file that another card then removed.
    ends = [path for path in last.keys() - known if len({v.likeliest for v in history.changes(path)}) > 1]
    ends.sort(key=lambda path: (history.changes(path)[-1].id, path))
    moves: dict[str, list[Move]] = {}
    # Backwards, one move at a time, since a file may have had several names.
    while last and (paths or ends):
        if not paths:
            end = ends.pop()
            paths = [end] if last.pop(end, None) else []
        new = (path for path in history.versions(paths) if path not in known)
        first = {path: entry for path in new for each in history.changes(path)[:1] if (entry := each.entry)}
        paths = renames = _renames(history, last, first) if first else {}
        for old, to in renames.items():
            *earlier, removal = history.changes(old)
            cards = frozenset(filter(None, [removal.likeliest, history.changes(to)[0].likeliest]))
            del last[old]
            if removal.kind != Kind.PULL:
                later = [each._replace(earlier=earlier + each.earlier) for each in moves.pop(to, ())]
                moves[old] = [Move(to, cards, earlier), *later]
    return moves


def _renames(history: History, last: Content, first: Content) -> dict[str, str]:
    """Pairs removed files with new ones: each card's own first, since small files are often alike."""
    removers = {path: history.changes(path)[-1].likeliest for path in last}
    makers = {path: history.changes(path)[0].likeliest for path in first}
    everyone, found = {*removers.values(), *makers.values()}, dict[str, str]()
    for cards in (*({card} for card in everyone), everyone):
        taken = set(found.values())
        olds = only(last, (path for path in last if removers[path] in cards and path not in found))
        news = only(first, (path for path in first if makers[path] in cards and path not in taken))
        found |= find_renames(_readable(history, olds), _readable(history, news), ())
    return found


def _readable(history: History, files: Content) -> FileVersion:
    """A file that is large or was pruned reads as empty, so only the same bytes are taken for it."""

    def read(paths: list[str]) -> Iterable[bytes]:
        blobs = [blob_of(files[path]) for path in paths]
        texts = history.store.read_small(blobs, LARGEST)
        return (texts.get(blob, b"") for blob in blobs)

    return FileVersion(files, read)
