"""Configures a project with nothing else to run, since a boundary with no step refuses to seal."""

import re

from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.recipe import Recipe

# git grep exits 1 when it finds nothing, and above 1 when it could not look.
_NO_MARKERS = "git grep --untracked -nIE '^(<{7}|>{7})( |$)'; test $? -eq 1"


def add_to(recipe: Recipe, project: ProjectFiles) -> None:
    markers = recipe.step("conflicts", "Fails on a merge conflict's markers, in any text file.", _NO_MARKERS)
    if not recipe.changes:
        recipe.change("everything", ["**"], markers)
    if target := re.search(r"(?m)^(test|check)\s*:(?!=)", project.text("GNUmakefile", "Makefile")):
        recipe.found.append("make")
        recipe.step("test", "The Makefile's own target.", f"make {target[1]}", timeout=900)
    else:
        recipe.notes.append(
            "No tests or build were found, so the boundary only looks for conflict markers. "
            "Add yours to [boundary] steps."
        )
