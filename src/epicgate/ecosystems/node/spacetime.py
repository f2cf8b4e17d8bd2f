"""Configures SpacetimeDB modules, which `spacetime` builds whatever their language."""

import posixpath
import re
import shlex

from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.recipe import Recipe, below

MODULE_COMMENT = "Without the module's own tsc, the build checks no types and can still exit 0."
DENIED = ("spacetime publish", "spacetime start")


def spacetime_modules(project: ProjectFiles) -> list[str]:
    """Returns the folders of SpacetimeDB modules. Unlike a client, a module imports the server half."""
    return [
        folder
        for folder in project.folders_with("package.json", "Cargo.toml")
        if "spacetimedb/server" in project.text(posixpath.join(folder, "src/index.ts"))
        or re.search(r"(?m)^spacetimedb\s*=", project.text(posixpath.join(folder, "Cargo.toml")))
    ]


def add_module(recipe: Recipe, folder: str) -> None:
    recipe.add_found("SpacetimeDB")
    recipe.deny = list(DENIED)
    name = recipe.step(
        "module",
        MODULE_COMMENT,
        f"spacetime build -p {shlex.quote(f'./{folder}')}",
        writes=[below(folder, "dist/"), below(folder, "target/")],
        fail_on=["tsc not found"],
    )
    recipe.change("module", [below(folder, "src/")], name)
