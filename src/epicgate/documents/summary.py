"""An epic's summary as Markdown for a pull request, and the sentences that the HTML page shares."""

from collections import Counter
from collections.abc import Sequence

from epicgate.checks.outcomes import Outcome
from epicgate.documents.escalation import facts_markdown
from epicgate.documents.markdown import grid, reread_secrets, text
from epicgate.documents.words import clock, duration
from epicgate.epic.records import Escalation
from epicgate.epic.restore.proofs import Proof
from epicgate.errors import count, some
from epicgate.gate.audit.run import Assertion
from epicgate.gate.deferred import Deferred
from epicgate.overview.summary import Savings, StepSummary, Summary

_MOST_EVIDENCE = 5


def verdict(summary: Summary) -> tuple[str, str]:
    """A word or two, and the sentence that explains them."""
    outcome = summary.epic.outcome
    because = f" Reason: {summary.reason}" if summary.reason else ""
    if summary.sealed:
        return (
            "Sealed",
            f"The whole boundary passed on this tree.{'' if outcome else ' The epic is still open.'}",
        )
    if outcome == "waived":
        return "Not sealed", f"Finished without {some(summary.waived)}; every other step passed.{because}"
    if outcome == "abandoned":
        return "Abandoned", f"This work was not validated.{because}"
    return "Not sealed", "The epic is open, and the whole boundary has not passed on the tree as it is now."


def steps_caption(summary: Summary) -> str:
    if summary.boundary_at is None:
        return "No boundary ran in this epic."
    caption = f"The last boundary, at {clock(summary.boundary_at)}."
    green = all(step.status in ("passed", "skipped") for step in summary.steps)
    return caption + " It does not vouch for the tree as it is now." * (green and not summary.sealed)


def step_time(step: StepSummary | Outcome) -> str:
    return duration(step.seconds or 0) if step.source == "ran" else step.source or ""


def ruling(escalation: Escalation) -> str:
    if escalation.kept:
        return f"{escalation.status.capitalize()}: {escalation.kept} was kept. {escalation.reason}"
    return "Open: it waits for a ruling." if escalation.status == "open" else "Settled with no ruling."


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
    lines += _section(
        "Boundary", [steps_caption(summary), *[""] * bool(summary.steps), *steps_grid(summary.steps)]
    )
    lines += _section("Deferred or waived", owed_list(summary.deferred, summary.waived))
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


def owed_list(deferred: list[Deferred], waived: Sequence[str] = ()) -> list[str]:
    return [
        f"- **{text(each.check)}** ({'waived' if each.check in waived else 'owed'}): {text(each.reason)}"
        for each in deferred
    ]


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
    return status if status in ("passed", "holds", "skipped", "unknown", "not-run") else f"**{status}**"


def _first(evidence: list[str]) -> list[str]:
    more = len(evidence) - _MOST_EVIDENCE
    return [*evidence[:_MOST_EVIDENCE], f"and {more} more"] if more > 1 else evidence


def _section(title: str, body: list[str]) -> list[str]:
    return ["", f"### {title}", "", *(body or ["None."])]


def tally(claims: list[Assertion]) -> str:
    counts = Counter[str](claim.status for claim in claims)
    words = {"broken": "broken", "holds": "holds" if counts["holds"] == 1 else "hold", "unknown": "unknown"}
    return ", ".join(f"{counts[name]} {word}" for name, word in words.items() if counts[name])
