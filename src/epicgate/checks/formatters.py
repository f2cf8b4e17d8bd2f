"""Asks a project's formatters what they would skip, so that the gate need not know which they are."""

from epicgate.checks.toolchain import Toolchain
from epicgate.config.model import Check
from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.runtime import Formatter, IgnoreProblem
from epicgate.state.workspace import Workspace
from epicgate.tree.scan import Scan


def runs_formatter(workspace: Workspace, check: Check) -> bool:
    """Says whether the check starts a formatter that can be asked about its ignore list."""
    return any(each.is_run_by(check) for each in _formatters(workspace))


def formatters_in_use(workspace: Workspace) -> str:
    """Names the project's formatters that can be asked. It is empty if there is none."""
    return " and ".join(each.name for each in _formatters(workspace) if each.is_used())


def skipped_files(workspace: Workspace, check: Check, files: list[str]) -> dict[str, str]:
    """Returns the files that the check would accept as arguments and not look at, each with the reason."""
    return {path: why for each in _formatters(workspace) for path, why in each.skipped(check, files).items()}


def ignore_problems(workspace: Workspace, scan: Scan) -> list[IgnoreProblem]:
    """Returns where the ignore lists expose generated files, or hide sources."""
    return [problem for each in _formatters(workspace) for problem in each.ignore_problems(scan)]


def ignore_list_fault(workspace: Workspace, scan: Scan) -> str:
    """Returns the `ignore_problems` as a step's output. It is empty if there is none."""
    problems = ignore_problems(workspace, scan)
    lines = [line for problem in problems for line in (problem.message, f"Mend: {problem.mend}")]
    return "\n".join(["the ignore list is wrong", *lines]) if lines else ""


def _formatters(workspace: Workspace) -> list[Formatter]:
    host = Toolchain(workspace)
    return [formatter for each in ecosystems() if (formatter := each.formatter(host))]
