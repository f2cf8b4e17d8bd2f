"""Sets up a project and checks its set-up: init, doctor and schema."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from epicgate.api.answer import Answer
from epicgate.checks.outcomes import Outcome
from epicgate.setup.findings import Finding, exit_for
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.ecosystems.steps import LeftOut
    from epicgate.setup.init import Initialised
    from epicgate.setup.written import Written


class InitAnswer(Answer):
    files: list[Written]
    found: list[str]  # the toolchains
    left_out: list[LeftOut]  # what the project runs, and the boundary will not
    warnings: list[str]
    detail: Initialised


class DoctorAnswer(Answer):
    findings: list[Finding]
    checks: list[Outcome]  # only with `run`


class SchemaAnswer(Answer):
    json_schema: dict[str, Any]


def init(workspace: Workspace, *, preset: str | None = None, agent: Sequence[str] = ()) -> InitAnswer:
    """Writes epic.toml and tasks.py from what the project has. A file that exists is kept."""
    from epicgate.setup.init import initialise_with

    done = initialise_with(workspace, preset, list(agent))
    found = done.recipe.found if done.recipe else []
    left_out = list(dict.fromkeys(done.recipe.left_out)) if done.recipe else []
    return InitAnswer(files=done.files, found=found, left_out=left_out, warnings=done.warnings, detail=done)


def doctor(workspace: Workspace, *, run: bool = False) -> DoctorAnswer:
    """Checks the tools, dependencies, ignore files and config. With `run`, it also tries every check."""
    from epicgate.setup.doctor import examine

    findings = examine(workspace)
    if not run:
        return DoctorAnswer(findings=findings, checks=[], absent=("checks",), exit_code=exit_for(findings))
    from epicgate.setup.trial import try_checks

    trial = try_checks(workspace)
    findings += trial.findings
    return DoctorAnswer(findings=findings, checks=trial.outcomes, exit_code=exit_for(findings))


def schema(workspace: Workspace) -> SchemaAnswer:
    """Returns the JSON Schema of epic.toml."""
    from epicgate.config.schema import json_schema

    return SchemaAnswer(json_schema=json_schema())
