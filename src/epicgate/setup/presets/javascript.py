"""Configures JavaScript and TypeScript: package scripts, tsc, prettier, ESLint, Astro and SpacetimeDB."""

import posixpath
import re
import shlex
from typing import NamedTuple

from epicgate.config.globs import escape
from epicgate.ecosystems.node.manifest import section
from epicgate.ecosystems.node.scripts import PACKAGE_MANAGERS
from epicgate.ecosystems.project import ProjectFiles
from epicgate.setup.presets.recipe import Recipe, below

_TYPED = "**/*.{ts,tsx,mts,cts}"
_UNTYPED = "**/*.{js,mjs,cjs}"
_READ_BY_TSC = "**/*.{ts,tsx,mts,cts,js,jsx,mjs,cjs,json}"
# Such a script never ends, rewrites sources, or is npm's placeholder.
_NO_CHECK = re.compile(
    r"--(watch(All)?|write|fix)(?![=\w-])|\b(tsc|prettier)\b[^&|;]* -w\b|no test specified"
)
TYPES_COMMENT = "An edit to one file can show its error in another, so this checks them all."
MODULE_COMMENT = "Without the module's own tsc, the build checks no types and can still exit 0."


class Manager(NamedTuple):
    name: str
    install: str
    in_members: str  # runs the script {} in each workspace member that has it
    execute: str = ""  # node_modules/.bin is on a check's PATH, but Plug'n'Play has no such folder


def manager_of(project: ProjectFiles) -> Manager:
    lockfiles = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
    locked = [name for file, name in (lockfiles | {"package-lock.json": "npm"}).items() if project.has(file)]
    declared = str(project.package().get("packageManager", "")).partition("@")[0]
    guess = "pnpm" if project.has("pnpm-workspace.yaml") else "npm"
    name = next(name for name in (declared, *locked, guess) if name in PACKAGE_MANAGERS)
    by_npm = "npm run {} --workspaces --if-present"
    frozen = f"{name} install --frozen-lockfile"
    manager = {
        "npm": Manager(name, "npm ci", by_npm),
        "pnpm": Manager(name, frozen, "pnpm --recursive run {}"),
        "bun": Manager(name, frozen, "bun run --filter '*' {}"),
        "yarn": Manager(name, frozen, by_npm),  # version 1 fails in a member that lacks the script
    }[name]
    if name == "yarn" and (project.has(".yarnrc.yml") or "__metadata:" in project.text("yarn.lock")):
        members = "yarn workspaces foreach --all --topological run {}"
        manager = Manager(name, "yarn install --immutable", members, "yarn run ")
    return manager if name in locked else manager._replace(install=f"{name} install")


def recipe(project: ProjectFiles) -> Recipe:
    manager = manager_of(project)
    made = Recipe(found=[manager.name], install=manager.install)
    is_astro = project.depends_on("astro")
    if project.depends_on("eslint") and project.matching("eslint.config.*", ".eslintrc*"):
        made.check("lint-files", "Only the changed files.", f"{manager.execute}eslint {{files}}")
    _add_types(made, project, manager)
    if lint := _script(project, manager, "lint"):
        made.step("lint", "The project's own script.", lint)
    if project.depends_on("prettier"):
        made.found.append("prettier")
        whole = _script(project, manager, "format:check", "check:format", "prettier:check", "format-check")
        made.step("format", "The whole project.", whole or f"{manager.execute}prettier --check .")
        made.check("format-files", "Only the changed files.", f"{manager.execute}prettier --check {{files}}")
        made.change("docs", ["**/*.md"], "format-files")
    if is_astro:
        made.found.append("Astro")
        add_astro_check(made, project, manager.execute)
        made.change("site", [astro_source(project) + "**/*.{astro,ts,tsx}"], "site-types")
    if build := _script(project, manager, "build"):
        made.step(
            "site" if is_astro else "build",
            "Only at the boundary. `writes` must list all that it makes and git does not ignore.",
            build,
            timeout=900,
            writes=_build_outputs(project),
            lock="astro" if is_astro else None,
        )
    if test := _script(project, manager, "test"):
        made.step("test", "Only at the boundary.", test, timeout=900)
    if project.matching(_UNTYPED):
        # Node cannot parse JSX, which such projects may keep in .js files.
        has_jsx = any(map(project.depends_on, ("react", "preact", "solid-js")))
        if "lint-files" not in made.checks and manager.name != "bun" and not has_jsx:
            made.check("syntax", "Parses each changed file.", "node --check {file}")
        made.change("javascript", [_UNTYPED], "lint-files", "syntax")
    return made


def add_astro_check(made: Recipe, project: ProjectFiles, execute: str) -> None:
    if not project.depends_on("@astrojs/check"):
        made.notes.append(
            "Nothing checks the types in .astro files. Add @astrojs/check, and a check that runs it."
        )
        return
    made.check(
        "site-types",
        "astro build passes a page with a type error. narrow defers this until `warm` exists.",
        f"{execute}astro check",
        warm=".astro/types.d.ts",
        writes=[".astro/"],
        lock="astro",
    )


def astro_output(project: ProjectFiles) -> str:
    return _folder_pattern(_astro_setting(project, "outDir"), "dist/")


def astro_source(project: ProjectFiles) -> str:
    return _folder_pattern(_astro_setting(project, "srcDir"), "src/")


def spacetime_modules(project: ProjectFiles) -> list[str]:
    """Returns the folders of SpacetimeDB modules. Unlike a client, a module imports the server half."""
    return [
        folder
        for folder in project.folders_with("package.json", "Cargo.toml")
        if "spacetimedb/server" in project.text(posixpath.join(folder, "src/index.ts"))
        or re.search(r"(?m)^spacetimedb\s*=", project.text(posixpath.join(folder, "Cargo.toml")))
    ]


def spacetime(modules: list[str]) -> Recipe:
    made = Recipe(found=["SpacetimeDB"], deny=["spacetime publish", "spacetime start"])
    for folder in modules:
        name = made.step(
            "module",
            MODULE_COMMENT,
            f"spacetime build -p {shlex.quote(f'./{folder}')}",
            writes=[below(folder, "dist/"), below(folder, "target/")],
            fail_on=["tsc not found"],
        )
        made.change("module", [below(folder, "src/")], name)
    return made


def _add_types(made: Recipe, project: ProjectFiles, manager: Manager) -> None:
    if script := _script(project, manager, "typecheck", "type-check", "check-types", "check:types"):
        name = made.step("types", TYPES_COMMENT, script, writes=["*.tsbuildinfo"])
        made.change("typescript", ["**/*.{ts,tsx,mts,cts,vue,svelte}"], name, "lint-files")
        return
    modules = spacetime_modules(project)
    folders = [folder for folder in project.folders_with("tsconfig.json") if folder not in modules]
    root = project.tsconfig()
    if root.get("references"):
        folders = [""]
    elif project.depends_on("astro") or (len(folders) > 1 and not root.keys() & {"include", "files"}):
        # It is `astro check`'s, or only holds options for the others.
        folders = [folder for folder in folders if folder]
    for folder in folders:
        if not (project.depends_on("typescript") or project.depends_on("typescript", folder)):
            continue
        # With references, -p may check no file at all, and pass.
        builds = project.tsconfig(folder).get("references")
        name = made.step(
            f"types-{posixpath.basename(folder)}" if len(folders) > 1 else "types",
            TYPES_COMMENT,
            f"{manager.execute}tsc {'--build' if builds else '--noEmit'} --pretty false",
            cwd=folder,
            inputs=[_READ_BY_TSC],
            writes=["**/*.tsbuildinfo", *_build_outputs(project)]
            if builds
            else [below(folder, "*.tsbuildinfo")],
            isolate=not builds,
        )
        made.found.append(posixpath.join(folder, "tsconfig.json"))
        made.change(name.replace("types", "typescript", 1), [below(folder, _TYPED)], name, "lint-files")


def _script(project: ProjectFiles, manager: Manager, *names: str) -> str | None:
    """Returns the command for the first of these scripts that is a check: the root's, or the members'."""
    for name in names:
        if bodies := _bodies(project, name, [""]):
            command = f"{manager.name} run {name}"
        else:
            bodies, command = _bodies(project, name, project.members()), manager.in_members.format(name)
        if bodies and not any(map(_NO_CHECK.search, bodies)):
            return command
    return None


def _bodies(project: ProjectFiles, name: str, folders: list[str]) -> list[str]:
    scripts = (project.package_table("scripts", folder=folder).get(name, "") for folder in folders)
    return [body for body in scripts if body and (folders != [""] or "no test specified" not in body)]


def _build_outputs(project: ProjectFiles) -> list[str]:
    if project.depends_on("astro"):
        return [astro_output(project), ".astro/"]
    if project.depends_on("next"):
        return [".next/", "next-env.d.ts"]
    return [
        below(
            folder,
            _folder_pattern(section(project.tsconfig(folder), "compilerOptions").get("outDir"), "dist/"),
        )
        for folder in ["", *project.members()]
    ]


def _astro_setting(project: ProjectFiles, name: str) -> str | None:
    """Finds a setting that is a plain string in Astro's config, which is JavaScript and is never run."""
    code = project.text(*project.matching("astro.config.*"))
    found = re.search(rf"""(?m)^(?:(?!//|/\*).)*?\b{name}["']?\s*:\s*["']([^"'\n]+)["']""", code)
    return found[1] if found else None


def _folder_pattern(setting: object, default: str) -> str:
    """Returns the pattern for the folder that a setting names, if that is a plain path below this one."""
    is_plain = isinstance(setting, str) and setting.isprintable() and not re.search(r"[$\\]", setting)
    folder = posixpath.normpath(str(setting)) if is_plain else "."
    return default if re.match(r"/|\.\.?(/|$)", folder) else f"{escape(folder)}/"
