"""What audit answers."""

from collections import Counter

from epicgate.errors import Exit
from epicgate.gate.audit.run import Assertion, Audit
from epicgate.report.reply import Line, Reply, capped, clock, dim, heading, status

_INDENT = " " * 11


def tally(claims: list[Assertion]) -> str:
    counts = Counter[str](claim.status for claim in claims)
    words = {"broken": "broken", "holds": "holds" if counts["holds"] == 1 else "hold", "unknown": "unknown"}
    return ", ".join(f"{counts[name]} {word}" for name, word in words.items() if counts[name])


def audit_reply(result: Audit) -> Reply:
    epic = result.epic
    lines: list[Line] = [[heading(f"Audit of '{epic.name}': "), tally(result.claims)]]
    if epic.finished_at:
        lines.append(dim(f"As it stood when it finished ({epic.outcome}), at {clock(epic.finished_at)}."))
    for claim in result.claims:
        lines.append(["  ", status(claim.status), " " * (9 - len(claim.status)), claim.title])
        shown = str if claim.status == "broken" else dim
        lines += capped([[_INDENT, shown(text)] for text in claim.evidence], 5, _INDENT)
    return Reply({"epic": epic, "claims": result.claims}, lines, Exit.FAILED if result.broken else Exit.OK)
