"""Configures an Astro site in Source/, with a scraper and a SpacetimeDB module in Maintain/.

A part that the project does not have is left out.
"""

import os
import shlex

from epicgate.config.commands import stem
from epicgate.ecosystems.project import ProjectFiles
from epicgate.setup.presets import javascript
from epicgate.setup.presets.recipe import Recipe

_TSCONFIG = "Maintain/tsconfig.json"
_MODULE = "Maintain/Spacetime"
_SCRAPER = "Maintain/Source/Command/Scrape.ts"
_PARSERS = "Maintain/Source/Parser/*.ts"
_STORAGE = "Maintain/Storage/"
_GENERATED = ("Source/Generated/", "Source/content.config.ts", "Maintain/Source/Model/Generated/")
_NODE_FOLDER = "~/tools/node-v26.5.1/bin"


def fits(project: ProjectFiles) -> bool:
    return project.depends_on("astro") and project.has(_TSCONFIG) and project.has(_MODULE)


def recipe(project: ProjectFiles) -> Recipe:
    made = Recipe(generated=list(filter(project.has, _GENERATED)))
    manager = javascript.manager_of(project)
    execute = "pnpm exec " if manager.name == "pnpm" else manager.execute
    has_site = project.depends_on("astro") or bool(project.matching("astro.config.*"))
    has_prettier = project.depends_on("prettier") or bool(project.matching(".prettier*", "prettier.config.*"))
    if project.has("package.json"):
        made.found.append(manager.name)
        made.install = manager.install
        made.node["version"] = ">=22.23.4"
        if project.has(os.path.expanduser(_NODE_FOLDER)):
            made.node["path"] = [_NODE_FOLDER]
    if project.has(_TSCONFIG):
        made.found.append(_TSCONFIG)
        made.step(
            "types",
            javascript.TYPES_COMMENT,
            f"{manager.execute}tsc --noEmit --pretty false -p {_TSCONFIG}",
            inputs=["Maintain/Source/", _TSCONFIG],
            timeout=300,
            isolate=True,
        )
        made.change("typescript", ["Maintain/Source/**/*.ts"], "types")
    if project.has(_MODULE):
        _add_module(made)
    if has_prettier:
        made.found.append("prettier")
        made.step("format", "The whole project.", f"{execute}prettier --check .")
        made.check("docs", "Only the changed files.", f"{execute}prettier --check {{files}}")
        made.change("docs", ["**/*.md", "!Source/Content/"], "docs")
    if has_site:
        _add_site(made, project, manager, execute)
    if project.has(_SCRAPER):
        _add_scraper(made, project)
    if project.has(_STORAGE) or "scrape" in made.checks:
        made.storage = [_STORAGE]
    return made


def _add_module(made: Recipe) -> None:
    made.found.append("SpacetimeDB")
    made.step(
        "module",
        javascript.MODULE_COMMENT,
        "spacetime build",
        cwd=_MODULE,
        inputs=[f"{_MODULE}/"],
        writes=[f"{_MODULE}/spacetimedb/dist/"],
        fail_on=["tsc not found"],
    )
    made.change("module", [f"{_MODULE}/spacetimedb/src/"], "module")
    made.deny = ["spacetime publish", "spacetime start"]


def _add_site(made: Recipe, project: ProjectFiles, manager: javascript.Manager, execute: str) -> None:
    output = javascript.astro_output(project)
    has_script = "build" in project.package_table("scripts")
    made.found.append("Astro")
    made.step(
        "site",
        "Only at the boundary. Two builds at once spoil each other, hence the lock.",
        f"{manager.name} run build" if has_script else f"{execute}astro build",
        timeout=420,
        writes=[output, ".astro/"],
        lock="astro",
    )
    made.generated.insert(0, output)
    javascript.add_astro_check(made, project, execute)
    source = "Source/" if project.has("Source") else javascript.astro_source(project)
    made.change("site", [source + "**/*.{astro,css}"], "site-types")


def _add_scraper(made: Recipe, project: ProjectFiles) -> None:
    sources = sorted(map(stem, project.matching(_PARSERS)))
    if not sources:
        return
    made.step(
        "scrape",
        "Once for each source whose parser was touched, and otherwise never.",
        f"node {_SCRAPER} --source {{stem}}",
        when=[_PARSERS],
        writes=[_STORAGE],
    )
    # A scraper that does not know the flag might ignore it, and scrape for real.
    if "dry-run" in project.text(_SCRAPER):
        source = shlex.quote("feed" if "feed" in sources else sources[0])
        made.check("dry-run", "Stores nothing.", f"node {_SCRAPER} --source {source} --dry-run")
        made.change("command", [_SCRAPER], "dry-run")
