"""This module checks that a rename lands whole: both names, all of a moved folder, and the imports of it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import partial
from typing import TYPE_CHECKING

from epicgate.errors import some
from epicgate.state.workspace import Workspace
from epicgate.tree.content import SUBMODULE, Content, blob_of, content_at, differing, mode_of, read_raw
from epicgate.tree.history import deletes_files
from epicgate.tree.repo import Repo

if TYPE_CHECKING:
    from epicgate.epic.moves.pairing import FileVersion


def half_applied(
    workspace: Workspace, paths: list[str], head: Content, present: Content, *, committing: bool = False
) -> list[str]:
    """Returns a sentence for each rename or folder move on disk that `paths` would leave half done.

    With `committing`, an import that was mended in a file outside `paths` counts as not mended.
    """
    if head.keys() <= present.keys():
        return []
    from epicgate.epic.moves.pairing import FileVersion, find_renames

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
    from epicgate.epic.moves.pairing import find_renames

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
    from epicgate.epic.moves.pairing import find_renames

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
    from epicgate.epic.moves.pairing import unfinished_moves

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
    from epicgate.epic.moves.pairing import FileVersion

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
    from epicgate.epic.moves.pairing import FileVersion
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
