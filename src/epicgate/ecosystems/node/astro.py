"""Configures SpacetimeDB modules, and fills in the template for an Astro site that has one."""

import posixpath
import re
import shlex
import tomllib
from fnmatch import fnmatchcase
from importlib.resources import files

from epicgate.config.globs import escape
from epicgate.ecosystems.node.builds import astro_folder
from epicgate.ecosystems.node.managers import manager_of
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.recipe import Keys, Recipe
from epicgate.ecosystems.steps import ProjectCall, below, is_inside

_BANNER = re.compile(r"(?im)^\s*(//|/?\*).*(do not edit|@generated|auto-?generated|generated (by|from|file))")
_DENIED = ("spacetime publish", "spacetime start")


def spacetime_modules(project: ProjectFiles) -> list[str]:
    """Returns the folders of SpacetimeDB modules. Unlike a client, a module imports the server half."""
    return [
        folder
        for folder in project.folders_with("package.json", "Cargo.toml")
        if "spacetimedb/server" in project.text(posixpath.join(folder, "src/index.ts"))
        or re.search(r"(?m)^spacetimedb\s*=", project.text(posixpath.join(folder, "Cargo.toml")))
    ]


def add_modules(project: ProjectFiles, top: str, recipe: Recipe) -> None:
    for folder in (each for each in spacetime_modules(project) if is_inside(each, top)):
        recipe.add_found("SpacetimeDB")
        recipe.deny = list(_DENIED)
        name = recipe.step(
            "module",
            "Without the module's own tsc, the build checks no types and can still exit 0.",
            f"spacetime build -p {shlex.quote(f'./{folder}')}",
            writes=[below(folder, "dist/"), below(folder, "target/")],
            fail_on=["tsc not found"],
        )
        recipe.change("module", [below(folder, "src/")], name)


def template(project: ProjectFiles, preset: str | None) -> Recipe | None:
    """Returns astro-spacetime.toml, less the tables and paths that the project has no files for."""
    fits = project.depends_on("astro") and all(
        map(project.has, ("Maintain/tsconfig.json", "Maintain/Spacetime"))
    )
    if not (preset or fits):
        return None
    manager, scripts = manager_of(project), project.package_table("scripts")
    execute = "pnpm exec " if manager.name == "pnpm" else manager.execute
    text = files(__package__).joinpath("astro-spacetime.toml").read_text()
    for name, value in {
        "BUILD": f"{manager.name} run build" if "build" in scripts else f"{execute}astro build",
        "RUN": f"{manager.name} run",
        "EXEC ": execute,
        "BARE ": manager.execute,
        "OUTPUT": astro_folder(project, "outDir", "dist/"),
        "SOURCE/": "Source/" if project.has("Source") else astro_folder(project, "srcDir", "src/"),
    }.items():
        text = text.replace(f"@{name}", value.replace("\\", "\\\\").replace('"', '\\"'))
    tables = tomllib.loads(text)
    generated = [*filter(project.has, tables["checks"]["generate"]["writes"]), *_bannered(project)]
    tables["checks"]["generate"]["writes"] = generated
    if not project.depends_on("prettier-plugin-astro"):
        tables["changes"]["style"]["paths"].remove("**/*.astro")

    recipe = Recipe(found=["Astro"], node=tables["node"], install=manager.install)
    for name, keys in tables["checks"].items():
        if _is_wanted(project, keys):
            recipe.check(name, keys.pop("comment", ""), **keys)
    for name, keys in tables["changes"].items():
        if _is_wanted(project, keys):
            recipe.change(name, keys["paths"], *keys["run"])
    recipe.steps = [name for name in tables["boundary"]["steps"] if name in recipe.checks]
    recipe.generated = [*(recipe.keys("site")["writes"][:1] if "site" in recipe.checks else []), *generated]
    recipe.storage = tables["storage"]["paths"] if "scrape" in recipe.checks else []
    recipe.deny = list(_DENIED) if "module" in recipe.checks else []
    recipe.also = [ProjectCall(scripts[name], name=name) for name in ("check", "test") if name in scripts]
    return recipe


def _is_wanted(project: ProjectFiles, keys: Keys) -> bool:
    """Takes a table's `if` out, and says whether it holds: a file, a dependency or a script has that name."""
    name, _, text = str(keys.pop("if")).partition(" has ")
    if found := project.matching(name):
        return text in project.text(*found) if text else True
    return project.depends_on(name) or name in project.package_table("scripts")


def _bannered(project: ProjectFiles) -> list[str]:
    """Returns the module's sources that say that they are generated, and that prettier is told to skip."""
    ignored = [
        line.strip().strip("/").removeprefix("**/") for line in project.text(".prettierignore").split()
    ]
    return [
        escape(path)
        for path in project.matching("Maintain/Spacetime/**/*.ts")
        if _BANNER.search(project.text(path)[:300])
        and any(fnmatchcase(f"/{path}/", f"*/{entry}/*") for entry in ignored)
    ]
