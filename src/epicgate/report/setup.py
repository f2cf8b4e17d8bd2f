"""Shows what init and doctor answer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from epicgate.documents.words import paragraph
from epicgate.errors import count
from epicgate.report.reply import Cell, Line, Reply, dim, heading, next_line, status, table, warnings
from epicgate.setup.findings import FindingStatus
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.api.setup import DoctorAnswer, InitAnswer


def init_reply(workspace: Workspace, answer: InitAnswer) -> Reply:
    from epicgate.setup.presets.render import left_out_lines

    done = answer.detail
    lines = table([[file.status, workspace.typed(file.path)] for file in done.files])
    recipe = done.recipe
    if recipe:
        rows = [
            [name, ", ".join(keys["run"]) or dim("at the boundary")] for name, keys in recipe.changes.items()
        ]
        lines += ["", f"Found: {', '.join(recipe.found) or 'no toolchain'}"]
        lines += ["narrow, by change type:", *table(rows), f"boundary: {', '.join(recipe.steps)}"]
        if reasons := left_out_lines(recipe):
            lines += ["Left out:", *(line for reason in reasons for line in paragraph(reason, "  "))]
    lines += ["", *warnings(done.warnings)]
    lines.append(next_line(f"Read epic.toml, then check the set-up: {workspace.line('doctor')}"))
    return Reply(answer, lines)


def doctor_reply(workspace: Workspace, answer: DoctorAnswer) -> Reply:
    findings = answer.findings
    lines: list[Line] = []
    for finding in findings:
        start: list[Cell] = [
            "  ",
            status(finding.status),
            f"{finding.topic:<10}".rjust(19 - len(finding.status)),
        ]
        margin = " " * 21
        first, *rest = (part for line in finding.message.split("\n") for part in _wrapped(line, margin))
        lines += [[*start, first.removeprefix(margin)], *rest]
        if finding.next:  # on one line, so that it can be copied
            lines.append([margin, heading("Next: "), finding.next])
    errors, warned = (
        sum(finding.status == word for finding in findings)
        for word in (FindingStatus.ERROR, FindingStatus.WARNING)
    )
    summary = f"{count(errors, 'error')}, {count(warned, 'warning')}." if errors or warned else "All is well."
    if "checks" not in answer.absent:
        return Reply(answer, [*lines, "", summary])
    trial = [] if errors else [next_line(f"try each check once: {workspace.line('doctor', '--run')}")]
    return Reply(answer, [*lines, "", f"{summary} No check was run.", *trial])


def _wrapped(line: str, margin: str) -> list[str]:
    """A tool's own output stays on one line, and so does a command or a path to copy."""
    return (
        [margin + line]
        if line.startswith(("| ", "log: ", "The old bytes"))
        else paragraph(line, margin) or [""]
    )
