"""Writes an epic's summary as Markdown, and holds the sentences that the HTML page shares."""

from collections import Counter
from collections.abc import Sequence

from epicgate.checks.outcomes import Outcome, Source, Status
from epicgate.gate.audit.run import Assertion, AssertionStatus
from epicgate.gate.deferred import Deferred
from epicgate.gate.summary import CardChange, Savings, StepSummary, Summary
from epicgate.history.proofs import Proof
from epicgate.output.markdown import code, facts_markdown, grid, text
from epicgate.output.review import review_sentences
from epicgate.output.text import clock, duration
from epicgate.state.records import CardStatus, EpicOutcome, Escalation, EscalationStatus
from epicgate.system.secrets import masker
from epicgate.wording import count, some, title_and_body

_MOST_EVIDENCE = 5
_MOST_FILES = 10
_MOST_TESTS = 30
_QUIET = (Status.PASSED, Status.SKIPPED, Status.NOT_RUN, AssertionStatus.HOLDS, AssertionStatus.UNKNOWN)


def verdict(summary: Summary) -> tuple[str, str]:
    """Returns the epic's verdict in a word or two, and the sentence that explains it."""
    outcome = summary.epic.outcome
    because = f" Reason: {summary.reason}" if summary.reason else ""
    if summary.sealed and summary.uncommitted and not summary.shipped:
        files = some(summary.uncommitted, 10)
        return "Sealed", f"But HEAD is not what was sealed, and may fail. These are not committed: {files}."
    if summary.sealed:
        sentence = "The whole boundary passed on this tree."
        if summary.uncommitted and summary.shipped:
            local = count(len(summary.uncommitted), "file")
            sentence += (
                f" It also passed on {summary.shipped[:10]}, which leaves out local changes to {local}."
            )
        return "Sealed", sentence if outcome or summary.shipped else f"{sentence} The epic is still open."
    if outcome == EpicOutcome.WAIVED:
        return "Not sealed", f"Finished without {some(summary.waived)}; every other step passed.{because}"
    if outcome == EpicOutcome.COMMITTED:
        return "Not sealed", "The epic closed itself once its work was committed. No boundary passed on it."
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
    if escalation.reason:
        return f"Settled: both cards were kept. {escalation.reason}"
    is_open = escalation.status == EscalationStatus.OPEN
    return "Open: it waits for a ruling." if is_open else "Settled with no ruling."


def saved(savings: Savings) -> str:
    if not savings.asked:
        return "No check was asked for."
    return (
        f"Of {count(savings.asked, 'result')} asked for, {savings.shared} shared a sibling's run and "
        f"{savings.cached} came from a receipt. That saved {count(savings.shared + savings.cached, 'run')}, "
        f"or {duration(savings.seconds)}."
    )


def summary_markdown(summary: Summary) -> str:
    """Returns the report, which is also a pull request's body. A section with nothing to say is left out."""
    word, sentence = verdict(summary)
    lines = [f"## Epic: {text(summary.epic.name)}", "", f"**{word}.** {text(sentence)}"]
    lines += _section("What changed", [line for each in summary.changes for line in _change_lines(each)])
    steps = ["", *steps_grid(summary.steps)] if summary.steps else []
    lines += _section("Checks", [steps_caption(summary), *steps])
    for title, found in review_sentences(summary.review).items():
        lines += _section(title, [f"- {text(each)}" for each in _first(found, _MOST_TESTS)])
    lines += _section("Deferred or waived", deferred_list(summary.deferred, summary.waived))
    lines += _section("Not covered", scope_list(summary.unchecked, summary.left_to_ci))
    conflicts = []
    for each in summary.escalations:
        cards, files = " and ".join(each.ruling.cards), some(each.ruling.files)
        conflicts += ["", text(f"{each.ruling.id}: {cards}, over {files}. {ruling(each.ruling)}")]
        conflicts += _folded(f"The four facts of {each.ruling.id}", facts_markdown(each.facts, 4))
    lines += _section("Escalations", conflicts[1:])
    claims = [
        [claim.title, _result(claim.status), "<br>".join(map(text, _first(claim.evidence, _MOST_EVIDENCE)))]
        for claim in summary.claims
    ]
    audit = [*grid(["Claim", "Result", "Evidence"], claims), "", saved(summary.savings)]
    lines += _folded(f"Audit: {tally(summary.claims)}", audit)
    lines += _folded("Restore proofs", proofs_grid(summary.restores))
    return masker()("\n".join(lines) + "\n")


def _change_lines(change: CardChange) -> list[str]:
    card = change.card
    title, body = title_and_body(card.id, card.title, card.body)
    status = [] if card.status == CardStatus.DONE else [card.status]
    about = ", ".join([code(card.id), *status, *(commit[:10] for commit in change.commits)])
    lines = [f"- **{text(title)}** ({about})"]
    if paragraph := body.partition("\n\n")[0]:
        lines.append(f"  - {text(paragraph)}")
    if change.files:
        lines.append(f"  - {some(map(code, change.files), _MOST_FILES)}")
    return lines


def steps_grid(steps: Sequence[StepSummary | Outcome]) -> list[str]:
    rows = [
        [text(step.label), _result(step.status), str(step.tests or ""), step_time(step), text(step.reason)]
        for step in steps
    ]
    return grid(["Step", "Result", "Tests", "Time", "Note"], rows)


def deferred_list(deferred: list[Deferred], waived: Sequence[str] = ()) -> list[str]:
    return [
        f"- **{text(each.check)}** ({'waived' if each.check in waived else 'owed'}): {text(each.reason)}"
        for each in deferred
    ]


def scope_list(unchecked: Sequence[str], left_to_ci: Sequence[str]) -> list[str]:
    lines = [f"- **Unchecked,** since no step read it: {text(some(unchecked, 20))}"] if unchecked else []
    return [*lines, *(f"- **Left to CI:** {code(each)}" for each in left_to_ci)]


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


def _first(items: Sequence[str], most: int) -> Sequence[str]:
    return [*items[:most], f"and {len(items) - most} more"] if len(items) > most + 1 else items


def _section(title: str, body: list[str]) -> list[str]:
    return ["", f"### {title}", "", *body] if body else []


def _folded(title: str, body: list[str]) -> list[str]:
    return ["", f"<details><summary>{title}</summary>", "", *body, "", "</details>"] if body else []


def tally(claims: list[Assertion]) -> str:
    counts = Counter[str](claim.status for claim in claims)
    words = {"broken": "broken", "holds": "holds" if counts["holds"] == 1 else "hold", "unknown": "unknown"}
    return ", ".join(f"{counts[name]} {word}" for name, word in words.items() if counts[name])
