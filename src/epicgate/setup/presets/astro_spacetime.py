"""Configures an Astro site in Source/, with a scraper and a SpacetimeDB module in Maintain/.

A part that the project does not have is left out.
"""

import os
import re
import shlex
from fnmatch import fnmatchcase

from epicgate.config.commands import stem
from epicgate.config.globs import escape
from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.imports import imported_by
from epicgate.ecosystems.lines import ProjectCall, commands_in
from epicgate.ecosystems.node.builds import astro_folder
from epicgate.ecosystems.node.managers import Manager, manager_of
from epicgate.ecosystems.node.spacetime import DENIED, MODULE_COMMENT
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.recipe import Recipe
from epicgate.setup.ci.judgement import Judge

_TSCONFIG = "Maintain/tsconfig.json"
_MODULE = "Maintain/Spacetime"
_SCRAPER = "Maintain/Source/Command/Scrape.ts"
_PARSERS = "Maintain/Source/Parser/*.ts"
_STORAGE = "Maintain/Storage/"
_GENERATED = ("Source/Generated/", "Source/content.config.ts", "Maintain/Source/Model/Generated/")
_GENERATORS = "Maintain/Source/Command/Generate*.ts"
_BANNER = re.compile(r"(?i)do not edit|@generated|auto-?generated|generated (by|from|file)")
_NODE_FOLDER = "~/tools/node-v26.5.1/bin"


def fits(project: ProjectFiles) -> bool:
    return project.depends_on("astro") and project.has(_TSCONFIG) and project.has(_MODULE)


def recipe(project: ProjectFiles) -> Recipe:
    made = Recipe()
    manager = manager_of(project)
    execute = "pnpm exec " if manager.name == "pnpm" else manager.execute
    has_site = project.depends_on("astro") or bool(project.matching("astro.config.*"))
    has_prettier = project.depends_on("prettier") or bool(project.matching(".prettier*", "prettier.config.*"))
    if project.has("package.json"):
        made.found.append(manager.name)
        made.install = manager.install
        made.node["version"] = ">=22.23.4"
        if project.has(os.path.expanduser(_NODE_FOLDER)):
            made.node["path"] = [_NODE_FOLDER]
    _add_generator(made, project, manager, has_prettier)
    if project.has(_TSCONFIG):
        made.found.append(_TSCONFIG)
        made.step(
            "types",
            "An edit to one file can show its error in another, so this checks them all.",
            f"{manager.execute}tsc --noEmit --pretty false -p {_TSCONFIG}",
            inputs=["Maintain/Source/", "**/*.{ts,js,mjs,json}"],
            config=[_TSCONFIG],
            timeout=300,
            isolate=True,
        )
        made.change("typescript", ["Maintain/Source/**/*.ts"], "types")
    if project.has(_MODULE):
        _add_module(made)
    if has_prettier:
        made.found.append("prettier")
        checking = f"{execute}prettier --check"
        made.step(
            "format", "narrow checks only the changed files.", f"{checking} .", narrow=f"{checking} {{files}}"
        )
        made.change(
            "style",
            ["**/*.{ts,mjs,json,css,yaml}", *["**/*.astro"] * project.depends_on("prettier-plugin-astro")],
            "format",
        )
        made.check("docs", "Only the changed files.", f"{checking} {{files}}")
        made.change("docs", ["**/*.md", "!Source/Content/"], "docs")
    _add_scripts(made, project)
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
        MODULE_COMMENT,
        "spacetime build",
        cwd=_MODULE,
        inputs=[f"{_MODULE}/"],
        writes=[f"{_MODULE}/spacetimedb/dist/"],
        fail_on=["tsc not found"],
        isolate=True,
    )
    made.change("module", [f"{_MODULE}/spacetimedb/src/"], "module")
    made.deny = list(DENIED)


def _add_site(made: Recipe, project: ProjectFiles, manager: Manager, execute: str) -> None:
    output = astro_folder(project, "outDir", "dist/")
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
    if project.depends_on("@astrojs/check"):
        made.step(
            "site-types",
            "astro build passes a page with a type error. narrow defers this until `warm` exists.",
            f"{execute}astro check",
            warm=".astro/types.d.ts",
            writes=[".astro/"],
            lock="astro",
            isolate=True,
        )
    else:
        made.notes.append(
            "Nothing checks the types in .astro files. Add @astrojs/check, and a check that runs it."
        )
    source = "Source/" if project.has("Source") else astro_folder(project, "srcDir", "src/")
    made.change(
        "site", [source + "**/*.{astro,css,ts,tsx}", *project.matching("astro.config.*")], "site-types"
    )


def _add_generator(made: Recipe, project: ProjectFiles, manager: Manager, has_prettier: bool) -> None:
    generators = project.matching(_GENERATORS)
    known = list(filter(project.has, _GENERATED))
    others = [
        path
        for path in _generated_files(project, generators)
        if not project._replace(files=[path]).matching(*known)
    ]
    # A generated file that prettier checks would fail every boundary.
    exposed = [path for path in others if has_prettier and not _prettier_ignores(project, path)]
    made.generated = [*known, *(escape(path) for path in others if path not in exposed)]
    made.notes += [
        f"{path} is generated. List it in .prettierignore, then under [generated]." for path in exposed
    ]
    has_script = "generate" in project.package_table("scripts")
    if (has_script or generators) and (known or others):
        lines = " && ".join(shlex.join(["node", path]) for path in generators)
        run = f"{manager.name} run generate" if has_script else lines
        made.check(
            "generate", "Only this may change what it writes.", run, writes=[*known, *map(escape, others)]
        )
        imported = {
            path for paths in imported_by(project.root, generators, project.files).values() for path in paths
        }
        sources = sorted({*generators, *imported} - {*others, *project.matching(*known)})
        if sources:
            made.change("generator", [*map(escape, sources)], "generate")


def _generated_files(project: ProjectFiles, generators: list[str]) -> list[str]:
    """Returns the sources that say that they are generated, and the module's that a generator names."""
    code = re.sub(r"""(from|import)\s*\(?["'][^"']*["']""", "", project.text(*generators))
    named = tuple(f"/{name.lstrip('./')}" for name in re.findall(r"""["'`]([\w./-]+\.ts)["'`]""", code))
    return [
        path
        for path in project.matching("{Source,Maintain}/**/*.ts", f"!{_GENERATORS}")
        if _BANNER.search(" ".join(re.findall(r"(?m)^\s*(?://|/?\*).*", project.text(path)[:300])))
        or (path.startswith(_MODULE) and path.endswith(named))
    ]


def _prettier_ignores(project: ProjectFiles, path: str) -> bool:
    entries = (
        line.strip().strip("/").removeprefix("**/") for line in project.text(".prettierignore").splitlines()
    )
    return any(fnmatchcase(f"/{path}/", f"*/{entry}/*") for entry in entries if entry)


def _add_scripts(made: Recipe, project: ProjectFiles) -> None:
    """Adds whatever else the `check` and `test` scripts run, such as a test of the schema."""
    judge, scripts = Judge(project, ecosystems()), project.package_table("scripts")
    taken = set()
    for name in filter(scripts.__contains__, ("check", "test")):
        for call in commands_in(ProjectCall(scripts[name], name=name)):
            judgement = judge.judge(call)
            made.left_out += judgement.left_out
            for use in (use for step in judgement.steps for use in step.uses):
                is_ours = (
                    use.tool in ("astro check", "prettier") or _TSCONFIG.partition("/")[0] in use.call.text
                )
                is_ours &= use.tool in ("astro check", "prettier", "tsc") and _MODULE not in use.call.text
                if not is_ours and use.call.text not in taken:
                    taken.add(use.call.text)
                    keys = {"cwd": use.call.cwd, "env": dict(use.call.env), "isolate": True}
                    step = made.step(name, f"From the `{name}` script.", use.call.text, **keys)
                    made.change("typescript", ["Maintain/Source/**/*.ts"], step)
                    if project.has(_MODULE):
                        made.change("module", [f"{_MODULE}/spacetimedb/src/"], step)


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
