"""Asks a project's formatter what it would skip, so that the gate need not know which formatter it is."""

from epicgate.checks.prettier.files import runs_prettier, unchecked
from epicgate.config.model import Check
from epicgate.state.workspace import Workspace
from epicgate.tree.scan import Scan


def runs_formatter(workspace: Workspace, check: Check) -> bool:
    """Says whether the check starts a formatter that can be asked about its ignore list."""
    return runs_prettier(workspace, check)


def skipped_files(workspace: Workspace, check: Check, files: list[str]) -> dict[str, str]:
    """Returns the files that the check would accept as arguments and not look at, each with the reason."""
    return unchecked(workspace, check, files)


def ignore_list_fault(workspace: Workspace, scan: Scan) -> str:
    """Says how the ignore list exposes generated files or hides sources. It is empty if all is well."""
    from epicgate.checks.prettier.ignores import ignore_problems

    problems = ignore_problems(workspace, scan)
    lines = [line for problem in problems for line in (problem.message, f"Mend: {problem.mend}")]
    return "\n".join(["the ignore list is wrong", *lines]) if lines else ""
