"""This module decides which deleted file became which new one, and which folders moved."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from epicgate.tree.content import SUBMODULE, Content, blob_of, mode_of

_ALIKE = 0.5  # git's own threshold
_LARGEST = 1 << 20  # a larger file is paired only with its exact bytes
_COMMONPLACE = 50  # a line in more files than this says nothing about where one came from
_EMPTY = ("e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", "473a0f4c3be8a93681a267e3b1e9a7dcda118543")


class FileVersion(NamedTuple):
    """Holds one version of the tree, with a function that reads its files in the order asked."""

    content: Content
    read: Callable[[list[str]], Iterable[bytes]]


class FolderMove(NamedTuple):
    """Describes a folder that was moved, but not completely."""

    old: str  # with a trailing slash
    new: str
    left: list[str]  # tracked files that are still in the old folder


def find_renames(before: FileVersion, after: FileVersion, chosen: Collection[str]) -> dict[str, str]:
    """Maps old paths to new ones. Of equal matches, it prefers one that `chosen` does not split."""
    gone = [path for path in before.content if path not in after.content]
    added = [path for path in after.content if path not in before.content]
    renames: dict[str, str] = {}
    for matcher in (_identical, _similar):
        taken = set(renames.values())
        olds = [path for path in gone if path not in renames and _can_pair(before.content[path])]
        news = [path for path in added if path not in taken and _can_pair(after.content[path])]
        if not olds or not news:
            break
        ranked = sorted(
            ((old in chosen) != (new in chosen), -score, _name(old) != _name(new), old, new)
            for score, old, new in matcher(before, olds, after, news)
        )
        for *_, old, new in ranked:
            if old not in renames and new not in taken:
                renames[old] = new
                taken.add(new)
    # An empty or rewritten file has no likeness to go by, but it can follow its neighbours.
    folders = dict(pair for old, new in renames.items() for pair in _folder_pairs(old, new))
    unpaired = set(added).difference(renames.values())
    for old in (path for path in gone if path not in renames):
        for folder in _folders_of(old):
            if folder in folders and (new := folders[folder] + old[len(folder) :]) in unpaired:
                renames[old] = new
                unpaired.remove(new)
                break
    return renames


def unfinished_moves(renames: dict[str, str], before: Content, chosen: Collection[str]) -> list[FolderMove]:
    """Returns the folders that moved in part: several files, and at least half, went to one new folder.

    `chosen` is the old paths that go away. A folder whose files are all among them moved completely.
    """
    begun = {pair for old, new in renames.items() if old in chosen for pair in _folder_pairs(old, new)}
    moved = Counter(pair for old, new in renames.items() for pair in _folder_pairs(old, new))
    tracked: dict[str, list[str]] = defaultdict(list)
    for path in before:
        for folder in _folders_of(path):
            tracked[folder].append(path)
    moves: list[FolderMove] = []
    for (old, new), files in sorted(moved.items()):
        if files < 2 or new in tracked or new.startswith(old) or any(old.startswith(m.old) for m in moves):
            continue
        left = [path for path in tracked[old] if path not in chosen]
        if left and (old, new) in begun and sum(path not in renames for path in left) <= files:
            moves.append(FolderMove(old, new, left))
    return moves


def _identical(
    before: FileVersion, olds: list[str], after: FileVersion, news: list[str]
) -> Iterator[tuple[float, str, str]]:
    twins: dict[str, list[str]] = defaultdict(list)
    for new in news:
        twins[blob_of(after.content[new])].append(new)
    for old in olds:
        same = twins[blob_of(before.content[old])]
        if len(same) <= _COMMONPLACE:
            yield from ((1.0, old, new) for new in same)
        else:
            yield 1.0, old, same.pop()


def _similar(
    before: FileVersion, olds: list[str], after: FileVersion, news: list[str]
) -> Iterator[tuple[float, str, str]]:
    old_lines = {old: _lines(data) for old, data in zip(olds, before.read(olds), strict=True)}
    holding: dict[bytes, list[str]] = defaultdict(list)
    for old, lines in old_lines.items():
        for line in lines:
            holding[line].append(old)
    for new, data in zip(news, after.read(news), strict=True):
        lines = _lines(data)
        telling = (holding.get(line, ()) for line in lines)
        for old in {old for each in telling if len(each) <= _COMMONPLACE for old in each}:
            score = _size(lines & old_lines[old]) / max(_size(lines), _size(old_lines[old]))
            if score >= _ALIKE:
                yield score, old, new


def _lines(data: bytes) -> Counter[bytes]:
    return Counter(filter(None, data.splitlines()) if len(data) <= _LARGEST else ())


def _size(lines: Counter[bytes]) -> int:
    return sum(len(line) * times for line, times in lines.items())


def _can_pair(entry: str) -> bool:
    return mode_of(entry) != SUBMODULE and not blob_of(entry).startswith(_EMPTY)


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _folders_of(path: str) -> Iterator[str]:
    """Yields the folders that hold the path, innermost first."""
    while path := path.rpartition("/")[0]:
        yield path + "/"


def _folder_pairs(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Yields each folder move that would explain this rename."""
    for old_folder, new_folder in zip(_folders_of(old), _folders_of(new), strict=False):
        if old[len(old_folder) :] != new[len(new_folder) :]:
            return
        yield old_folder, new_folder
