"""Tests that validation ran once: no step ran with cards open, and none ran again needlessly."""

from dataclasses import dataclass, field

from epicgate.checks.history import flaky_checks
from epicgate.checks.outcomes import Source
from epicgate.gate.audit.evidence import AuditFindings, Evidence
from epicgate.state.events import Event
from epicgate.tree.content import content_at, differing
from epicgate.wording import count, some


@dataclass
class BoundaryRun:
    """Holds the events of one run of the boundary."""

    start: Event
    runs: list[Event] = field(default_factory=list)
    repeats: list[Event] = field(default_factory=list)  # the runs on inputs that had already passed
    receipts: int = 0  # steps that needed no run
    seal: str | None = None  # its snapshot


def validation_ran_once(evidence: Evidence) -> AuditFindings:
    """Tests that no boundary ran a step with cards open, or repeated one that it had no need to."""
    boundaries = _boundary_runs(evidence)
    ran, receipts = (
        sum(len(boundary.runs) for boundary in boundaries),
        sum(boundary.receipts for boundary in boundaries),
    )
    if not (ran or receipts or any(boundary.seal for boundary in boundaries)):
        return AuditFindings(doubts=["No boundary has run a step."])
    reused = f", and took {receipts} from receipts" if receipts else ""
    support = [f"{count(len(boundaries), 'call')} of the boundary ran {count(ran, 'step')}{reused}."]
    problems = []
    for number, (before, boundary) in enumerate(zip([None, *boundaries], boundaries, strict=False), 1):
        if boundary.runs and (cards := boundary.start.data["open_cards"]):
            problems.append(f"Boundary {number} ran {_labels(boundary.runs)} with cards open: {some(cards)}.")
        if not boundary.repeats:
            continue
        if boundary.start.data["force"] or (before and _needless(evidence, before, boundary)):
            problems.append(f"Boundary {number} ran {_labels(boundary.repeats)} again on unchanged inputs.")
        else:
            support.append(
                f"Boundary {number} had to repeat {_labels(boundary.repeats)}: no receipt could be used."
            )
    noted = _worth_knowing(evidence)
    return AuditFindings(problems and problems + noted, support=noted + support)


def _worth_knowing(evidence: Evidence) -> list[str]:
    """Names the flaky checks and the accepted changes of rules, which weaken a seal without voiding it."""
    flaky = flaky_checks(evidence.workspace, evidence.epic.started_at)
    return [
        *(
            f"{name} is flaky: it both failed and passed on the same bytes. See {log}"
            for name, log in flaky.items()
        ),
        *(event.message for event in evidence.of_kind("rules.accepted")),
    ]


def _boundary_runs(evidence: Evidence) -> list[BoundaryRun]:
    """Groups the epic's events by the boundary run that they belong to."""
    boundaries: list[BoundaryRun] = []
    passed: set[str] = set()  # keys: a check, its tools and the bytes of its inputs
    for event in evidence.of_kind("boundary.start", "check.run", "boundary"):
        if event.kind == "boundary.start":
            boundaries.append(BoundaryRun(event))
        elif not boundaries:
            continue
        elif event.kind == "boundary":
            boundaries[-1].seal = event.data["snapshot"]
            boundaries[-1].receipts = sum(
                step["source"] in (Source.CACHED, Source.SHARED) for step in event.data["checks"]
            )
        else:
            key, ours = event.data["key"], event.data["purpose"] == "boundary"
            if ours:
                boundaries[-1].runs.append(event)
            if ours and key in passed:
                boundaries[-1].repeats.append(event)
            if not event.data["reusable"]:
                passed.discard(key)
            elif ours:
                passed.add(key)
    return boundaries


def _needless(evidence: Evidence, before: BoundaryRun, boundary: BoundaryRun) -> bool:
    """Says whether a boundary only repeated uncached steps on a tree that was already sealed.

    A step with `cache = false` has to run for each new seal, but not for a tree that has one.
    """
    repo, config = evidence.workspace.repo, evidence.workspace.config
    cached = {name for name, check in config.checks.items() if check.cache}
    if boundary.repeats != boundary.runs or any(run.data["check"] in cached for run in boundary.runs):
        return False
    if not (before.seal and boundary.seal):
        return False
    changed = differing(content_at(repo, before.seal), content_at(repo, boundary.seal))
    return all(map(config.written.matches, changed))


def _labels(runs: list[Event]) -> str:
    return some(dict.fromkeys(run.data["label"] for run in runs))
