"""Works out which builds each of a workspace's checks needs, and what a build writes."""

import posixpath
import re
from collections.abc import Iterator

from epicgate.config.globs import escape
from epicgate.ecosystems.node.managers import manager_of, members_of, tsconfigs
from epicgate.ecosystems.node.manifest import section
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.recipe import Recipe, labelled
from epicgate.ecosystems.steps import (
    ToolKind,
    below,
    is_inside,
)

_DEPENDENCIES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")


def outputs(project: ProjectFiles, cwd: str) -> list[str]:
    """Returns the patterns for what a build in this folder writes, in its members too."""
    if project.depends_on("astro", cwd):
        return [below(cwd, astro_folder(project.within(cwd), "outDir", "dist/")), below(cwd, ".astro/")]
    if project.depends_on("next", cwd):
        return [below(cwd, ".next/"), below(cwd, "next-env.d.ts")]
    members = members_of(project, cwd)
    found = []
    for folder in [cwd, *members]:
        declared = tsconfigs(project).options(posixpath.join(folder, "tsconfig.json")).get("outDir")
        names = _built_folders(project, folder) or [folder_pattern(declared, "dist/")]
        if project.has(posixpath.join(folder, "dist")):
            names.append("dist/")
        parent = posixpath.dirname(folder)
        siblings = [each for each in members if posixpath.dirname(each) == parent]
        for name in names:
            alike = below(parent, f"*/{name}")
            is_safe = folder != cwd and siblings[1:] and not project.matching(alike)
            found.append(alike if is_safe else below(folder, name))
    return [pattern for pattern in dict.fromkeys(found) if not project.matching(pattern)]


def astro_folder(project: ProjectFiles, name: str, default: str) -> str:
    """Finds a setting that is a plain string in Astro's config, which is JavaScript and is never run."""
    code = project.text(*project.matching("astro.config.*"))
    found = re.search(rf"""(?m)^(?:(?!//|/\*).)*?\b{name}["']?\s*:\s*["']([^"'\n]+)["']""", code)
    return folder_pattern(found[1] if found else None, default)


def folder_pattern(setting: object, default: str) -> str:
    """Returns the pattern for the folder that a setting names, if that is a plain path below this one."""
    is_plain = isinstance(setting, str) and setting.isprintable() and not re.search(r"[$\\]", setting)
    folder = posixpath.normpath(str(setting)) if is_plain else "."
    return default if re.match(r"/|\.\.?(/|$)", folder) else f"{escape(folder)}/"


def dependencies_first(project: ProjectFiles, members: list[str]) -> list[str]:
    graph = _graph(project, members)
    return sorted(members, key=lambda member: len(_reached(graph, member)))


def add_needs(project: ProjectFiles, top: str, recipe: Recipe) -> None:
    """Gives each check the builds whose output it imports, so that it works in a fresh clone."""
    members = members_of(project, top)
    graph = _graph(project, members)
    builders = {
        use.call.cwd: name
        for name in reversed(recipe.steps)
        for use in recipe.uses.get(name, [])
        if use.purpose == ToolKind.BUILD and is_inside(use.call.cwd, top)
    }
    made: dict[str, str] = {}

    def build_of(folder: str) -> list[str]:
        """Returns the check that builds this package: one of its own if it can be built alone."""
        step = builders.get(folder) or builders.get(top)
        scripts = project.package_table("scripts", folder=folder)
        alone = step and recipe.keys(step).get("cwd", "") == folder
        if step and folder in builders and not alone and "build" in scripts and folder not in made:
            made[folder] = step  # ends a circle of dependencies
            run = f"{manager_of(project.within(top)).name} run build"
            shared = [escape(path) for path in project.matching(below(top, "*.{json,ts,js,mjs,yaml}"))]
            made[folder] = recipe.check(
                labelled(folder, "build"),
                "",
                run,
                cwd=folder,
                part_of=step,
                needs=[need for need in needs_of(_reached(graph, folder)) if need != step],
                inputs=[*(below(each, "") for each in [folder, *_reached(graph, folder)]), *shared],
                writes=outputs(project, folder),
            )
        return [made.get(folder, step)] if step else []

    def needs_of(folders: list[str]) -> list[str]:
        return [
            *dict.fromkeys(n for each in folders if _built_folders(project, each) for n in build_of(each))
        ]

    for name, uses in list(recipe.uses.items()):
        imported = [
            folder
            for use in uses
            if use.purpose != ToolKind.FORMAT and use.tool != "biome" and is_inside(use.call.cwd, top)
            if use.purpose != ToolKind.BUILD or use.call.cwd != top
            for folder in _imported(project, graph, top, use.call.cwd, use.purpose)
        ]
        if recipe.in_narrow(name):
            needs = needs_of(imported)
        else:  # at the boundary, the whole build has run or is about to
            built = [each for each in imported if _built_folders(project, each)]
            needs = [*dict.fromkeys(filter(None, (builders.get(f) or builders.get(top) for f in built)))]
        if needs := [need for need in needs if name not in _all_needs(recipe, need)]:
            recipe.keys(name)["needs"] = needs


def _all_needs(recipe: Recipe, check: str) -> set[str]:
    return {check}.union(*(_all_needs(recipe, need) for need in recipe.keys(check).get("needs", [])))


def _imported(
    project: ProjectFiles, graph: dict[str, list[str]], top: str, cwd: str, purpose: ToolKind
) -> Iterator[str]:
    """Yields the packages whose entry points a check in this folder may read."""
    inside = [member for member in graph if is_inside(member, cwd)]
    owner = project.nearest(cwd, "package.json") or top
    folders = [each for member in inside or [owner] for each in _reached(graph, member)]
    mapped = section(tsconfigs(project).options(posixpath.join(cwd, "tsconfig.json")), "paths")
    if purpose == ToolKind.TYPES:  # `paths` leads tsc to the sources
        folders = [each for each in folders if project.package(each).get("name") not in mapped]
    yield from dict.fromkeys(folders)
    own = "|".join(re.escape(folder.rstrip("/")) for folder in _built_folders(project, owner))
    name = str(project.package(owner).get("name"))
    name = "(?!)" if name in mapped else rf"""{re.escape(name)}(/[^"']*)?"""
    if own and purpose in (ToolKind.TEST, ToolKind.TYPES):
        tests = below(owner, "**/{test,tests,__tests__,*.test.*,*.spec.*}")
        files = project.matching(tests)[:200] if purpose == ToolKind.TEST else []
        sources = project.matching(below(owner, "src/**/*.{js,mjs,ts,mts,tsx}"))[:200]
        pattern = rf"""(from |require\(|import\()["']({name}|\.\.|[./]+/({own})(/[^"']*)?)["']"""
        # In a source, only a statement counts, since its comments show how others import the package.
        statement = rf"""(?m)^(import |export |}} ).*from ["']{name}["']"""
        if re.search(pattern, project.text(*files)) or re.search(statement, project.text(*sources)):
            yield owner


def _graph(project: ProjectFiles, members: list[str]) -> dict[str, list[str]]:
    named = {str(project.package(member).get("name")): member for member in members}
    wanted = {member: project.package_table(*_DEPENDENCIES, folder=member) for member in members}
    return {member: [named[name] for name in wanted[member] if name in named] for member in members}


def _reached(graph: dict[str, list[str]], member: str) -> list[str]:
    found = list(graph.get(member, []))
    for each in found:
        found += [other for other in graph[each] if other not in found]
    return [each for each in found if each != member]


def _built_folders(project: ProjectFiles, folder: str) -> list[str]:
    """Returns the folders of a package's entry points that git does not hold, which a build must make."""
    package = project.package(folder)
    entries = str([package.get(key) for key in ("main", "module", "types", "typings", "exports")])
    tops = dict.fromkeys(re.findall(r"'(?:\./)?(\w[\w.-]*)/[^']*\.\w+'(?!:)", entries))
    return [f"{top}/" for top in tops if not project.matching(below(folder, f"{top}/"))]
