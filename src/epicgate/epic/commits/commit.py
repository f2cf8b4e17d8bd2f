"""This module commits exactly some paths, in a tree where others are editing, staging and committing."""

import os
from contextlib import nullcontext
from typing import NamedTuple

from epicgate.config.globs import Globs
from epicgate.epic.commits.hook_copy import HookCopy
from epicgate.epic.commits.index_turn import IndexTurn
from epicgate.epic.commits.plan import (
    CommitPlan,
    CommitRequest,
    check_preconditions,
    nothing_to_commit,
    plan_commit,
)
from epicgate.epic.commits.recovery import record_commit
from epicgate.epic.commits.repair import rebuild_if_damaged
from epicgate.epic.commits.staged import save_staged
from epicgate.epic.losses import work_warnings
from epicgate.epic.ownership import holders
from epicgate.epic.work import save_work
from epicgate.errors import Failed, GateError, Invalid, Refused, Unavailable
from epicgate.history import snapshots
from epicgate.history.log import Kind
from epicgate.history.operations import operation
from epicgate.history.store import Store
from epicgate.state.events import GIT_CONCURRENCY
from epicgate.state.workspace import Workspace
from epicgate.tree.changes import changed_from
from epicgate.tree.content import SUBMODULE, Content, content_at, differing, mode_of, only, overlay
from epicgate.tree.hooks import has_commit_hooks, hides_unstaged_edits, hooks_folder
from epicgate.tree.listing import submodule_paths
from epicgate.tree.private_index import CommitAttempt, CommitLocation, Draft, take_back, with_trailer
from epicgate.wording import some

_ATTEMPTS = 3
_SNAPSHOTS_WITHOUT_EPIC = 100


class CommitResult(NamedTuple):
    """Describes a commit that was made."""

    commit: str
    files: list[str]
    card: str | None
    dirty: list[str]  # committed files whose working copies already differ
    hook_output: str
    warnings: list[str]


def commit_paths(workspace: Workspace, request: CommitRequest) -> CommitResult:
    """Waits for its turn at the index and commits the requested paths, retrying if HEAD moves."""
    check_preconditions(
        workspace, request
    )  # now, so that a refusal need not queue; and again once it is our turn
    turn = IndexTurn(workspace, request.wait, request.card)
    with turn.taken():
        rebuild_if_damaged(workspace, turn)
        for note in turn.notes:  # at once, since the commit may yet be refused
            workspace.progress.note(note)
        for _ in range(_ATTEMPTS):
            if committed := _CommitMaker(workspace, request, turn).make():
                return committed
    raise Refused(
        f"Another program moved HEAD under this commit {_ATTEMPTS} times.",
        "Run it again, and have every worker commit through epicgate.",
        card=request.card,
        tag=GIT_CONCURRENCY,
    )


class _CommitMaker:
    """Makes one attempt at a commit, on one parent."""

    def __init__(self, workspace: Workspace, request: CommitRequest, turn: IndexTurn) -> None:
        self.workspace = workspace
        self.repo = workspace.repo
        self.request = request
        self.turn = turn
        self.plan = plan_commit(workspace, request)
        self.saved = _save(workspace, self.plan)
        self.plan.notes.extend(save_staged(workspace, self.plan.scan, self.plan.head, self.plan.paths))

    def make(self) -> CommitResult | None:
        """Commits, or returns None if HEAD moved meanwhile.

        That can happen because a plain git commit lets go of index.lock while its hooks run.
        """
        hooks = hooks_folder(self.repo)
        hiding = hides_unstaged_edits(self.repo, hooks, self.plan.present)
        # A hook that formats a file and stages it again would take in the other cards' hunks.
        hooked = has_commit_hooks(self.repo, hooks)
        hiding = hiding or bool(self.plan.in_part and hooked)
        shared = self.plan.board.shared.select(self.plan.paths) if self.plan.board else []
        fixable = set(self.plan.paths).difference(shared) if hooked else set()
        copy = HookCopy(self.workspace, hooks) if hiding else None
        draft = Draft.begin(self.repo)
        landed: list[str] = []
        try:
            staged = self._stage(draft, copy)
            with (
                operation(self.workspace, Kind.CHECK, paths=fixable.__contains__)
                if fixable
                else nullcontext()
            ):
                attempt = self._run(draft, copy)
            tip = self.repo.head()
            if attempt.exit_code and tip == self.plan.parent:
                raise self._failure(attempt)
            commit = self._ours(attempt, tip)
            if commit is None:
                return None
            content = content_at(self.repo, commit)
            files, dirty = differing(self.plan.head, content), self._dirty(staged, content)
            self._verify(commit, staged, files, dirty)
            # A post-commit hook may have made a commit of its own.
            landed = files if tip == commit else differing(self.plan.head, content_at(self.repo, tip))
            subject = self.request.message.strip().splitlines()[0]
            try:
                record_commit(self.workspace, commit, subject, self.request.card, files, self.plan.split)
                for warning in self.plan.mixed:
                    self.workspace.events.record(
                        "commit.whole", f"Commit {commit[:10]}: {warning}", self.request.card
                    )
            except Unavailable as error:  # the commit stands, so the answer must say so
                self.workspace.progress.note(f"The commit is not in the log. {error.message}")
            self._note_unowned(files)
            self._note_embedded(only(content, files))
            dirty = [path for path in dirty if path not in self.plan.in_part]
            return CommitResult(
                commit, files, self.request.card, dirty, attempt.output, [*self.plan.mixed, *self.plan.notes]
            )
        finally:
            if copy:
                copy.release()
            self._close(draft, landed)

    def _close(self, draft: Draft, landed: list[str]) -> None:
        self.turn.lock_index()
        try:
            draft.close(tuple(landed))
        except (Unavailable, OSError) as error:
            raise Unavailable(
                f"HEAD is now {str(self.repo.head())[:10]}, but the index could not follow: {error}\n"
                "index.lock stays, since a plain git commit would undo that commit.",
                f"Mend that, then: {self.workspace.line('repair')}",
            ) from error

    def _stage(self, draft: Draft, copy: HookCopy | None) -> list[str]:
        plan = self.plan
        seed = copy.index if copy else None
        staged = draft.stage(
            plan.parent, plan.head, plan.present, plan.paths, seed, plan.in_part, Store(self.repo).read
        )
        if displaced := sorted(set(staged).difference(plan.paths)):
            raise Invalid(
                f"A file and a folder changed places, so this commit would also delete {some(displaced)}.",
                "Name that too.",
            )
        if not staged:
            raise nothing_to_commit(self.workspace, self.request)
        return staged

    def _run(self, draft: Draft, copy: HookCopy | None) -> CommitAttempt:
        plan, message = self.plan, os.fsencode(self.request.message) + b"\n"
        if plan.card:
            message = with_trailer(self.repo, message, f"Epic-Card: {plan.card.id}")
        if copy is None:
            return draft.commit(message, CommitLocation(self.repo.root))
        ours = {path: self.saved.content.get(path) for path in plan.paths} | plan.in_part
        untracked = [path for path in plan.present if path not in plan.head and path not in ours]
        site = copy.prepare(overlay(plan.head, ours), self._not_others(untracked))
        attempt = draft.commit(message, site)
        # Beyond our own files, a hook may keep a lockfile or a table of contents up to date.
        if moved := copy.bring_back(draft, [*plan.paths, *self._not_others(copy.touched())]):
            self.workspace.progress.note(f"A hook's fix was not applied to {some(moved)}: edited meanwhile.")
        return attempt

    def _not_others(self, paths: list[str]) -> list[str]:
        """Returns the paths that no other card holds."""
        theirs = holders(self.plan.board, paths, besides=self.request.card) if self.plan.board else {}
        return [path for path in paths if path not in theirs]

    def _ours(self, attempt: CommitAttempt, tip: str | None) -> str | None:
        """Returns the new commit if it sits on the parent that it was built from, else None.

        A commit that landed on another parent is taken back.
        """
        if attempt.exit_code or tip is None:
            return None
        if self.repo.resolve(f"{tip}^") == self.plan.parent:  # also if a post-commit hook amended it
            return tip
        commit = attempt.commit or tip
        parent = self.repo.resolve(f"{commit}^")
        if parent == self.plan.parent:
            return commit
        if not take_back(self.repo, commit, parent):
            raise self._incident(
                f"Commit {commit[:10]} may undo {str(parent)[:10]}, made at the same moment."
            )
        return None

    def _dirty(self, paths: list[str], committed: Content) -> list[str]:
        """Returns the paths whose working copies differ from what was committed."""
        scanner = self.workspace.scanner
        ours = only(self.plan.present, paths)
        submodules = {path: entry for path, entry in ours.items() if mode_of(entry) == SUBMODULE}
        # Not a deleted path: a file that is no longer tracked may stay on disk.
        now = scanner.entries(scanner.stamps(ours)) | submodules
        return changed_from(scanner, now, only(committed, paths))

    def _verify(self, commit: str, staged: list[str], files: list[str], dirty: list[str]) -> None:
        """Takes the commit back and raises Failed if a hook changed which files it holds."""
        added = sorted(set(files).difference(self.plan.paths))
        # A file that a formatter put back as it was in HEAD is rightly absent.
        dropped = sorted(set(staged).intersection(dirty).difference(files))
        if files and not added and not dropped:
            return
        if added:
            problem = f"A hook added {some(added)} to the commit"
            way_on = "If those are yours, name them too. If not, make the hook stage only what it is given."
        elif dropped:
            problem = f"A hook took {some(dropped)} out of the commit"
            way_on = "Leave those out, or mend the hook."
        else:
            problem, way_on = "A hook undid every change in the commit", "There is nothing left to commit."
        snapshots.pin(self.repo, commit, _snapshot_folder(self.plan) + "-taken-back")
        if not take_back(self.repo, commit, self.plan.parent):
            raise self._incident(f"{problem} {commit[:10]}, and HEAD has moved on, so it stays.")
        message = f"{problem}, so it was taken back. It is kept as {commit[:10]}."
        self.workspace.events.record("commit.taken-back", message, self.request.card, GIT_CONCURRENCY)
        raise Failed(message, way_on, fields={"commit": None, "files": [], "added": added})

    def _failure(self, attempt: CommitAttempt) -> GateError:
        said = "".join(f"\n  {line}" for line in attempt.output.splitlines()[-60:])
        if attempt.exit_code != 1:  # git's own trouble: no identity, no signing key, a locked ref
            return Unavailable(f"git could not commit.{said}", "Mend what git reports, and run this again.")
        self.workspace.events.record("commit.failed", "A commit hook failed.", self.request.card)
        return Failed(
            f"A commit hook failed, so nothing was committed.{said}",
            "Mend what it reports, or review what it fixed, and run this again. "
            f"Your files as they were are in snapshot {self.saved.commit[:10]}.",
            fields={"commit": None, "files": []},
        )

    def _incident(self, message: str) -> Failed:
        self.workspace.events.record("incident", message, self.request.card, GIT_CONCURRENCY)
        return Failed(message, "Tell the coordinator, who can look at it with: git log --stat")

    def _note_embedded(self, committed: Content) -> None:
        """Warns, as `git add` does, of a nested repository that no clone will be able to fetch."""
        new = [p for p, entry in committed.items() if mode_of(entry) == SUBMODULE and p not in self.plan.head]
        if embedded := set(new).difference(submodule_paths(self.repo) if new else ()):
            self.workspace.progress.note(
                f"{some(sorted(embedded))} is a repository of its own, so only a link was committed. "
                "Add it with `git submodule add`, or take it out with `git rm --cached`."
            )

    def _note_unowned(self, files: list[str]) -> None:
        card = self.plan.card
        checked = card.globs + Globs(card.shared) if card else Globs()
        if card and not card.agent and (unowned := [path for path in files if not checked.matches(path)]):
            check = self.workspace.line("narrow", *self.workspace.path_flags(unowned[:20]))
            self.workspace.progress.note(
                f"Card {card.id} does not own {some(unowned)}, so card.done will not check that. Run: {check}"
            )


def _save(workspace: Workspace, plan: CommitPlan) -> snapshots.Snapshot:
    """Snapshots the files to be committed, before any hook can rewrite them."""
    if plan.board and plan.card:
        save_work(workspace, plan.board, plan.card, plan.present, "commit")
        for warning in work_warnings(workspace, plan.board, plan.card, plan.present):
            workspace.progress.note(warning)
    repo, folder = workspace.repo, _snapshot_folder(plan)
    if not plan.board and (old := snapshots.refs_in(repo, folder)[: 1 - _SNAPSHOTS_WITHOUT_EPIC]):
        snapshots.release(repo, old)
    return snapshots.take(repo, only(plan.present, plan.paths), folder, "Before a commit's hooks")


def _snapshot_folder(plan: CommitPlan) -> str:
    return plan.board.epic.refs("commits") if plan.board else "commits"
