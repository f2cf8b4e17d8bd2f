"""Brings the log up to date with a scan of the tree."""

import os
from collections.abc import Iterable

from epicgate.config.globs import Globs, escape
from epicgate.history.authors import VersionRecorder, predates
from epicgate.history.pulls import checked_out
from epicgate.history.store import Store
from epicgate.history.texts import LARGEST_TEXT
from epicgate.state.records import Card
from epicgate.state.turns import await_turn
from epicgate.state.workspace import Workspace
from epicgate.tree.changes import changed_from
from epicgate.tree.content import (
    LINK,
    SUBMODULE,
    Changes,
    Content,
    Entry,
    content_at,
    differing,
    only,
    overlay,
)
from epicgate.tree.repo import Repo
from epicgate.tree.scan import Scanner
from epicgate.tree.stamps import stamps_of, unpack

_MERGED = "AUTO_MERGE"  # git leaves here the tree that its last merge wrote, as for `git stash pop`


def look(
    workspace: Workspace, recorder: VersionRecorder, present: Content, taking: Card | None = None
) -> None:
    """Logs each changed file that is in the log, is shared, or is within reach of a card at work.

    The card `taking` is about to start, so what its files hold now is not its work.
    """
    scanner, newest = workspace.scanner, recorder.log.newest()
    special = {path: entry for path, entry in present.items() if entry.startswith((LINK, SUBMODULE))}
    reach = [recorder.board.shared]
    for card in (*recorder.working, *filter(None, [taking])):
        targets = _link_targets(recorder.repo, card, special)
        reach += [card.globs, targets]
        if targets and card is not taking:
            recorder.links.append((targets, card))
    changed = differing(overlay(recorder.start, newest), present)
    wanted = {*newest.keys() & changed, *(path for globs in reach for path in globs.select(changed))}
    modules = [path for path, entry in special.items() if entry.startswith(SUBMODULE)]
    roots = [f"{root}/".lstrip("/") for globs in reach for root in globs.roots()] if modules else []
    for module in modules if taking else set(modules).intersection(changed):
        if any(f"{module}/".startswith(root) or root.startswith(f"{module}/") for root in roots):
            wanted.update(_changed_inside(recorder, module, reach, newest))
    # The scan has no word on an ignored file, nor on one in a submodule.
    unscanned = wanted - present.keys()
    on_disk = scanner.entries(recorder.stamps(unscanned))
    wanted -= {path for path in unscanned & newest.keys() if on_disk.get(path) == newest[path]}
    popped = _has_merged_anew(workspace)
    if not wanted:
        return
    stamps = recorder.stamps(wanted)
    if popped:
        small = (path for path in stamps if unpack(stamps[path]).size <= LARGEST_TEXT)
        _log_pop(workspace, recorder, present, {path: newest[path] for path in small if path in newest})
    fileless = [path for path in wanted - stamps.keys() if path in present]
    fileless = [path for path in fileless if path in modules or path in scanner.scan().absent]

    def read(path: str) -> Entry | None:
        """Leaves a large file to its card's snapshots, so that a sibling's commands do not copy it."""
        large = path in present and path in stamps and unpack(stamps[path]).size > LARGEST_TEXT
        if large and recorder.holder(path):
            return scanner.entries(scanner.stamps([path])).get(path)
        return recorder.store.save(path)

    for path in wanted:
        await_turn(workspace.state, path)
    old = _newly_unignored(recorder, changed, wanted - newest.keys() - recorder.start.keys())
    recorder.record(sorted(wanted.difference(fileless)), read=read, old=old)
    if fileless:
        with workspace.db.transaction():
            recorder.add(only(present, fileless))


def _has_merged_anew(workspace: Workspace) -> bool:
    """Says whether git has merged something into the tree since the last look."""
    stamp = stamps_of(workspace.repo.git_dir, [_MERGED]).get(_MERGED, b"none")
    if (last := workspace.state.cached(_MERGED)) != stamp:
        workspace.state.cache(_MERGED, stamp)
    return stamp != b"none" and last not in (None, stamp)


def _log_pop(workspace: Workspace, recorder: VersionRecorder, present: Content, last: Changes) -> None:
    """Logs how a pop left the files that were wiped when `last` seen, if they have been edited since."""
    merged, head, popped = content_at(workspace.repo, workspace.repo.resolve(_MERGED)), recorder.committed, {}
    for path, entry in only(merged, last).items():
        was_wiped = last[path] in (head.get(path), recorder.start.get(path))
        if was_wiped and entry not in (head.get(path), present.get(path)):
            popped[path] = checked_out(recorder.store, _MERGED, path, entry)
    if popped:
        recorder.record_pulls()
        with workspace.db.transaction():
            now = recorder.log.newest()
            recorder.add({path: entry for path, entry in popped.items() if now[path] == last[path]})


def _link_targets(repo: Repo, card: Card, special: Content) -> Globs:
    """Returns the files and folders of the tree that the card's links point to."""
    links = card.globs.select(path for path, entry in special.items() if entry.startswith(LINK))
    targets = (repo.relative(os.path.realpath(repo.absolute(link)), "") for link in links)
    return Globs(escape(target) for target in targets if target)


def _changed_inside(
    recorder: VersionRecorder, module: str, reach: list[Globs], known: Iterable[str]
) -> list[str]:
    """Returns the changed files of a submodule, after logging how those that are new to the log began."""
    folder = recorder.repo.absolute(module)
    if not os.path.exists(git_dir := os.path.join(folder, ".git")):
        return []
    nested = Repo.at(os.path.realpath(folder), git_dir)
    began = recorder.start.get(module, "").partition(" ")[2]
    committed = content_at(nested, (began and nested.resolve(f"{began}^{{commit}}")) or nested.head())
    scanner = Scanner(nested, None, lambda _: None)
    scan = scanner.scan()
    inside = {f"{module}/{path}": path for path in changed_from(scanner, scan.content, committed)}
    paths = [path for globs in reach for path in globs.select(inside)]
    first = only(committed, (inside[path] for path in set(paths).difference(known)))
    files = Store(nested).read_files({path: entry for path, entry in first.items() if entry[:6] != SUBMODULE})
    entries = {path: recorder.store.put(f"{module}/{path}", data, mode=mode) for path, mode, data in files}
    began_so = {f"{module}/{path}": entry for path, entry in entries.items()}
    if began_so:
        with recorder.board.db.transaction():
            unlogged = began_so.keys() - recorder.log.versions(began_so)
            recorder.add(only(began_so, unlogged), old=unlogged)
    return paths


def _newly_unignored(recorder: VersionRecorder, changed: list[str], new: set[str]) -> set[str]:
    """Returns the files that are older than their card, and look new only because a .gitignore changed."""
    if not new or ".gitignore" not in map(os.path.basename, (*changed, *recorder.log.paths())):
        return set()
    claims = {card.id: recorder.claimed_at(card) for card in recorder.working}
    held = ((path, stamp, recorder.holder(path)) for path, stamp in recorder.stamps(new).items())
    return {path for path, stamp, card in held if card and predates(stamp, claims[card.id])}
