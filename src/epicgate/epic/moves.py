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


def follow_moves(history: History, paths: Collection[str]) -> dict[str, list[Move]]:
    """Returns the moves that led to any of these paths, oldest first, by each file's first name.

    From then on `history` has all of such a file's changes under that name. Moves in HEAD are left out.
    """
    head = history.recorder.committed
    known = history.start.keys() | head.keys()
    removed = [path for path, entry in history.log.newest().items() if entry is None]
    gone = [path for path in history.versions(removed) if path in head or path not in history.recorder.base]
    gone = [path for path in gone if history.changes(path)]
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
                history.join(old, to)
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
