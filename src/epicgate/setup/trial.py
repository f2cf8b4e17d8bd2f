"""Runs every check once for `doctor --run`, and says what epic.toml should learn from that."""

import json
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import tomlkit

from epicgate.checks import logs
from epicgate.checks.freshness import Subject
from epicgate.checks.jobs import Job, PreparedJob, unrun, without_tools
from epicgate.checks.outcomes import Outcome, Purpose, Status
from epicgate.checks.runner import Runner
from epicgate.config import commands
from epicgate.config.globs import escape
from epicgate.config.model import Config
from epicgate.ecosystems.related import selection_keys
from epicgate.errors import Unavailable
from epicgate.gate.needs import unmet_need
from epicgate.gate.selection import existing, jobs_for, passed_over
from epicgate.setup.findings import Finding, FindingStatus
from epicgate.setup.proof import prove
from epicgate.setup.safekeeping import FoundWrites, Safekeeping
from epicgate.state.workspace import Workspace
from epicgate.wording import some

_NOTICEABLE = 0.5  # seconds; below that, times are mostly noise


class TrialResult(NamedTuple):
    outcomes: list[Outcome]
    findings: list[Finding]


def try_checks(workspace: Workspace) -> TrialResult:
    """Runs the checks one at a time and past their receipts, so that each cost and each write is its own."""
    config = workspace.config
    runner = Runner(workspace, Purpose.DOCTOR, force=True)
    outcomes: list[Outcome] = []
    findings: list[Finding] = []
    keeper = Safekeeping(workspace)
    for name in config.in_order([*config.boundary.steps, *config.checks]):
        outcome, writes = _try(runner, keeper, name, outcomes)
        outcomes.append(outcome)
        findings += [_verdict(workspace, outcome), *_writes(workspace, name, writes)]
        workspace.progress.step(f"{outcome.label}: {outcome.status}")
    costs = {each.name: each.seconds or 0 for each in outcomes}
    return TrialResult(outcomes, [*findings, *_costly(workspace, costs), *prove(runner, outcomes)])


def _try(
    runner: Runner, keeper: Safekeeping, name: str, earlier: list[Outcome]
) -> tuple[Outcome, FoundWrites]:
    config, untouched = runner.workspace.config, FoundWrites([], [])
    job = _job_for(runner, name)
    if job is None:
        return unrun(Job(name, config.checks[name]), Status.SKIPPED, "there is no file for it"), untouched
    if unmet := unmet_need(config, job, earlier):
        return unrun(job, Status.NOT_RUN, unmet), untouched
    if not isinstance(prepared := runner.prepare(job), PreparedJob):
        return without_tools(job, prepared), untouched
    saved = keeper.before()
    try:
        outcome = runner.obtain(prepared, Subject())
    except BaseException:
        for note in keeper.after(job.check, saved).notes:
            runner.workspace.progress.note(note)
        raise
    return outcome, keeper.after(job.check, saved)


def _job_for(runner: Runner, name: str) -> Job | None:
    """A check that takes files gets all of its change types'. One that runs for each file gets the first."""
    workspace = runner.workspace
    check = workspace.config.checks[name]
    if not commands.placeholders(check.run):
        return Job(name, check)
    scan = runner.view.scan()
    everything = sorted(scan.content)
    typed = [change.paths for change in workspace.config.changes.values() if name in change.run]
    files = sorted({path for globs in typed for path in globs.select(everything)}) if typed else everything
    present = existing(workspace, files, scan)
    try:
        skipped = passed_over(workspace, check, sorted(present))
    except Unavailable:  # preparing the job will report it
        skipped = {}
    return next(iter(jobs_for(name, check, [path for path in files if path not in skipped], present)), None)


def _verdict(workspace: Workspace, outcome: Outcome) -> Finding:
    config, name = workspace.config, outcome.name
    if outcome.status == Status.PASSED:
        return Finding("checks", FindingStatus.OK, f"{outcome.label} passed in {outcome.seconds:.1f} s")
    if outcome.status in (Status.SKIPPED, Status.NOT_RUN):
        return Finding("checks", FindingStatus.WARNING, f"{name} did not run: {outcome.reason}.")
    if outcome.status == Status.UNAVAILABLE:
        problem = f"{name} could not run: {outcome.reason}"
        return Finding("tools", FindingStatus.ERROR, problem, "Install what it needs.")
    if outcome.status == Status.TIMEOUT:
        line = _setting("checks", name, "timeout", round(config.checks[name].timeout * 3) + 1)
        return Finding(
            "checks", FindingStatus.ERROR, f"{name} ran out of time.", f"If it is only slow: {line}"
        )
    said = logs.excerpt(workspace, outcome.log)
    problem = f"{outcome.label} fails on the tree as it is, in {outcome.seconds:.1f} s ({outcome.reason})."
    steps = [each for each in config.boundary.steps if each != name]
    lines = [_setting("boundary", None, "steps", steps)] if name in config.boundary.steps else []
    lines += _without_in_narrow(config, name)
    return Finding(
        "checks",
        FindingStatus.ERROR,
        "\n".join([problem, *(f"| {line}" for line in said[:6]), f"log: {outcome.log}"]),
        f"Mend that before anyone begins. Or leave the check out: {'; '.join(lines)}"
        if lines
        else "Mend it.",
    )


def _writes(workspace: Workspace, name: str, writes: FoundWrites) -> Iterator[Finding]:
    if writes.undeclared:
        known = workspace.scanner.scan().content
        folders = {path[: at + 1] for path in known for at, letter in enumerate(path) if letter == "/"}
        patterns = dict.fromkeys(escape(_widest(path, folders)) for path in writes.undeclared)
        line = _setting("checks", name, "writes", [*workspace.config.checks[name].writes.patterns, *patterns])
        problem = f"{name} wrote {some(writes.undeclared)}, which its `writes` does not declare."
        yield Finding(
            "writes",
            FindingStatus.WARNING,
            "\n".join([problem, *writes.notes]),
            f"If it is meant to: {line}",
        )
    elif writes.notes:
        yield Finding("writes", FindingStatus.OK, "\n".join(writes.notes))


def _widest(path: str, folders: set[str]) -> str:
    """Returns the outermost folder above a file that holds nothing that git sees, or else the file."""
    above = (path[: at + 1] for at, letter in enumerate(path) if letter == "/")
    return next((folder for folder in above if folder not in folders), path)


def _costly(workspace: Workspace, costs: Mapping[str, float]) -> Iterator[Finding]:
    """Warns of each check that narrow runs whole, and that is most of what the boundary costs."""
    config = workspace.config
    boundary = sum(costs[name] for name in config.in_order(config.boundary.steps))
    for name, check in config.checks.items():
        whole = check.narrow is None and not commands.placeholders(check.run)
        cost = sum(costs[each] for each in config.in_order([name]))
        lines = _without_in_narrow(config, name)
        if not (lines and whole and cost >= max(_NOTICEABLE, boundary * 2 / 3)):
            continue
        if keys := selection_keys(check.run):
            pairs = " and ".join(map(_pair, keys.items()))
            advice = f"Let narrow run a part of it: {_table('checks', name)} {pairs}"
        else:
            if name not in config.boundary.steps:
                lines.append(_setting("boundary", None, "steps", [*config.boundary.steps, name]))
            advice = f"Leave it to the boundary: {'; '.join(lines)}"
        times = f"{name} takes {cost:.1f} s, and all of the steps {boundary:.1f} s"
        problem = f"narrow is no cheaper than the boundary, or hardly: {times}."
        yield Finding("costs", FindingStatus.WARNING, problem, advice)


def _without_in_narrow(config: Config, name: str) -> list[str]:
    return [
        _setting("changes", kind, "run", [each for each in change.run if each != name])
        for kind, change in config.changes.items()
        if name in change.run
    ]


def _setting(table: str, name: str | None, key: str, value: object) -> str:
    return f"{_table(table, name)} {_pair((key, value))}"


def _table(table: str, name: str | None) -> str:
    return f"under [{table}.{tomlkit.key(name).as_string()}]," if name else f"under [{table}],"


def _pair(item: tuple[str, object]) -> str:
    return f"{item[0]} = {json.dumps(item[1], ensure_ascii=False)}"
