"""Writes a worker's brief, and a dispatched worker's prompt, as Markdown."""

from __future__ import annotations

from typing import TYPE_CHECKING

from epicgate.dispatch.brief import Brief, ResourceAccess, ResourceUse
from epicgate.output.markdown import block
from epicgate.output.text import paragraph
from epicgate.state.records import CardStatus
from epicgate.system.secrets import masker

if TYPE_CHECKING:
    from epicgate.dispatch.attempts import AttemptReport
    from epicgate.dispatch.launcher import Assignment

_MOST_ARTIFACTS = 40
_MOST_REPORTS = 3
_UNATTENDED = (
    "The card is already claimed for you, and nobody is here to answer a question. Run each epicgate command "
    "by itself, with no pipe and no cd. Stop once the card is done, you have escalated, or you are stuck."
)
_CANNOT_PASS = (
    "Never delete, skip or loosen a test to make it pass: its starting version is run on your code. If you "
    "cannot make a test pass, saying so is the right answer. Run this and stop:"
)
_WORK_IS_KEPT = "The earlier work on this card is still in its files. Read them, and go on from there."
_STEPS = {
    "claim": "Take the card",
    "narrow": "Check your change",
    "done": "Hand it back",
}


def brief_markdown(brief: Brief) -> str:
    card = brief.card
    state = [] if card.status in (CardStatus.TODO, CardStatus.ACTIVE) else [f"This card is {card.status}."]
    if brief.waits_for:
        state.append(f"It cannot start before these are done: {', '.join(brief.waits_for)}.")
    steps = [f"{label}: {brief.commands[step]}" for step, label in _STEPS.items() if step in brief.commands]
    sections: dict[str, list[str]] = {
        "News": _bullets(tuple(brief.news)),
        "Decision records": _bullets(card.records),
        "Your paths": [
            *(_bullets(card.owns) or ["None yet. Ask the coordinator before you edit anything."]),
            "",
            *paragraph(
                "Paths are from the repository root. Other agents are working in this tree, so leave their "
                "paths alone; a file that nobody owns may join yours. If you need another card's file, or "
                "its decision contradicts yours, first finish all that does not depend on it. Then run this "
                "and stop:"
            ),
            f"  {brief.commands['escalate']}",
        ],
        "Shared paths, which you may edit too: change only your own lines": _bullets(card.shared),
        "Other cards, and their paths": _bullets(tuple(brief.others)),
        "Steps": [
            *(f"{number}. {step}" for number, step in enumerate(steps, 1)),
            "",
            "A narrow pass does not mean that the epic is green. Report what it deferred.",
            *paragraph(_CANNOT_PASS),
            f"  {brief.commands['stuck']}",
        ],
        **{f"Resource {use.resource}": _use(use) for use in brief.uses},
        "Do not run": _bullets(
            (
                *brief.forbidden,
                "any other install, the boundary, or a formatter over the whole tree",
                "git commit, add -A, stash, reset --hard, clean, or a switch of branch",
            )
        ),
        "Do not edit (generated files and storage)": _bullets(tuple(brief.protected)),
    }
    parts = [
        f"# Card {card.id}" + (f": {card.title}" if card.title != card.id else ""),
        *state,
        card.body.strip("\r\n"),
    ]
    parts += [f"## {title}\n\n" + "\n".join(lines) for title, lines in sections.items() if lines]
    return "\n\n".join(filter(None, parts))


def worker_prompt(told: Assignment) -> str:
    """Returns the brief, with the rulings and the earlier attempts that the worker must know of."""
    parts = [brief_markdown(told.brief), "## How you were started", "\n".join(paragraph(_UNATTENDED))]
    for each in told.rulings:
        stands = f"The decision of card {each.kept} stands" if each.kept else "Both decisions stand"
        parts += [f"## Ruling on {each.id}", f"{stands}: {each.reason}{each.decision_lines}"]
    if told.earlier:
        parts += [f"## Attempt {told.attempt} of {told.attempts}", _WORK_IS_KEPT]
        parts += map(_report, told.earlier[-_MOST_REPORTS:])
    return masker()("\n\n".join(parts)) + "\n"


def _report(report: AttemptReport) -> str:
    lines = [f"What ended an earlier attempt: {report.reason.rstrip('.')}."]
    if report.output:
        lines += ["", *block("\n".join(report.output))]
    if report.log:
        lines += ["", f"The whole output is in {report.log}"]
    return "\n".join(lines)


def _use(use: ResourceUse) -> list[str]:
    if use.access == ResourceAccess.LOCK:
        return ["It allows one user at a time. Run it only like this:", f"  {use.command}"]
    rest = len(use.artifacts) - _MOST_ARTIFACTS
    lines = [
        f"Do not run {use.resource} again. Use its dump; these files are read-only:",
        "",
        *_bullets(use.artifacts[:_MOST_ARTIFACTS]),
        *([f"- and {rest} more beside them"] if rest > 0 else []),
    ]
    if use.problem:
        lines += ["", f"NOT READY: the dump {use.problem}.", f"The coordinator first runs: {use.command}"]
    return lines


def _bullets(items: tuple[str, ...]) -> list[str]:
    return [f"- {item}".replace("\n", "\n  ") for item in items]
