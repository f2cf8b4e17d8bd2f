"""Logs the commits that arrive from elsewhere, so that they are nobody's work and nobody's loss."""

from typing import TYPE_CHECKING

from epicgate.history import snapshots
from epicgate.history.log import Kind, Version
from epicgate.history.merge import merged_entry
from epicgate.history.store import Store
from epicgate.tree.content import SUBMODULE, Changes, Entry, content_at, file_entry, mode_of, overlay
from epicgate.tree.history import Commit, commits_between, made_here

if TYPE_CHECKING:
    from epicgate.history.authors import VersionRecorder


def record_pulls(recorder: "VersionRecorder") -> set[str]:
    """Logs each pulled file as it would be with all the work that it had: a stash before a pull is a loss.

    Returns the files of the commits that plain git has made here since this was last done.
    """
    log, head = recorder.log, recorder.head
    last = log.last(Kind.PULL, ended=True)
    since = last.data["head"] if last else recorder.board.origin.base
    if head is None or head == since:
        return set()
    repo, newest = recorder.repo, log.newest()
    known = since is None or repo.resolve(f"{since}^{{commit}}")
    commits = [commit for commit in commits_between(repo, since, head) if not commit.cards] if known else []
    ours = made_here(repo) if commits else set()
    # An older branch's commits were made here too, but not in this epic.
    ours -= {commit.id for commit in commits if commit.at < int(recorder.board.epic.started_at)}
    pulled = _pulled(recorder, _spans([commit for commit in commits if commit.id not in ours]), newest)
    pulled |= snapshots.keep(recorder.repo, overlay({}, pulled)) if pulled else {}
    with recorder.board.db.transaction():
        if log.last(Kind.PULL, ended=True) == last:
            operation, now = log.begin(Kind.PULL, ended=True, head=head), log.newest()
            for path, entry in pulled.items():
                if now.get(path) == newest.get(path):
                    log.save(path, Version(entry, operation=operation.id))
    return {path for commit in commits if commit.id in ours for path in commit.files}


def _pulled(recorder: "VersionRecorder", spans: dict[str, tuple[str, str]], newest: Changes) -> Changes:
    repo, pulled = recorder.repo, {}
    contents = {at: content_at(repo, repo.resolve(at)) for span in set(spans.values()) for at in span}
    stamps = recorder.stamps(spans)
    for path, span in spans.items():
        before = newest[path] if path in newest else recorder.start.get(path)
        now = file_entry(repo.absolute(path), recorder.store.objects.algorithm) if path in stamps else None
        old, new = (contents[at].get(path) for at in span)
        if now == before or any(entry and mode_of(entry) == SUBMODULE for entry in (old, new)):
            continue
        if (old, new) != (before, now):
            old, new = (checked_out(recorder.store, at, path, contents[at].get(path)) for at in span)
            if old != before:
                merges, united = merged_entry(repo, path, old, before, new, union=True)
                new = united if merges else before
        if new != before:
            pulled[path] = new
    return pulled


def _spans(commits: list[Commit]) -> dict[str, tuple[str, str]]:
    """Returns, for each file that the commits changed, the revisions before and after them."""
    spans: dict[str, tuple[str, str]] = {}
    for commit in commits:
        for path in commit.files:
            spans[path] = (spans[path][0] if path in spans else f"{commit.id}^", commit.id)
    return spans


def checked_out(store: Store, revision: str, path: str, entry: Entry | None) -> Entry | None:
    """Saves a committed file with the line endings and filters of a checkout, and returns that entry."""
    if entry is None:
        return None
    done = store.repo.attempt("cat-file", "--filters", f"{revision}:{path}")
    return entry if done.returncode else store.put(path, done.stdout, mode=mode_of(entry))
