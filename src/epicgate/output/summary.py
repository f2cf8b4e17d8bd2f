"""Writes an epic's summary as Markdown, and holds the sentences that the HTML page shares."""

from collections import Counter
from collections.abc import Sequence

from epicgate.checks.outcomes import Outcome, Source, Status
from epicgate.epic.records import EpicOutcome, Escalation, EscalationStatus
from epicgate.errors import count, some
from epicgate.gate.audit.run import Assertion, AssertionStatus
from epicgate.gate.deferred import Deferred
from epicgate.gate.summary import Savings, StepSummary, Summary
from epicgate.history.proofs import Proof
from epicgate.output.markdown import facts_markdown, grid, reread_secrets, text
from epicgate.output.review import review_markdown
from epicgate.output.text import clock, duration

_MOST_EVIDENCE = 5
_QUIET = (Status.PASSED, Status.SKIPPED, Status.NOT_RUN, AssertionStatus.HOLDS, AssertionStatus.UNKNOWN)


def verdict(summary: Summary) -> tuple[str, str]:
    """Returns the epic's verdict in a word or two, and the sentence that explains it."""
    outcome = summary.epic.outcome
    because = f" Reason: {summary.reason}" if summary.reason else ""
    if summary.sealed:
        return (
            "Sealed",
            f"The whole boundary passed on this tree.{'' if outcome else ' The epic is still open.'}",
        )
    if outcome == EpicOutcome.WAIVED:
        return "Not sealed", f"Finished without {some(summary.waived)}; every other step passed.{because}"
    if outcome == EpicOutcome.ABANDONED:
        return "Abandoned", f"This work was not validated.{because}"
    return "Not sealed", "The epic is open, and the whole boundary has not passed on the tree as it is now."


def steps_caption(summary: Summary) -> str:
    if summary.boundary_at is None:
        return "No boundary ran in this epic."
    caption = f"The last boundary, at {clock(summary.boundary_at)}."
    green = all(step.status in (Status.PASSED, Status.SKIPPED) for step in summary.steps)
    if green and not summary.sealed:
        return f"{caption} It does not vouch for the tree as it is now."
    return caption


def step_time(step: StepSummary | Outcome) -> str:
    return duration(step.seconds or 0) if step.source == Source.RAN else step.source or ""


def ruling(escalation: Escalation) -> str:
    if escalation.kept:
        return f"{escalation.status.capitalize()}: {escalation.kept} was kept. {escalation.reason}"
    return (
        "Open: it waits for a ruling."
        if escalation.status == EscalationStatus.OPEN
        else "Settled with no ruling."
    )


def saved(savings: Savings) -> str:
    if not savings.asked:
        return "No check was asked for."
    return (
        f"Of {count(savings.asked, 'result')} asked for, {savings.shared} shared a sibling's run and "
        f"{savings.cached} came from a receipt. That saved {count(savings.shared + savings.cached, 'run')}, "
        f"or {duration(savings.seconds)}."
    )


def summary_markdown(summary: Summary) -> list[str]:
    reread_secrets()
    word, sentence = verdict(summary)
    lines = [f"## Epic: {text(summary.epic.name)}", "", f"**{word}.** {text(sentence)}"]
    lines += ["", f"Audit: {tally(summary.claims)}."]
    cards = [
        [text(c.id), c.status, text(c.title), text(c.worker or ""), text(some(c.owns))] for c in summary.cards
    ]
    lines += _section("Cards", grid(["Card", "Status", "Title", "Worker", "Owns"], cards))
    steps = ["", *steps_grid(summary.steps)] if summary.steps else []
    lines += _section("Boundary", [steps_caption(summary), *steps])
    lines += review_markdown(summary.review)
    lines += _section("Deferred or waived", deferred_list(summary.deferred, summary.waived))
    if not_covered := scope_list(summary.unchecked, summary.left_to_ci):
        lines += _section("Not covered", not_covered)
    conflicts = [
        line
        for each in summary.escalations
        for line in ("", *facts_markdown(each.facts, 4), "", text(ruling(each.ruling)))
    ]
    lines += _section("Escalations", conflicts[1:])
    lines += _section("Restore proofs", proofs_grid(summary.restores))
    claims = [
        [claim.title, _result(claim.status), "<br>".join(map(text, _first(claim.evidence)))]
        for claim in summary.claims
    ]
    lines += _section("Audit", grid(["Claim", "Result", "Evidence"], claims))
    return lines + _section("Runs saved", [saved(summary.savings)])


def steps_grid(steps: Sequence[StepSummary | Outcome]) -> list[str]:
    rows = [[text(step.label), _result(step.status), step_time(step), text(step.reason)] for step in steps]
    return grid(["Step", "Result", "Time", "Note"], rows)


def deferred_list(deferred: list[Deferred], waived: Sequence[str] = ()) -> list[str]:
    return [
        f"- **{text(each.check)}** ({'waived' if each.check in waived else 'owed'}): {text(each.reason)}"
        for each in deferred
    ]


def scope_list(unchecked: Sequence[str], left_to_ci: Sequence[str]) -> list[str]:
    lines = [f"- **Unchecked,** since no step read it: {text(some(unchecked, 20))}"] if unchecked else []
    return [*lines, *(f"- **Left to CI:** {text(each)}" for each in left_to_ci)]


def proofs_grid(proofs: list[Proof]) -> list[str]:
    rows = [
        [
            text(proof.path),
            text(proof.source),
            *(f"`{blob[:12]}`" if blob else "no file" for blob in (proof.expected, proof.actual)),
            "ok" if proof.ok else f"**failed**: {proof.problem}",
        ]
        for proof in proofs
    ]
    return grid(["File", "From", "Expected", "Actual", "Result"], rows)


def _result(status: str) -> str:
    return status if status in _QUIET else f"**{status}**"


def _first(evidence: list[str]) -> list[str]:
    more = len(evidence) - _MOST_EVIDENCE
    return [*evidence[:_MOST_EVIDENCE], f"and {more} more"] if more > 1 else evidence


def _section(title: str, body: list[str]) -> list[str]:
    return ["", f"### {title}", "", *(body or ["None."])]


def tally(claims: list[Assertion]) -> str:
    counts = Counter[str](claim.status for claim in claims)
    words = {"broken": "broken", "holds": "holds" if counts["holds"] == 1 else "hold", "unknown": "unknown"}
    return ", ".join(f"{counts[name]} {word}" for name, word in words.items() if counts[name])
