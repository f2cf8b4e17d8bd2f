"""The claim that validation ran once: no step with cards open, and none again for nothing."""

from dataclasses import dataclass, field

from epicgate.errors import count, some
from epicgate.gate.audit.evidence import Evidence, Found
from epicgate.state.events import Event
from epicgate.tree.content import content_at, differing


@dataclass
class BoundaryCall:
    """One call of the boundary."""

    start: Event
    runs: list[Event] = field(default_factory=list)
    repeats: list[Event] = field(default_factory=list)  # the runs on inputs that had already passed
    receipts: int = 0  # steps that needed no run
    seal: str | None = None  # its snapshot


def validation_ran_once(evidence: Evidence) -> Found:
    calls = _calls(evidence)
    ran, receipts = sum(len(call.runs) for call in calls), sum(call.receipts for call in calls)
    if not (ran or receipts or any(call.seal for call in calls)):
        return Found(doubts=["No boundary has run a step."])
    reused = f", and took {receipts} from receipts" if receipts else ""
    support = [f"{count(len(calls), 'call')} of the boundary ran {count(ran, 'step')}{reused}."]
    problems = []
    for number, (before, call) in enumerate(zip([None, *calls], calls, strict=False), 1):
        if call.runs and (cards := call.start.data["open_cards"]):
            problems.append(f"Boundary {number} ran {_labels(call.runs)} with cards open: {some(cards)}.")
        if not call.repeats:
            continue
        if call.start.data["force"] or (before and _needless(evidence, before, call)):
            problems.append(f"Boundary {number} ran {_labels(call.repeats)} again on unchanged inputs.")
        else:
            support.append(
                f"Boundary {number} had to repeat {_labels(call.repeats)}: no receipt could be used."
            )
    return Found(problems, support=support)


def _calls(evidence: Evidence) -> list[BoundaryCall]:
    calls: list[BoundaryCall] = []
    passed: set[str] = set()  # keys: a check, its tools and the bytes of its inputs
    for event in evidence.of_kind("boundary.start", "check.run", "boundary"):
        if event.kind == "boundary.start":
            calls.append(BoundaryCall(event))
        elif not calls:
            continue
        elif event.kind == "boundary":
            calls[-1].seal = event.data["snapshot"]
            calls[-1].receipts = sum(step["source"] in ("cached", "shared") for step in event.data["checks"])
        else:
            key, ours = event.data["key"], event.data["purpose"] == "boundary"
            if ours:
                calls[-1].runs.append(event)
            if ours and key in passed:
                calls[-1].repeats.append(event)
            if not event.data["reusable"]:
                passed.discard(key)
            elif ours:
                passed.add(key)
    return calls


def _needless(evidence: Evidence, before: BoundaryCall, call: BoundaryCall) -> bool:
    """A step with `cache = false` has to run for each new seal, but not for a tree that has one."""
    repo, config = evidence.workspace.repo, evidence.workspace.config
    cached = {name for name, check in config.checks.items() if check.cache}
    if call.repeats != call.runs or any(run.data["check"] in cached for run in call.runs):
        return False
    if not (before.seal and call.seal):
        return False
    changed = differing(content_at(repo, before.seal), content_at(repo, call.seal))
    return all(map(config.written.matches, changed))


def _labels(runs: list[Event]) -> str:
    return some(dict.fromkeys(run.data["label"] for run in runs))
