"""Runs the project's own formatters on the files that init has created, so that its checks pass them."""

import posixpath
from contextlib import suppress

from epicgate.checks.toolchain import Toolchain
from epicgate.config.globs import Globs
from epicgate.ecosystems import check_environment
from epicgate.ecosystems.recipe import Recipe
from epicgate.errors import GateError
from epicgate.state.workspace import Workspace
from epicgate.system.asking import NoAnswer, ask

_SECONDS = 60


def tidy(workspace: Workspace, recipe: Recipe, created: list[str]) -> None:
    """Leaves a file as it is if its formatter is missing or fails. The boundary will then say so."""
    uses = {use.mend: use for each in recipe.uses.values() for use in each if use.mend and not use.call.cwd}
    toolchain = Toolchain(Workspace(workspace.cwd, workspace.program))
    # A linter's own comments go in first, since they can make a line too long.
    for line, use in sorted(uses.items(), key=lambda pair: pair[1].purpose == "format"):
        if chosen := Globs([use.mendable]).select(created):
            with suppress(GateError, NoAnswer):
                argv = toolchain.argv(line, [posixpath.join(".", path) for path in chosen])
                environment = toolchain.tools(line).environment(workspace) | check_environment()
                ask(argv, workspace.repo.root, environment, seconds=_SECONDS)
