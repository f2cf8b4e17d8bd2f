"""Tells init about JavaScript and TypeScript."""

import posixpath
import shlex
from collections.abc import Iterator

from epicgate.ecosystems.node import builds
from epicgate.ecosystems.node.astro import add_modules, spacetime_modules
from epicgate.ecosystems.node.managers import PACKAGES, depends_on, manager_of, members_of, top_of, tsconfigs
from epicgate.ecosystems.node.tools import STYLE_TOOLS, tsconfig_of
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.recipe import Recipe, labelled
from epicgate.ecosystems.steps import (
    ProjectCall,
    ToolKind,
    below,
    is_inside,
)

_UNTYPED = "**/*.{js,mjs,cjs}"
_TYPE_SCRIPTS = ("typecheck", "type-check", "check-types", "check:types", "types:check", "test:types")
_FORMAT_SCRIPTS = ("format:check", "check:format", "prettier:check", "format-check", "fmt:check")
# With no "type" in package.json, `node --check FILE` passes any file that has an import.
_EITHER_SYNTAX = (
    "node --input-type=commonjs --check <{file} 2>/dev/null || node --input-type=module --check <{file}"
)


def projects(project: ProjectFiles) -> list[str]:
    """Returns each workspace, and each package outside one that has a lockfile or tests of its own."""
    found = project.outermost(("package.json",))
    members = {member for top in found for member in members_of(project, top)}
    for folder in project.folders_with("package.json"):
        is_own = top_of(project, folder) == folder or "test" in project.package_table(
            "scripts", folder=folder
        )
        if is_own and folder not in (*found, *members):
            found.append(folder)
            members.update(members_of(project, folder))
    modules = spacetime_modules(project)
    return [folder for folder in found if folder not in modules or not folder]


def usual(project: ProjectFiles, folder: str) -> Iterator[ProjectCall]:
    types = list(_script(project, folder, *_TYPE_SCRIPTS))
    yield from types or _type_checks(project, folder)
    yield from _script(project, folder, "check")
    yield from _script(project, folder, "lint")
    yield from _script(project, folder, *_FORMAT_SCRIPTS)
    yield from _script(project, folder, "build")
    tests = list(_script(project, folder, "test"))
    has_tests = project.matching(below(folder, "**/{*.test.*,*.spec.*,__tests__}"))
    runners = (line for line in ("vitest run", "jest") if project.depends_on(line.split()[0], folder))
    yield from tests or [ProjectCall(line, folder) for line in runners if has_tests]
    for name, line in (("eslint", "."), ("oxlint", ""), ("biome", "check"), ("oxfmt", "--check")):
        has_settings = project.settings(folder, STYLE_TOOLS[name].settings.replace(",.editorconfig", ""))
        if project.depends_on(PACKAGES.get(name, name), folder) and has_settings:
            yield ProjectCall(f"{name} {line}".strip(), folder)
    if project.depends_on("prettier", folder):
        yield ProjectCall("prettier --check .", folder)
    if project.depends_on("astro", folder) and depends_on(project, folder, "@astrojs/check"):
        yield ProjectCall("astro check", folder)


def _script(project: ProjectFiles, top: str, *names: str) -> Iterator[ProjectCall]:
    """Yields the command for the first of these scripts that exists: the root's, or else the members'."""
    manager = manager_of(project.within(top))
    members = builds.dependencies_first(project, members_of(project, top))
    for name in names:
        bodies = {f: project.package_table("scripts", folder=f).get(name, "") for f in [top, *members]}
        having = [folder for folder, body in bodies.items() if body and "no test specified" not in body]
        if not having:
            continue
        line = f"{manager.name} run {name}"
        if top in having:
            yield ProjectCall(line, top)
        elif name == "build" and not manager.is_sorted:
            yield from (ProjectCall(line, folder) for folder in having)
        else:
            yield ProjectCall(manager.in_members.format(name), top)
        return


def _type_checks(project: ProjectFiles, top: str) -> Iterator[ProjectCall]:
    """Yields a tsc for each tsconfig that names a file which the nearer ones do not."""
    root = posixpath.join(top, "tsconfig.json")
    modules = spacetime_modules(project)
    folders = [f for f in project.folders_with("tsconfig.json") if is_inside(f, top) and f not in modules]
    files = [posixpath.join(folder, "tsconfig.json") for folder in folders]
    if tsconfigs(project).references(root):
        files = [root]
    else:
        named = project.json(root, comments=True).keys() & {"include", "files"}
        # It is `astro check`'s, or only holds options for the others.
        is_idle = project.depends_on("astro", top) or (files[1:] and not named)
        files = [file for file in files if file != root] + ([root] if root in files and not is_idle else [])
        others = project.matching(*(below(folder, "tsconfig.*.json") for folder in folders))
        files += [file for file in others if project.json(file, comments=True).keys() & {"include", "files"}]
    covered: set[str] = set()
    for file in files:
        folder, name = posixpath.split(file)
        own = tsconfigs(project).named_files(file)
        # With references, -p may check no file at all, and pass.
        is_solution = tsconfigs(project).references(file)
        is_new = is_solution or own - covered or (file == root and not covered)
        if is_new and depends_on(project, folder, "typescript"):
            covered |= own
            chosen = [] if name == "tsconfig.json" else [name] if is_solution else ["-p", name]
            words = ["tsc", "--build" if is_solution else "--noEmit", *chosen, "--pretty", "false"]
            yield ProjectCall(shlex.join(words), folder)


def complete(project: ProjectFiles, top: str, recipe: Recipe) -> None:
    manager = manager_of(project.within(top))
    recipe.add_found(manager.name, top)
    recipe.add_install(top, manager.install)
    add_modules(project, top, recipe)
    _check_types_once(project, top, recipe)
    for name, uses in recipe.uses.items():
        # A script that init cannot read still makes whatever its package builds.
        is_build = uses[0].purpose == ToolKind.BUILD and is_inside(uses[0].call.cwd, top)
        if is_build and (writes := builds.outputs(project, uses[0].call.cwd)):
            recipe.keys(name).setdefault("writes", writes)
    builds.add_needs(project, top, recipe)
    tools = {use.tool for uses in recipe.uses.values() for use in uses if is_inside(use.call.cwd, top)}
    # Node cannot parse JSX, which such projects may keep in .js files.
    has_jsx = any(project.depends_on(name, top) for name in ("react", "preact", "solid-js"))
    is_parsed = tools & {"eslint", "biome", "oxlint"}
    if project.matching(below(top, _UNTYPED)) and not (is_parsed or has_jsx or manager.name == "bun"):
        packages = map(posixpath.dirname, project.matching(below(top, "**/package.json")))
        is_declared = all(project.package(folder).get("type") for folder in packages)
        run = "node --check {file}" if is_declared else _EITHER_SYNTAX
        name = recipe.check(labelled(top, "syntax"), "Parses each changed file.", run, cwd=top)
        recipe.change(labelled(top, "javascript"), [below(top, _UNTYPED)], name)


def _check_types_once(project: ProjectFiles, top: str, recipe: Recipe) -> None:
    """Leaves a tsc to the boundary for the files that narrow's other ones check."""
    checks = {
        name: tsconfigs(project).named_files(tsconfig_of(project, uses[0].call))
        for name, uses in recipe.uses.items()
        if [use.tool for use in uses] == ["tsc"]
        and recipe.in_narrow(name)
        and is_inside(uses[0].call.cwd, top)
    }
    cwds = {name: recipe.uses[name][0].call.cwd for name in checks}
    covered: set[str] = set()
    kept: list[str] = []
    # A step of its own goes before part of a build, and a small one before a large one.
    for name in sorted(checks, key=lambda name: (name not in recipe.steps, len(checks[name]))):
        own = recipe.uses[name][0]
        # Of two in one folder the wider stays, since it also has the files that import the other's.
        beside = (checks[other] for other in checks if cwds[other] == own.call.cwd)
        is_covered = checks[name] <= covered or any(checks[name] < files for files in beside)
        # Its references are not among the files that it names.
        has_more = tsconfigs(project).references(tsconfig_of(project, own.call))
        if checks[name] and is_covered and not has_more:
            recipe.leave_to_boundary(name)
            continue
        inner = [cwds[other] for other in kept if checks[other] & checks[name]]
        if inner := [below(cwd, "!") for cwd in inner if not is_inside(own.call.cwd, cwd)]:
            recipe.unselect(name)
            recipe.change(name, [*own.paths, *inner], name)
        covered |= checks[name]
        kept.append(name)
