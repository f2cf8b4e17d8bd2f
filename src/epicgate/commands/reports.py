"""Declares audit and report."""

from typing import Annotated

from epicgate.commands import destination
from epicgate.commands.answer import Answer
from epicgate.commands.boundary import Reviewed
from epicgate.commands.spec import Help
from epicgate.errors import Exit
from epicgate.gate.audit import run
from epicgate.gate.audit.run import Assertion, AssertionStatus
from epicgate.gate.summary import Summary, summarise
from epicgate.output.summary import summary_markdown, tally
from epicgate.output.text import Line, Spelling, Verbatim, capped, clock, dim, heading, status
from epicgate.state.records import Epic
from epicgate.state.workspace import Workspace

_INDENT = " " * 11


class AuditAnswer(Answer):
    epic: Epic
    claims: list[Assertion]

    def render(self, spell: Spelling) -> list[Line]:
        epic = self.epic
        lines: list[Line] = [[heading(f"Audit of '{epic.name}': "), tally(self.claims)]]
        if epic.finished_at:
            lines.append(dim(f"As it stood when it finished ({epic.outcome}), at {clock(epic.finished_at)}."))
        for claim in self.claims:
            lines.append(["  ", status(claim.status), " " * (9 - len(claim.status)), claim.title])
            shown = str if claim.status == AssertionStatus.BROKEN else dim
            lines += capped([[_INDENT, shown(text)] for text in claim.evidence], 5, _INDENT)
        return lines


class ReportAnswer(Reviewed, Summary):
    markdown: str
    html: str | None  # the page's path, as it was given

    def render(self, spell: Spelling) -> list[Line]:
        return list(map(Verbatim, [f"Wrote {self.html}"] if self.html else self.markdown.split("\n")[:-1]))


def audit(workspace: Workspace) -> AuditAnswer:
    """Test what the epic claims, with evidence.

    Each claim holds, is broken or is unknown, going by git history, the event log and the disk. A broken
    claim is exit 1. With no epic open, this shows the last one as it stood when it finished.
    """
    found = run.audit(workspace)
    code = Exit.FAILED if found.broken else Exit.OK
    return AuditAnswer(epic=found.epic, claims=found.claims, exit_code=code)


def report(
    workspace: Workspace,
    *,
    html: Annotated[
        str | None, Help("Write one web page, with a timeline, instead.", "FILE", "epic.html")
    ] = None,
) -> ReportAnswer:
    """Sum up the epic in Markdown, for a pull request.

    What each card changed, what passed, what was left out, and each ruling. With no epic open, this is about
    the last one.
    """
    summary = summarise(workspace)
    if html is not None:
        from epicgate.output.page import page

        destination.write(destination.prepare(workspace, "--html", html), page(summary))
    return ReportAnswer(
        **vars(summary), **summary.review._asdict(), markdown=summary_markdown(summary), html=html
    )
