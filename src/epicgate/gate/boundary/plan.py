"""Finds the files that a boundary must check, and the steps that check them."""

from typing import NamedTuple

from epicgate.checks.jobs import Job, PreparedJob, unrun, without_tools
from epicgate.checks.outcomes import Outcome, Status
from epicgate.checks.runner import Runner
from epicgate.config.model import Config
from epicgate.config.source import read_source
from epicgate.epic.access import open_board
from epicgate.errors import Incomplete, Invalid, Unavailable
from epicgate.gate import seals
from epicgate.gate.change import Base, choose_bases, touched_since
from epicgate.gate.deferred import DeferredStore
from epicgate.gate.selection import Selection, boundary_jobs, known_checks, select, why_skipped
from epicgate.system.secrets import masker
from epicgate.tree.scan import Scan

Step = PreparedJob | Outcome  # an Outcome will not run: it is skipped or deferred, or it lacks a tool


class BoundaryOptions(NamedTuple):
    base: str | None = None
    force: bool = False
    early: bool = False
    keep_going: bool = False
    defer: tuple[str, ...] = ()
    reason: str | None = None
    accept_rules: bool = False
    accept_failures: bool = False


class BoundaryPlan(NamedTuple):
    options: BoundaryOptions
    scan: Scan
    bases: list[Base]
    touched: list[str]
    from_deferred: int  # how many of `touched` are there only because narrow deferred a check for them
    deferred_mark: int
    steps: list[Step]
    missing: list[Unavailable]
    left_to_ci: list[str]


def plan_for(runner: Runner, options: BoundaryOptions) -> BoundaryPlan:
    workspace = runner.workspace
    config = workspace.require_config()
    known_checks(config, options.defer)
    deferred, mark = DeferredStore(workspace).paths()
    scan = runner.view.scan()
    if read_source(workspace.repo.root) != workspace.config_source:
        raise Incomplete("epic.toml changed as the boundary began.", "Run it again.")
    board = open_board(workspace)
    bases = choose_bases(workspace, options.base, board.epic if board else None, seals.last_seal(workspace))
    measured = touched_since(workspace, bases, scan)
    touched = sorted(measured | deferred)
    selection = select(config, touched)
    if not (names := _in_order(config, selection)):
        raise Invalid(
            "The boundary has nothing to run, and a seal that checked nothing would be a false green.",
            'Name its steps in epic.toml: [boundary] steps = ["test"]',
        )
    steps: list[Step] = []
    missing: list[Unavailable] = []
    selected = {name: boundary_jobs(workspace, name, touched, selection, scan) for name in names}
    needed = config.needed_by(name for name in names if selected[name])
    for name in (each for each in config.in_order(names) if each in selected or each in needed):
        check = config.checks[name]
        if selected.get(name) or name in needed:
            steps += _prepared(runner, selected.get(name) or [Job(name, check)], options, missing)
        else:
            steps.append(unrun(Job(name, check), Status.SKIPPED, why_skipped(check, touched)))
    left_to_ci = list(map(masker(), config.boundary.left_to_ci))
    return BoundaryPlan(
        options, scan, bases, touched, len(deferred - measured), mark, steps, missing, left_to_ci
    )


def steps_for_written(runner: Runner, plan: BoundaryPlan, scan: Scan, writers: dict[str, str]) -> list[Step]:
    """Returns the steps that written files select. `writers` names the check that last wrote each file."""
    config = runner.workspace.config
    touched = sorted({*plan.touched, *writers})
    selection = select(config, touched)
    jobs = [
        job
        for name in _in_order(config, selection)
        for job in boundary_jobs(runner.workspace, name, touched, selection, scan)
        if any(writers.get(path, name) != name for path in job.selected_by)
    ]
    return _prepared(runner, jobs, plan.options, [])


def name_of(step: Step) -> str:
    return step.job.name if isinstance(step, PreparedJob) else step.name


def _in_order(config: Config, selection: Selection) -> list[str]:
    """Returns the checks to run. The narrow checks go before any last steps with a `when`, which are slow."""
    names = list(config.boundary.steps)
    always = [name for name in names if config.checks[name].when is None]
    slow_from = len(names)
    while slow_from and config.checks[names[slow_from - 1]].when is not None:
        slow_from -= 1
    # narrow runs only a part of a check with `select`, so the whole is always due.
    due = [name for name, check in config.checks.items() if check.select or name in selection.files]
    names[slow_from:slow_from] = [
        name for name in due if name not in names and config.checks[name].part_of not in always
    ]
    return names


def _prepared(
    runner: Runner, jobs: list[Job], options: BoundaryOptions, missing: list[Unavailable]
) -> list[Step]:
    steps: list[Step] = []
    for job in jobs:
        if job.name in options.defer:
            steps.append(unrun(job, Status.DEFERRED, options.reason or "left out with --defer"))
        elif left_out := [
            name for name in runner.workspace.config.needed_by([job.name]) if name in options.defer
        ]:
            steps.append(unrun(job, Status.DEFERRED, f"it needs {left_out[0]}, which is deferred"))
        elif isinstance(prepared := runner.prepare(job), PreparedJob):
            steps.append(prepared)
        else:
            missing.append(prepared)
            steps.append(without_tools(job, prepared))
    return steps
