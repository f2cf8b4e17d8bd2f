"""Writes the prompt of a dispatched worker: its brief, and what happened before this attempt."""

from epicgate.dispatch.attempts import AttemptReport
from epicgate.dispatch.launcher import Assignment
from epicgate.documents.brief import brief_markdown
from epicgate.documents.markdown import block
from epicgate.documents.words import paragraph
from epicgate.system.secrets import masker

_MOST_REPORTS = 3
_UNATTENDED = (
    "The card is already claimed for you, and nobody is here to answer a question. Run each epicgate command "
    "by itself, with no pipe and no cd. Stop once the card is done, or once you have escalated."
)
_WORK_IS_KEPT = "The earlier work on this card is still in its files. Read them, and go on from there."


def worker_prompt(told: Assignment) -> str:
    parts = [brief_markdown(told.brief), "## How you were started", "\n".join(paragraph(_UNATTENDED))]
    for each in told.rulings:
        parts += [f"## Ruling on {each.id}", f"The decision of card {each.kept} stands: {each.reason}"]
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
