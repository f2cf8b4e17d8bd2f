"""Declares init, doctor and schema."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from epicgate.checks.outcomes import Outcome
from epicgate.commands.answer import Answer
from epicgate.commands.spec import Help
from epicgate.ecosystems.recipe import Recipe
from epicgate.ecosystems.steps import LeftOut
from epicgate.output.text import (
    Cell,
    Line,
    Spelling,
    Verbatim,
    dim,
    heading,
    next_line,
    paragraph,
    status,
    table,
    warnings,
)
from epicgate.setup.findings import Finding, FindingStatus, exit_for
from epicgate.setup.init import Written, WrittenStatus
from epicgate.state.workspace import Workspace
from epicgate.wording import count

_MARGIN = " " * 21


class InitAnswer(Answer):
    files: list[Written]
    found: list[str]  # the toolchains
    left_out: list[LeftOut]  # what the project runs, and the boundary will not
    warnings: list[str]
    _recipe: Recipe | None  # None if there was an epic.toml already

    def render(self, spell: Spelling) -> list[Line]:
        from epicgate.setup.render import by_reason

        lines = table([[file.status, spell.typed(file.path)] for file in self.files])
        if recipe := self._recipe:
            rows = [
                [name, ", ".join(keys["run"]) or dim("at the boundary")]
                for name, keys in recipe.changes.items()
            ]
            lines += ["", f"Found: {', '.join(self.found) or 'no toolchain'}"]
            lines += ["narrow, by change type:", *table(rows), f"boundary: {', '.join(recipe.steps)}"]
            for why, whats in by_reason(self.left_out).items():
                lines += [
                    f"Left to CI, since {why}:",
                    *(f"  {line}" for what in whats for line in what.split("\n")),
                ]
        lines += ["", *warnings(self.warnings)]
        if self._recipe:
            return [
                *lines,
                next_line(f"read epic.toml, then try each check: {spell.line('doctor', '--run')}"),
            ]
        written = any(file.status in (WrittenStatus.CREATED, WrittenStatus.UPDATED) for file in self.files)
        first = "commit these files, then " if written else ""
        return [*lines, next_line(f"{first}check the set-up: {spell.line('doctor')}")]


class DoctorAnswer(Answer):
    findings: list[Finding]
    checks: list[Outcome]  # empty without `run`
    _ran: bool

    def render(self, spell: Spelling) -> list[Line]:
        lines = [line for finding in self.findings for line in _finding_lines(finding)]
        statuses = [finding.status for finding in self.findings]
        errors, warned = statuses.count(FindingStatus.ERROR), statuses.count(FindingStatus.WARNING)
        summary = (
            f"{count(errors, 'error')}, {count(warned, 'warning')}." if errors or warned else "All is well."
        )
        if self._ran:
            return [*lines, "", summary]
        trial = [] if errors else [next_line(f"try each check once: {spell.line('doctor', '--run')}")]
        return [*lines, "", f"{summary} No check was run.", *trial]


class SchemaAnswer(Answer):
    json_schema: dict[str, Any]

    def render(self, spell: Spelling) -> list[Line]:
        return list(map(Verbatim, json.dumps(self.json_schema, indent=2).splitlines()))


def init(
    workspace: Workspace,
    *,
    preset: Annotated[
        str | None, Help("astro-spacetime, javascript, python, cargo, go or minimal.", "NAME", "python")
    ] = None,
    agent: Annotated[
        Sequence[str],
        Help("Also set up claude, codex, copilot, cursor, gemini, hermes or opencode.", "NAME", "claude"),
    ] = (),
) -> InitAnswer:
    """Write epic.toml and tasks.py from what the project has.

    A file that exists is kept, so it is safe to run again, for instance to add an agent.
    """
    from epicgate.setup.init import initialise_with

    done = initialise_with(workspace, preset, list(agent))
    return InitAnswer(
        files=done.files,
        found=done.recipe.found if done.recipe else [],
        left_out=done.recipe.left_out if done.recipe else [],
        warnings=done.warnings,
        _recipe=done.recipe,
    )


def doctor(
    workspace: Workspace,
    *,
    run: Annotated[bool, Help("Also run every check once, and show that the boundary can fail.")] = False,
) -> DoctorAnswer:
    """Check the tools, dependencies, ignore files and config.

    Mends nothing, and runs no check without --run. Exits 2 for a mistake in epic.toml, 3 if the machine lacks
    something, 1 for a wrong ignore file or a check that fails, and 0 if there are only warnings.
    """
    from epicgate.setup.doctor import examine
    from epicgate.setup.trial import try_checks

    findings, checks = examine(workspace), []
    if run:
        trial = try_checks(workspace)
        findings, checks = [*findings, *trial.findings], trial.outcomes
    return DoctorAnswer(findings=findings, checks=checks, exit_code=exit_for(findings), _ran=run)


def schema(workspace: Workspace) -> SchemaAnswer:
    """Print the JSON Schema of epic.toml, for editors."""
    from epicgate.config.schema import json_schema

    return SchemaAnswer(json_schema=json_schema())


def _finding_lines(finding: Finding) -> list[Line]:
    topic = f"{finding.topic:<10}".rjust(19 - len(finding.status))
    first, *rest = (part for line in finding.message.split("\n") for part in _wrapped(line))
    start: list[Cell] = ["  ", status(finding.status), topic, first.removeprefix(_MARGIN)]
    lines: list[Line] = [start, *rest]
    if finding.next:  # on one line, so that it can be copied
        lines.append([_MARGIN, heading("Next: "), finding.next])
    return lines


def _wrapped(line: str) -> list[str]:
    """A tool's own output stays on one line, and so does a command or a path to copy."""
    if line.startswith(("| ", "log: ", "The old bytes")):
        return [_MARGIN + line]
    return paragraph(line, _MARGIN) or [""]
