"""Decides whether a result is about the bytes that it was asked about. Only this module calls one stale.

Whoever asks for a result names its subject. A worker's subject is its own files, and siblings may edit the
rest meanwhile. The boundary's is the whole tree. A private view's never moves.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from epicgate.checks.inputs import Inputs, inputs_of_job
from epicgate.checks.jobs import Job, PreparedJob
from epicgate.checks.outcomes import Outcome, Status
from epicgate.checks.receipts import Manifest
from epicgate.checks.views.protocol import View
from epicgate.config.globs import Globs
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content, differing
from epicgate.tree.scan import Scan
from epicgate.tree.stamps import Stamp, Stamps, unpack
from epicgate.wording import some

_CONCLUSIVE = (Status.PASSED, Status.PASSED_ALONE, Status.FAILED)


class Subject:
    """The bytes that a result has to be about. This base class is for content that cannot move."""

    def __init__(self) -> None:
        self.touched: set[str] = set()  # checks were seen to set these files' times, and left their bytes

    def files(self, job: Job) -> Mapping[str, Stamp | None]:
        """Returns the files that a run must see just as the asker saw them. None stands for deleted."""
        return {}

    def can_share(self, job: Job, seen: Manifest) -> bool:
        """Says whether someone else's run answers this request too."""
        return not self._unseen(job, seen)

    def too_late(self, prepared: PreparedJob, stamps: Stamps) -> Outcome | None:
        """Returns a stale outcome if the files have moved before the run could start."""
        moved = _unlike(self.files(prepared.job), stamps)
        return (
            prepared.unrun(Status.STALE, f"changed before it could start: {some(moved)}") if moved else None
        )

    def judge(self, job: Job, outcome: Outcome, seen: Manifest) -> Outcome:
        """Returns the outcome of our own run, made stale if the run did not see the subject throughout."""
        return _stale_if(self._unseen(job, seen), outcome)

    def _unseen(self, job: Job, seen: Manifest) -> list[str]:
        files = self.files(job)
        return sorted({*_unlike(files, seen.stamps), *(files.keys() & seen.moved)})


class WorkerFiles(Subject):
    """One worker's change, as it was when the worker asked."""

    def __init__(
        self,
        workspace: Workspace,
        scan: Scan,
        asked_at: int,
        changed: list[str],
        owns: Globs | None,
        paths: tuple[str, ...],
    ) -> None:
        """`asked_at` is in nanoseconds, from just before `scan`. With no `owns` or `paths`, it owns all."""
        super().__init__()
        self._workspace = workspace
        self.scan = scan
        self._asked_at = asked_at
        self.changed = changed
        self._owns = owns
        self._folders = tuple(f"{path}/" if path else "" for path in paths)
        self._stamps = self._stamps_in(scan, changed)
        self._edited = self._not_written(changed)

    def files(self, job: Job) -> Mapping[str, Stamp | None]:
        selecting = set(job.selected_by).difference(job.check.writes.select(job.selected_by))
        paths = self._concerning(job, self._edited) | selecting
        return {path: self._stamps.get(path) for path in paths if path not in self.touched}

    def can_share(self, job: Job, seen: Manifest) -> bool:
        return super().can_share(job, seen) and not self._began_before_last_edit(job, seen.stamps)

    def confirm(self, job: Job, outcome: Outcome, now: Scan) -> Outcome:
        """Marks the outcome stale if the worker's files have changed since it asked, also between runs."""
        return _stale_if(sorted(self._concerning(job, self.moved(now))), outcome)

    def moved(self, now: Scan) -> set[str]:
        """Returns the worker's files that have been edited since it asked."""
        stamps = self._stamps_in(now, self.changed)
        moved = {path for path in self.changed if stamps.get(path) != self._stamps.get(path)}
        moved.update(filter(self._is_named, differing(self.scan.stamps, now.stamps)))
        moved -= {path for path in self.touched if now.content.get(path) == self.scan.content.get(path)}
        return self._not_written([*moved])

    def anyone_edited(self, now: Scan) -> bool:
        """Says whether the tree has been edited since the worker asked, by the worker or by a sibling."""
        return bool(self._not_written(differing(self.scan.content, now.content)))

    def _began_before_last_edit(self, job: Job, seen: Stamps) -> bool:
        """Says whether a run saw an older version of the worker's files, such as an edit since undone."""
        owns_all = self._owns is None and not self._folders
        older = [
            path
            for path in differing(seen, self._stamps)
            if (path not in seen or unpack(seen[path]).ctime_ns < self._asked_at)
            and (owns_all or self._is_named(path))
        ]
        now = self._stamps_in(self.scan, older)
        suspects = self._not_written(older) | set(older).intersection(job.selected_by)
        return any(seen.get(path) != now.get(path) for path in suspects)

    def _concerning(self, job: Job, paths: set[str]) -> set[str]:
        """Leaves out the shared files that do not select the job, since siblings edit those too."""
        return paths.difference(self._workspace.config.shared_apart_from(job.name, paths))

    def _is_named(self, path: str) -> bool:
        return f"{path}/".startswith(self._folders) or bool(self._owns and self._owns.matches(path))

    def _stamps_in(self, scan: Scan, paths: list[str]) -> Stamps:
        """Returns the scan's stamps, with those of the ignored files among `paths`."""
        ignored = self._workspace.scanner.stamps(path for path in paths if path not in scan.stamps)
        return ignored | scan.stamps if ignored else scan.stamps

    def _not_written(self, paths: list[str]) -> set[str]:
        """Returns the paths that no check declares in its `writes`."""
        return set(paths).difference(self._workspace.config.written.select(paths))


class StepWrite(NamedTuple):
    """The step whose declared write last changed a file."""

    check: str
    at: int  # the count of steps begun


class WholeTree(Subject):
    """Every file, from the boundary's first step to its last. Only a step's declared writes may move."""

    def __init__(self, workspace: Workspace, view: View, scan: Scan, cover: Callable[[Scan], Inputs]) -> None:
        """`cover` widens a scan to all that a seal covers."""
        super().__init__()
        self.scan = scan  # the tree as of the last look
        self.covered = cover(scan)
        self.moved: list[str] = []  # outside any declared write
        self.writes: dict[str, StepWrite] = {}
        self.only_touched: set[str] = set()  # by any step so far
        self._workspace = workspace
        self._view = view
        self._cover = cover
        self._steps = 0
        self._inputs: Content = {}  # of the step under way
        self._passed_at: dict[str, int] = {}
        self._passed_on: dict[str, tuple[PreparedJob, Content]] = {}

    def can_share(self, job: Job, seen: Manifest) -> bool:
        return False

    def judge(self, job: Job, outcome: Outcome, seen: Manifest) -> Outcome:
        moved = self.look(job) or [path for path in seen.moved if path in seen.inputs]
        if not moved or outcome.status != Status.PASSED:
            return outcome
        reason = f"{some(dict.fromkeys(moved))} changed while it ran; if it wrote that, add it to `writes`"
        return outcome._replace(status=Status.STALE, reason=reason)

    def look(self, job: Job | None = None) -> list[str]:
        """Returns what has moved since the last look, outside the declared writes of `job`."""
        before, self.scan = self.covered, self._view.scan()
        self.covered = self._cover(self.scan)
        touched = {
            path for path in self.touched if before.content.get(path) == self.covered.content.get(path)
        }
        self.touched.clear()
        self.only_touched |= touched
        moved = [path for path in differing(before.stamps, self.covered.stamps) if path not in touched]
        declared = set(job.check.writes.select(moved)) if job else set()
        if job:
            written = (p for p in declared if before.content.get(p) != self.covered.content.get(p))
            self.writes |= dict.fromkeys(written, StepWrite(job.name, self._steps))
        moved = [path for path in moved if path not in declared]
        self.moved = sorted({*self.moved, *moved})
        return moved

    def step_begins(self, prepared: PreparedJob) -> None:
        self._steps += 1
        self._inputs = inputs_of_job(self._workspace, prepared.job, self.scan).content
        self._passed_on.pop(prepared.call, None)

    def step_passed(self, prepared: PreparedJob) -> None:
        self._passed_at[prepared.call] = self._steps
        if prepared.job.inputs is not None:
            self._passed_on[prepared.call] = (prepared, self._inputs)

    def has_seen_writes(self, prepared: PreparedJob) -> bool:
        """Says whether a step has passed since the last write to the files that select it."""
        last = self._passed_at.get(prepared.call, 0)
        return all(self.writes[path].at <= last for path in self.writes.keys() & prepared.job.selected_by)

    def outdated(self) -> list[PreparedJob]:
        """Returns the steps that passed on explicit inputs which a later step has rewritten."""
        return [
            prepared
            for prepared, inputs in self._passed_on.values()
            if inputs_of_job(self._workspace, prepared.job, self.scan).content != inputs
        ]

    def never_settled(self, prepared: PreparedJob, why: str = "") -> Outcome:
        """Returns the outcome of a step that is outdated again each time that it has run."""
        reason = "later steps keep writing its inputs; narrow its `inputs`, or reorder the steps"
        return prepared.unrun(
            Status.STALE, f"{why}; stop what writes it, or order the steps with `needs`" if why else reason
        )


def rewritten_sources(workspace: Workspace, job: Job, before: Inputs, after: Inputs) -> list[str]:
    """Returns the written paths that also select this check, whose write cannot be told from an edit."""
    config = workspace.config
    selecting = [change.paths for change in config.changes.values() if job.name in change.run]
    return [
        path
        for path in differing(before.rewritable, after.rewritable)
        if not config.protected.matches(path)
        and (path in job.selected_by or any(globs.matches(path) for globs in selecting))
    ]


def moved_under_tool(before: Inputs, after: Inputs, scan: Scan) -> list[str]:
    """Returns the inputs that moved under an exclusive tool, which may touch ignored data as it reads."""
    touched = [path for path in differing(before.stamps, after.stamps) if path in scan.content]
    return differing(before.content, after.content) or touched


def _stale_if(moved: list[str], outcome: Outcome) -> Outcome:
    if moved and outcome.status in _CONCLUSIVE:
        return outcome._replace(status=Status.STALE, reason=f"changed while it ran: {some(moved)}")
    return outcome


def _unlike(files: Mapping[str, Stamp | None], stamps: Mapping[str, Stamp]) -> list[str]:
    return [path for path, stamp in files.items() if stamps.get(path) != stamp]
