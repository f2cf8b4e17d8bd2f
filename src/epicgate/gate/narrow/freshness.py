"""Gets one worker answers that are about its files as they are now, while siblings go on editing."""

from collections.abc import Callable

from epicgate.checks.jobs import Job, PreparedJob
from epicgate.checks.outcomes import Outcome, Source, Status, Verdict
from epicgate.checks.runner import Own, Runner
from epicgate.checks.slots import job_limit
from epicgate.errors import some
from epicgate.gate.change import Scope, find_change
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content, differing
from epicgate.tree.scan import Scan
from epicgate.tree.stamps import Stamps, unpack

_TRIES = 3  # at a failure that nothing explains, while the tree keeps moving


class Request:
    def __init__(
        self, runner: Runner, scope: Scope, changed: list[str], scan: Scan, head: Content, asked_at: int
    ) -> None:
        """`asked_at` is in nanoseconds, from just before `scan` was made."""
        self._runner = runner
        self._workspace = runner.workspace
        self._scope = scope
        self._changed = changed
        self._scan = scan
        self._head = head
        self._asked_at = asked_at
        self._stamps = self._stamps_in(scan, changed)
        self._mine = self._unwritten(changed)

    def answers(self, jobs: list[PreparedJob]) -> list[Outcome]:
        cached = [self._runner.cached(ready, self._scan) for ready in jobs]
        left = [ready for ready, outcome in zip(jobs, cached, strict=True) if outcome is None]
        results = iter(_side_by_side(self._workspace, self._answer, left))
        outcomes = [outcome or next(results) for outcome in cached]
        if not (left and (moved := self._moved())):
            return outcomes
        reason = f"changed while it ran: {some(moved)}"
        verdicts = (Status.PASSED, Status.PASSED_ALONE, Status.FAILED)
        return [
            each._replace(status=Status.STALE, reason=reason) if each.status in verdicts else each
            for each in outcomes
        ]

    def _answer(self, ready: PreparedJob) -> Outcome:
        job, scope, before = ready.job, self._scope, self._scan
        for _ in range(_TRIES):
            outcome = self._runner.obtain(ready, self._own(job), lambda seen: self._too_early(job, seen))
            if not (outcome.status == Status.FAILED and job.check.isolate and (scope.card or scope.paths)):
                break

            from epicgate.gate.narrow.blame import blame_failure

            outcome = blame_failure(self._runner, ready, outcome, scope.card, self._changed)
            if outcome.blame and outcome.blame.verdict != Verdict.UNKNOWN:
                break
            # A sibling may have mended the cause since. Only a run on the tree itself can show that.
            now = self._runner.scan()
            if outcome.source != Source.SHARED and not self._unwritten(
                differing(before.content, now.content)
            ):
                break
            before = now
        return outcome

    def _own(self, job: Job) -> Own:
        selecting = set(job.selected_by).difference(job.check.writes.select(job.selected_by))
        return {path: self._stamps.get(path) for path in self._mine | selecting}

    def _too_early(self, job: Job, seen: Stamps) -> bool:
        """Whether a run began before the worker's last edit, even one that took a file out of the change."""
        card, paths = self._scope.card, self._scope.paths
        within = tuple(f"{path}/" if path else "" for path in paths)
        older = [
            path
            for path in differing(seen, self._stamps)
            if (path not in seen or unpack(seen[path]).ctime_ns < self._asked_at)
            and (not (card or paths) or f"{path}/".startswith(within) or (card and card.globs.matches(path)))
        ]
        now = self._stamps_in(self._scan, older)
        suspects = self._unwritten(older) | set(older).intersection(job.selected_by)
        return any(seen.get(path) != now.get(path) for path in suspects)

    def _moved(self) -> list[str]:
        """Each run watched the changed files while it lasted. This covers the time after, and the rest."""
        scope, scan = self._scope, self._runner.scan(recent=True)
        now = self._stamps_in(scan, self._changed)
        moved = {path for path in self._changed if now.get(path) != self._stamps.get(path)}
        if scope.card:
            moved.update(scope.card.globs.select(differing(self._scan.stamps, scan.stamps)))
        if scope.paths:
            moved |= set(find_change(self._workspace, scope, scan, self._head)).difference(self._changed)
        return sorted(self._unwritten([*moved]))

    def _stamps_in(self, scan: Scan, paths: list[str]) -> Stamps:
        """The scan's, and those of the ignored files among `paths`."""
        ignored = self._workspace.scanner.stamps(path for path in paths if path not in scan.stamps)
        return ignored | scan.stamps if ignored else scan.stamps

    def _unwritten(self, paths: list[str]) -> set[str]:
        """What checks write is not the worker's doing, even where it lies among the worker's files."""
        return set(paths).difference(self._workspace.config.written.select(paths))


def _side_by_side(
    workspace: Workspace, obtain: Callable[[PreparedJob], Outcome], jobs: list[PreparedJob]
) -> list[Outcome]:
    if len(jobs) < 2:
        return list(map(obtain, jobs))

    from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

    # More threads than slots, since a thread may only be waiting for a sibling's run.
    with ThreadPoolExecutor(job_limit() + 8) as pool:
        futures = [pool.submit(obtain, ready) for ready in jobs]
        try:
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            workspace.stopping.set()
            pool.shutdown(cancel_futures=True)
            raise
    return [future.result() for future in futures]
