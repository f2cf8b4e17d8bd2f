"""Draws on a failed run to rule out changes, to order the rest, and to tell whether a view can be trusted.

What the run read can clear a change. What it printed never decides a verdict.
"""

import os
import re
from collections.abc import Collection, Iterable

from epicgate.checks import logs
from epicgate.checks.jobs import Job, PreparedJob
from epicgate.checks.outcomes import Outcome, Since, Status
from epicgate.checks.reads.places import FilesRead
from epicgate.checks.records import RecordStore
from epicgate.checks.runner import Runner
from epicgate.checks.views.ignored import IgnoredKind, folders_of
from epicgate.ecosystems.results import file_of
from epicgate.epic.work import card_digest, owned
from epicgate.errors import Unavailable
from epicgate.gate.blame.experiments import Experiments
from epicgate.gate.blame.faults import FaultStore
from epicgate.gate.blame.survey import Group, TreeSurvey
from epicgate.history.store import Store
from epicgate.state.workspace import Workspace
from epicgate.tree.content import EXECUTABLE, FILE, Content, blob_of, content_at
from epicgate.tree.scan import Scan
from epicgate.tree.stamps import unpack
from epicgate.wording import some

_SHARE_OF_SAME_LINES = 0.8
_PLACE = re.compile(
    r'(?<![\w@+./-])([\w@+./-]++)(?::|\(|", line )(\d{1,9})'
)  # a.py:3, a.ts(3, "a.py", line 3


class Suspects:
    """Rules out the changes that a failed run on the live tree cannot have depended on."""

    def __init__(
        self, runner: Runner, prepared: PreparedJob, failure: Outcome, survey: TreeSurvey, scan: Scan
    ) -> None:
        self._workspace = workspace = runner.workspace
        self._live = survey.live
        self._read, self._record, self._test = files_read_by(runner, prepared), None, ""
        needs = (
            Job(name, workspace.config.checks[name])
            for name in workspace.config.needed_by([prepared.job.name])
        )
        self._read_by_needs = [files_read_by(runner, runner.prepare(job)) for job in needs]
        if (calls := runner.calls.get(prepared.call)) and survey.mine:
            self._record = record = RecordStore(workspace, prepared.job.name).made_from(calls, scan)
            # One failure of its own is enough. A later one may only follow from what the first left behind.
            for test in new_failures(failure)[:1]:
                self._test = test if test in record.tests else file_of(test)
            # A test that ran none of the worker's change may have read a source as data.
            if not self._touched(survey.content([]), survey.mine.changes).get(self._test):
                self._record = None

    def may_explain(self, before: Content, paths: Collection[str]) -> bool:
        """Says whether the run may have gone otherwise with these files as `before` has them."""
        if paths and any(
            not read or may_have_read(read, paths, before, self._live) for read in self._read_by_needs
        ):
            return True
        if self._record:
            if self._touched(before, paths):
                return True
            paths = [path for path in paths if path not in self._record.sources]
        return may_have_read(self._read, paths, before, self._live) if paths and self._read else bool(paths)

    def may_have_read(self, paths: Collection[str]) -> bool:
        return any(read.any_of(paths, ()) if read else paths for read in (self._read, *self._read_by_needs))

    def _touched(self, before: Content, paths: Collection[str]) -> dict[str, bool]:
        from epicgate.ecosystems.choosing import touched_by

        record, store = self._record, Store(self._workspace.repo)
        if not (record and self._test in record.tests):
            return {}
        loaded = [path for path in paths if path in record.sources]
        earlier = {path: store.read(blob_of(before[path])) if path in before else b"" for path in loaded}
        return touched_by(record, [self._test], earlier) if earlier else {}


def files_read_by(runner: Runner, prepared: PreparedJob | Unavailable) -> FilesRead | None:
    """Returns all that the job read when it answered this command, or None if that is not known."""
    reading = runner.readings.get(prepared.call) if isinstance(prepared, PreparedJob) else None
    if not reading or reading.gap or reading.doubt or reading.moved:
        return None
    return FilesRead(runner.workspace.repo.root, reading)


def may_have_read(read: FilesRead, paths: Collection[str], one: Content, other: Content) -> bool:
    """Says whether a run could tell two trees apart that differ in these files."""
    entries = [tree.get(path, "") for path in paths for tree in (one, other)]
    if not all(entry.startswith((FILE, EXECUTABLE)) for entry in entries if entry):
        return True  # a link or a submodule stands for other paths
    came_or_went = {path for path in paths if (path in one) != (path in other)}
    if came_or_went:
        old, new = ({each for path in tree for each in folders_of(path)} for tree in (one, other))
        came_or_went |= (old ^ new) & {each for path in came_or_went for each in folders_of(path)}
    return read.any_of(paths, came_or_went)


def new_failures(failure: Outcome) -> list[str]:
    """Returns the tests that failed, less those that the epic began with."""
    return [each.id for each in failure.failures if each.since == Since.EPIC] if failure.tests else []


def likeliest_first(workspace: Workspace, survey: TreeSurvey, log: str | None) -> list[Group]:
    """Orders the changes by the failure's log, and by what is known of their cards."""
    lines = logs.lines_of(workspace, log)
    errors, output = _paths_in(logs.excerpt(workspace, log)), _paths_in(lines)
    quoted = _authors_of_places(survey, lines)
    faults = FaultStore(workspace).open()
    broken, named = {key for fault in faults for key in fault.members}, {fault.card for fault in faults}

    def innocence(group: Group) -> tuple[bool, ...]:
        card = group.card
        has_passed = bool(card and card.passed_digest == card_digest(workspace, card, survey.live))
        # A worker who has not asked about these bytes may be half-way through them.
        has_asked = bool(card and content_at(workspace.repo, card.latest) == owned(card, survey.live))
        return (
            group.key not in broken,
            not _mentioned(group.changes, errors),
            not (card and card.id in quoted),
            not _mentioned(group.changes, output),
            not (card and card.id in named),
            has_passed,
            has_asked,
        )

    return sorted(survey.groups, key=innocence)


def doubt_about_baseline(
    experiments: Experiments,
    survey: TreeSurvey,
    began: float | None,
    baseline_log: str | None,
    live_log: str | None,
) -> str | None:
    """Returns why the baseline may fail only because it ran in a private view, or None.

    Every other verdict compares a pass with a failure. This one has no pass, and a view that lacks a file
    or leads back to the live tree fails whatever it holds. `began` is when the epic started.
    """
    workspace = experiments.workspace
    changed = [path for group in survey.groups for path in group.changes]
    if began is None:
        began = min((unpack(s).ctime_ns / 1e9 for s in workspace.scanner.stamps(changed).values()), default=0)
    later = [path for path, (ctime, _) in experiments.ignored_files.items() if ctime / 1e9 > began]
    if changed and later:
        return (
            f"{some(later, 2)}, which git ignores, changed after the work began and may hold anyone's edit. "
            "If a check builds that, list it in that check's `writes`, and that check in this one's `needs`"
        )
    if not experiments.views.mounted and (
        doubt := _doubt_about_copy(experiments, survey, baseline_log, changed)
    ):
        return doubt
    if live_log and not _says_the_same(workspace, baseline_log, live_log):
        # Another error may hide the baseline's in the live tree, as a syntax error hides type errors.
        whole = experiments.run(survey.live, "everything")
        if whole.status == Status.FAILED and not _says_the_same(workspace, whole.log, live_log):
            return f"a view of the whole tree fails in another way than the live tree does; see {whole.log}"
    return None


def _doubt_about_copy(
    experiments: Experiments, survey: TreeSurvey, log: str | None, changed: list[str]
) -> str | None:
    workspace = experiments.workspace
    if lacking := [e.path for e in experiments.ignored if e.kind == IgnoredKind.OTHER and e.files is None]:
        return f"the copy lacks {some(lacking, 2)}, which is too large to copy"
    inside = f"{workspace.repo.root}/"
    words = _paths_in(logs.lines_of(workspace, log))
    leaks = [word for word in words if word.startswith(inside) and word.removeprefix(inside) in survey.live]
    if named := sorted(leaks) or _mentioned(changed, _paths_in(logs.excerpt(workspace, log))):
        return f"its errors name {some(named, 2)}, so the copy may lead back to the live tree; see {log}"
    return None


def _says_the_same(workspace: Workspace, view_log: str | None, live_log: str) -> bool:
    """Says whether the live tree's output has the view's first errors, apart from numbers and paths."""
    errors = set(filter(None, map(_gist, logs.excerpt(workspace, view_log))))
    said = set(map(_gist, [*logs.lines_of(workspace, live_log), *logs.excerpt(workspace, live_log)]))
    return len(errors & said) >= _SHARE_OF_SAME_LINES * len(errors)


def _gist(line: str) -> str:
    return " ".join(word for word in line.split() if not re.search(r"[\d/]", word) and re.search(r"\w", word))


def _authors_of_places(survey: TreeSurvey, output: list[str]) -> set[str]:
    """Returns the cards that wrote a line of a shared file to which the output points."""
    if not (split := survey.shared):
        return set()
    numbers: dict[str, set[int]] = {}
    for word, number in _PLACE.findall("\n".join(output)):
        numbers.setdefault(word.removeprefix("./"), set()).add(int(number))
    named = ((path, each) for word, each in numbers.items() for path in _mentioned(split.paths, {word}))
    return {card for path, each in named for card in split.authors(path, each)}


def _paths_in(lines: Iterable[str]) -> set[str]:
    """Returns each word of the output that could be a path."""
    return {word.removeprefix("./") for line in lines for word in re.findall(r"[\w@+./\[\]-]*\w", line)}


def _mentioned(files: Iterable[str], words: set[str]) -> list[str]:
    """Returns the files that the words name, from the root, from a folder inside it or from outside."""
    by_name: dict[str, list[str]] = {}
    for word in words:
        by_name.setdefault(os.path.basename(word), []).append(f"/{word}")
    return [
        path
        for path in files
        if any(
            f"/{path}".endswith(w) or w.endswith(f"/{path}") for w in by_name.get(os.path.basename(path), ())
        )
    ]
