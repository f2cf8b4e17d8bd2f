"""Finds the steps that must run again, because a file that they read changed after they passed."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from typing import NamedTuple

from epicgate.checks.freshness import WholeTree
from epicgate.checks.jobs import PreparedJob
from epicgate.checks.reads.places import Footprints
from epicgate.checks.reads.reading import Reading, listing_digest
from epicgate.ecosystems.relocation import BYPRODUCT, REPORT
from epicgate.errors import Refused
from epicgate.state.workspace import Workspace
from epicgate.system.reads.trace import names_in
from epicgate.tree.content import differing
from epicgate.wording import some

_MOST_REBUILDING = 6  # each such step costs one more pass over all of them

Route = tuple[str, ...]  # the steps through whose output a change may have passed, in order


class Rerun(NamedTuple):
    step: PreparedJob
    why: str


class Reruns:
    """An observed step runs again until what it read stops changing.

    Any other may have read anything, and time-stamped output never stops changing. So it runs again once for
    each writer, and once for each new route by which a change may have reached it.
    """

    def __init__(self, workspace: Workspace, tree: WholeTree) -> None:
        self._root = workspace.repo.root
        self._tree = tree
        self._declared = workspace.config.written
        self._footprints = Footprints(workspace)
        self._footprint: dict[str, object] | None = None  # since the last step that ran
        # Each of these is by the step's call.
        self._passed: dict[str, tuple[PreparedJob, Reading]] = {}
        self._written_since: dict[str, list[str]] = {}  # for the unobserved steps
        self._wrote_nothing: set[str] = set()
        self._writers: dict[str, set[str]] = defaultdict(set)  # the steps whose writes it has run again for
        self._ran_again_for: dict[str, set[str]] = defaultdict(set)
        self._ran: set[str] = set()
        self._rebuilding: dict[str, str] = {}  # the label of each step that built anew when it ran again
        self._routes: set[Route] = set()

    @contextmanager
    def around(self, step: PreparedJob) -> Iterator[None]:
        """Records what the step writes, since an earlier unobserved step may have read those files."""
        self._passed.pop(step.call, None)
        self._written_since.pop(step.call, None)
        readers = [call for call, (_, seen) in self._passed.items() if seen.gap]
        before = (self._footprint or self._footprints.take(self._tree.scan)) if readers else None
        yield
        self._footprint = self._footprints.take(self._tree.scan) if readers else None
        written = differing(before or {}, self._footprint or {})
        built, again = [path for path in written if not REPORT.fullmatch(path)], step.call in self._ran
        if not (built if again else written) and (readers or not step.job.check.writes):
            self._wrote_nothing.add(step.call)
        routes = self._new_routes(step) if built else set()
        for call in readers if written else ():
            if step.call not in self._writers[call] or any(call not in route for route in routes):
                self._written_since.setdefault(call, built or written)
                self._writers[call].add(step.call)
        self._ran.add(step.call)

    def _new_routes(self, step: PreparedJob) -> set[Route]:
        """Adds the routes that end in a step which has just built something, and returns the new ones."""
        routes: set[Route] = {(step.call,)}
        if step.call in self._ran:
            self._rebuilding[step.call] = step.job.label
            if len(self._rebuilding) > _MOST_REBUILDING:
                raise Refused(
                    f"Steps {some(self._rebuilding.values(), 10)} build other bytes at each run, and their "
                    "reads cannot be watched here, so one may have passed on another's old output.",
                    'Join them into one step in epic.toml, in the right order: run = "first && second"',
                )
            routes.update((*route, step.call) for route in self._routes if step.call not in route)
        routes -= self._routes
        self._routes |= routes
        return routes

    def passed(self, step: PreparedJob, reading: Reading) -> None:
        self._passed[step.call] = (step, reading)

    def due(self) -> list[Rerun]:
        """Returns the steps to run again."""
        due = {step.call: Rerun(step, "a later step wrote its inputs") for step in self._tree.outdated()}
        for call, (step, reading) in self._passed.items() if not self._tree.moved else ():
            if changed := self._changed(call, reading):
                self._ran_again_for[call].update(changed)
                due.setdefault(call, Rerun(step, f"{some(changed, 3)} changed after it was read"))
            elif written := self._written_since.get(call):
                due.setdefault(call, Rerun(step, f"a later step wrote {some(written, 3)}, which it may read"))
        # Unobserved steps that only read wait for those that write, and so run again only once.
        readers = [
            each for call, each in due.items() if call in self._wrote_nothing and call in self._written_since
        ]
        return [each for each in due.values() if each not in readers] or readers

    def unsettled(self) -> list[Rerun]:
        """Returns the steps whose files changed again after their last allowed run."""
        found = {step.call: Rerun(step, "") for step in self._tree.outdated()}
        for call, (step, reading) in self._passed.items() if not self._tree.moved else ():
            changed = [*self._changed(call, reading), *self._written_since.get(call, ())]
            if files := [path for path in changed if not (os.path.isabs(path) or path.endswith("/"))]:
                found.setdefault(
                    call, Rerun(step, f"{some(files, 3)} changed again each time that it had run")
                )
        return list(found.values())

    def _changed(self, call: str, reading: Reading) -> list[str]:
        changed = reading.changes(self._root, self._tree.scan)
        # If a step ran again for a file and still did not open it, only its content counts, not its times.
        if unread := self._ran_again_for[call].intersection(changed):
            unread.difference_update(reading.changes(self._root, self._tree.scan, times=False))
        ignored = unread | reading.outputs | (self._tree.only_touched - self._tree.writes.keys())
        changed = [path for path in changed if path not in ignored and not self._is_output(path, reading)]
        return [*dict.fromkeys([*reading.moved, *changed])]

    def _is_output(self, path: str, reading: Reading) -> bool:
        """Says whether the change is only that later steps left their output. In CI, too, it comes later."""
        if not path.endswith("/"):
            return path in reading.looked and bool(BYPRODUCT.fullmatch(os.path.basename(path)))
        folder = path.rstrip("/") or "/"
        if folder not in reading.listings or self._is_ignored_output(folder):  # it looked for output
            return False
        names = set(names_in(os.path.join(self._root, folder)))
        outputs = [name for name in names if self._is_ignored_output(os.path.normpath(f"{folder}/{name}"))]
        # Only a digest of the listing is kept, so try which of them are new.
        news = (new for size in range(1, 4) for new in combinations(outputs[:8], size))
        return any(listing_digest(names.difference(new)) == reading.listings[folder][1] for new in news)

    def _is_ignored_output(self, path: str) -> bool:
        made = self._declared.matches(f"{path}/file") or BYPRODUCT.fullmatch(os.path.basename(path))
        return bool(made) and not any(f"{each}/".startswith(f"{path}/") for each in self._tree.scan.content)
