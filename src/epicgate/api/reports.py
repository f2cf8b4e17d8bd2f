"""Audits an epic, and sums it up."""

from epicgate.api.answer import Answer, values_of
from epicgate.api.card_info import CardInfo, card_info
from epicgate.documents import destination
from epicgate.documents.summary import summary_markdown
from epicgate.epic.records import Epic
from epicgate.epic.restore.proofs import Proof
from epicgate.errors import Exit
from epicgate.gate.audit import run
from epicgate.gate.deferred import Deferred
from epicgate.overview.summary import Conflict, Savings, StepSummary, summarise
from epicgate.overview.timeline import Span
from epicgate.state.workspace import Workspace
from epicgate.system.secrets import masker


class AuditAnswer(Answer):
    epic: Epic
    claims: list[run.Assertion]


class ReportAnswer(Answer):
    epic: Epic
    until: float
    sealed: bool
    reason: str | None
    cards: list[CardInfo]
    steps: list[StepSummary]
    boundary_at: float | None
    deferred: list[Deferred]
    waived: list[str]
    escalations: list[Conflict]
    restores: list[Proof]
    claims: list[run.Assertion]
    savings: Savings
    timeline: list[Span]
    markdown: str
    html: str | None  # the page's path, as it was given


def audit(workspace: Workspace) -> AuditAnswer:
    """Tests what the epic claims, with evidence. If a claim is broken, `ok` is false."""
    found = run.audit(workspace)
    return AuditAnswer(
        epic=found.epic, claims=found.claims, exit_code=Exit.FAILED if found.broken else Exit.OK
    )


def report(workspace: Workspace, *, html: str | None = None) -> ReportAnswer:
    """Sums up the epic in Markdown, and with `html` also writes it to that file as a web page."""
    summary = summarise(workspace)
    if html is not None:
        from epicgate.documents.page import page

        destination.write(destination.prepare(workspace, "--html", html), page(summary))
    return ReportAnswer(
        **values_of(summary, summary._fields, cards=list(map(card_info, summary.cards))),
        markdown=masker()("\n".join(summary_markdown(summary)) + "\n"),
        html=html,
    )
