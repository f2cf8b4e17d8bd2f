"""Finds renames, and checks that each lands whole: both names, all of a moved folder, and the imports."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from epicgate.state.workspace import Workspace
from epicgate.tree.content import SUBMODULE, Content, blob_of, content_at, differing, mode_of, read_raw
from epicgate.tree.history import deletes_files
from epicgate.tree.repo import Repo
from epicgate.wording import some

_ALIKE = 0.5  # git's own threshold
LARGEST = 1 << 20  # a larger file is paired only with its exact bytes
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
    return Counter(filter(None, data.splitlines()) if len(data) <= LARGEST else ())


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


def half_applied(
    workspace: Workspace, paths: list[str], head: Content, present: Content, *, committing: bool = False
) -> list[str]:
    """Returns a sentence for each rename or folder move on disk that `paths` would leave half done.

    With `committing`, an import that was mended in a file outside `paths` counts as not mended.
    """
    if head.keys() <= present.keys():
        return []

    repo, chosen = workspace.repo, set(paths)
    before, after = _stored(repo, head), FileVersion(present, partial(_read_live, repo))
    renames = find_renames(before, after, chosen)
    problems = [
        f"{old} was renamed to {new}, but only {old if old in chosen else new} is included."
        for old, new in renames.items()
        if (old in chosen) != (new in chosen)
    ]
    whole = {old: new for old, new in renames.items() if old in chosen and new in chosen}
    if whole:
        leaving = {path for path in head if path in chosen and path not in present}
        problems += _left_behind(head, renames, leaving) + _broken_imports(before, after, whole)
    if committing and whole and not problems:
        problems += _mended_elsewhere(before, after, whole, chosen)
    return problems


def half_applied_in(repo: Repo, commit: str) -> list[str]:
    """Returns a sentence for each move that a commit leaves half done, compared with its first parent.

    A commit that holds one side of a rename looks like a plain addition or deletion: see `split_across`.
    """

    parent = repo.resolve(f"{commit}^")
    if parent is None or not deletes_files(repo, parent, commit):
        return []
    before, after = _stored(repo, content_at(repo, parent)), _stored(repo, content_at(repo, commit))
    renames = find_renames(before, after, ())
    if not renames:
        return []
    leaving = before.content.keys() - after.content.keys()
    return _left_behind(before.content, renames, leaving) + _broken_imports(before, after, renames)


def split_across(repo: Repo, base: str | None, tip: str) -> list[str]:
    """Returns a sentence for each rename from `base` to `tip` whose two names landed in different commits."""

    if base is None:
        return []
    renames = find_renames(_stored(repo, content_at(repo, base)), _stored(repo, content_at(repo, tip)), ())
    if not renames:
        return []
    log = ("log", "-z", "--name-status", "--no-renames", "--no-show-signature", "--diff-filter=AD")
    landed: dict[str, set[str]] = {}
    both_ways: dict[str, set[str]] = {"A": set(), "D": set()}
    words = iter(repo.records(*log, "--format=%H", f"{base}..{tip}", "--"))
    commit = ""
    for word in words:
        if word.strip() in both_ways:
            both_ways[word.strip()].add(commit)
            landed.setdefault(next(words), set()).add(commit)
        else:
            commit = word
    # A file that was renamed twice, whole each time, also left and arrived in different commits.
    whole = both_ways["A"] & both_ways["D"]
    return [
        f"{old} was renamed to {new}, but it left in {min(landed[old])[:10]} "
        f"and arrived in {min(landed[new])[:10]}."
        for old, new in renames.items()
        if old in landed and new in landed and not (landed[old] & whole and landed[new] & whole)
    ]


def _left_behind(before: Content, renames: dict[str, str], leaving: Collection[str]) -> list[str]:

    return [
        f"{move.old} was moved to {move.new}, but that left behind {some(move.left)}."
        for move in unfinished_moves(renames, before, leaving)
    ]


def _broken_imports(before: FileVersion, after: FileVersion, renames: dict[str, str]) -> list[str]:
    from epicgate.ecosystems.imports import stale_imports

    return [
        f"{stale.importer}:{stale.line} still imports '{stale.specifier}', "
        + (
            f"but {stale.target} is now {renames[stale.target]}."
            if stale.target in renames
            else f"which led to {stale.target} before the move."
        )
        for stale in stale_imports(before, after, renames)
    ]


def _mended_elsewhere(
    before: FileVersion, after: FileVersion, renames: dict[str, str], chosen: Collection[str]
) -> list[str]:
    """Returns a sentence for each import that is mended on disk, but in a file outside `chosen`."""
    from epicgate.ecosystems.imports import stale_imports

    omitted = [
        path
        for path in differing(before.content, after.content)
        if path not in chosen and path in before.content and path in after.content
    ]
    if not omitted:
        return []
    stored = set(omitted)

    def read(paths: list[str]) -> Iterator[bytes]:
        old = iter(list(before.read([path for path in paths if path in stored])))
        new = iter(after.read([path for path in paths if path not in stored]))
        return (next(old if path in stored else new) for path in paths)

    return [
        f"{stale.importer}:{stale.line} would still import '{stale.specifier}': "
        "the edit that mends it is not included."
        for stale in stale_imports(before, FileVersion(after.content, read), renames)
    ]


def _stored(repo: Repo, content: Content) -> FileVersion:
    from epicgate.history.store import Store

    def read(paths: list[str]) -> Iterator[bytes]:
        files = [path for path in paths if mode_of(content[path]) != SUBMODULE]
        blobs = Store(repo).read_many([blob_of(content[path]) for path in files])
        return (b"" if mode_of(content[path]) == SUBMODULE else next(blobs) for path in paths)

    return FileVersion(content, read)


def _read_live(repo: Repo, paths: list[str]) -> Iterator[bytes]:
    for path in paths:
        try:
            yield read_raw(repo.absolute(path))[1]
        except OSError:  # a submodule, or a file that a sibling has just removed
            yield b""
