"""Looks for a reason not to believe a view in which even the baseline fails.

Every other verdict rests on a pass and a failure that differ by one change, which shows that the views tell
contents apart. A view that lacks something, or that leads back to the live tree, fails whatever it holds.
"""

import re

from epicgate.checks.outcomes import Status
from epicgate.checks.views.ignored import IgnoredKind
from epicgate.errors import some
from epicgate.gate.blame.experiments import Experiments
from epicgate.gate.blame.survey import TreeSurvey
from epicgate.gate.blame.suspects import first_errors, mentioned, output_of, paths_in
from epicgate.state.workspace import Workspace
from epicgate.tree.stamps import unpack

_SHARE_OF_SAME_LINES = 0.8


def doubt_about_baseline(
    experiments: Experiments,
    survey: TreeSurvey,
    began: float | None,
    baseline_log: str | None,
    live_log: str | None,
) -> str | None:
    """Returns why the baseline's failure may be the view's doing, or None. `began` is the epic's time."""
    workspace = experiments.workspace
    changed = [path for group in survey.groups for path in group.changes]
    if began is None:
        began = min((unpack(s).ctime_ns / 1e9 for s in workspace.scanner.stamps(changed).values()), default=0)
    later = [path for path, (ctime, _) in experiments.ambient.items() if ctime / 1e9 > began]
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
    words = paths_in(output_of(workspace, log))
    leaks = [word for word in words if word.startswith(inside) and word.removeprefix(inside) in survey.live]
    if named := sorted(leaks) or mentioned(changed, paths_in(first_errors(workspace, log))):
        return f"its errors name {some(named, 2)}, so the copy may lead back to the live tree; see {log}"
    return None


def _says_the_same(workspace: Workspace, view_log: str | None, live_log: str) -> bool:
    """Says whether the live tree's output has the view's first errors, apart from numbers and paths."""
    errors = set(filter(None, map(_gist, first_errors(workspace, view_log))))
    said = set(map(_gist, [*output_of(workspace, live_log), *first_errors(workspace, live_log)]))
    return len(errors & said) >= _SHARE_OF_SAME_LINES * len(errors)


def _gist(line: str) -> str:
    return " ".join(word for word in line.split() if not re.search(r"[\d/]", word) and re.search(r"\w", word))
