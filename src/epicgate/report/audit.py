"""Shows what audit answers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from epicgate.documents.summary import tally
from epicgate.documents.words import clock
from epicgate.gate.audit.run import AssertionStatus
from epicgate.report.reply import Line, Reply, capped, dim, heading, status

if TYPE_CHECKING:
    from epicgate.api.reports import AuditAnswer

_INDENT = " " * 11


def audit_reply(result: AuditAnswer) -> Reply:
    epic = result.epic
    lines: list[Line] = [[heading(f"Audit of '{epic.name}': "), tally(result.claims)]]
    if epic.finished_at:
        lines.append(dim(f"As it stood when it finished ({epic.outcome}), at {clock(epic.finished_at)}."))
    for claim in result.claims:
        lines.append(["  ", status(claim.status), " " * (9 - len(claim.status)), claim.title])
        shown = str if claim.status == AssertionStatus.BROKEN else dim
        lines += capped([[_INDENT, shown(text)] for text in claim.evidence], 5, _INDENT)
    return Reply(result, lines)
