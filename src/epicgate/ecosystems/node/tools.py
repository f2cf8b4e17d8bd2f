"""Turns a call of one of JavaScript's tools into a check."""

import posixpath
import re
import shutil
from typing import NamedTuple

from epicgate.config.globs import escape
from epicgate.ecosystems.node import builds, tsconfig
from epicgate.ecosystems.node.managers import PACKAGES, depends_on, launcher, members_of, top_of, tsconfigs
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.recipe import Keys
from epicgate.ecosystems.steps import (
    ProjectCall,
    ToolKind,
    ToolUse,
    aimed,
    below,
    joined,
    patterns_for,
    purpose_of,
    without,
)
from epicgate.shell.arguments import Arguments

_CODE = "js,jsx,mjs,cjs,ts,tsx,mts,cts"
SOURCES = f"**/*.{{{_CODE},vue,svelte,astro}}"
_TEST_DATA = "**/{test,tests,__tests__,__snapshots__,fixtures,__fixtures__}/"
_REWRITING = "--write|-w|--fix|--unsafe|--apply(-unsafe)?"


class StyleTool(NamedTuple):
    """A formatter or a linter that can be given the changed files."""

    purpose: ToolKind
    settings: str
    sources: str
    tolerating: str = ""  # the flag with which a file that it ignores is no error
    checking: str = ""  # the flag with which it writes nothing
    mending: str = ""  # the arguments with which it formats a file


STYLE_TOOLS = {
    "prettier": StyleTool(
        ToolKind.FORMAT,
        "{.prettierrc*,prettier.config.*,.prettierignore,.editorconfig}",
        "**",
        "--ignore-unknown",
        "--check",
        "--write --ignore-unknown",
    ),
    "oxfmt": StyleTool(
        ToolKind.FORMAT,
        "{.oxfmtrc*,oxfmt.config.*,.prettierignore,.editorconfig}",
        f"**/*.{{{_CODE},vue,json,jsonc,css,scss,html,md,mdx,yaml,yml,toml}}",
        "--no-error-on-unmatched-pattern",
        "--check",
        "--no-error-on-unmatched-pattern",
    ),
    "biome": StyleTool(
        ToolKind.LINT,
        "{biome.json,biome.jsonc,.editorconfig}",
        f"**/*.{{{_CODE},vue,svelte,astro,json,jsonc,css}}",
        "--no-errors-on-unmatched",
        mending="format --write --no-errors-on-unmatched",
    ),
    "eslint": StyleTool(
        ToolKind.LINT, "{eslint.config.*,.eslintrc*,.eslintignore}", SOURCES, "--no-warn-ignored"
    ),
    "oxlint": StyleTool(ToolKind.LINT, "{.oxlintrc*,oxlint.config.*}", SOURCES),
}
_TEST_SETTINGS = {
    "vitest": "{vitest,vite}.{config,workspace}.*",
    "jest": "{jest.config.*,babel.config.*,.babelrc*}",
}
_NO_COVERAGE = {"vitest": "--coverage.enabled=false", "jest": "--coverage=false"}
# narrow can only run all of one of these.
_WHOLE = {
    **dict.fromkeys(("mocha", "ava", "tap", "uvu", "jasmine"), ToolKind.TEST),
    **dict.fromkeys(("svelte-check", "tsd", "tstyche"), ToolKind.TYPES),
    **dict.fromkeys(("xo", "standard"), ToolKind.LINT),
}
_TYPE_CHECKERS = ("tsc", "tsgo", "vue-tsc")
# Each writes types or a client that git ignores, and that later checks import.
_PREPARING = (
    "astro sync",
    "svelte-kit sync",
    "next typegen",
    "react-router typegen",
    "nuxt prepare",
    "prisma generate",
)


def tool_uses(project: ProjectFiles, call: ProjectCall) -> list[ToolUse]:
    name, *rest = call.words
    name = posixpath.basename(name)
    if project.nearest(call.cwd, "package.json") is None or "--version" in rest:
        return []
    start = [name] if name in ("node", "bun") else launcher(project, call.cwd, name)
    ours = call.running(*start, *rest)
    is_own = project.nearest(call.cwd, f"node_modules/.bin/{name}") is not None
    is_own = is_own or depends_on(project, call.cwd, PACKAGES.get(name, name))
    uses = _uses_of(project, ours, start, name, rest)
    return [use._replace(available=is_own or bool(shutil.which(name)), is_dependency=is_own) for use in uses]


def _uses_of(
    project: ProjectFiles, ours: ProjectCall, start: list[str], name: str, rest: list[str]
) -> list[ToolUse]:
    if name in STYLE_TOOLS:
        return [_on_files(project, ours, start, name, rest)]
    if name in _TYPE_CHECKERS:
        return _types(project, ours, start, name, rest)
    if name in _TEST_SETTINGS:
        return [_tests(project, ours, start, name, rest)]
    if (name, rest[:1]) == ("astro", ["check"]):
        return [_astro_check(project, ours)]
    if name in _WHOLE and "--fix" not in rest:
        return [whole_use(project, ours, name, _WHOLE[name])]
    if (name == "node" and "--test" in rest) or (name, rest[:1]) == ("bun", ["test"]):
        return [whole_use(project, ours, name, ToolKind.TEST)]
    if f"{name} {''.join(rest[:1])}" in _PREPARING:
        return [whole_use(project, ours, name, ToolKind.BUILD)]
    if purpose_of(ours.name) != ToolKind.BUILD and not (
        rest[:1] == ["build"] and depends_on(project, ours.cwd, name)
    ):
        return []
    use = whole_use(project, ours, name, ToolKind.BUILD)._replace(guessed=True)
    if name == "automd":  # it writes its input again, even if nothing is new
        page = Arguments(rest, "--input --output --dir").value("--output --input") or "README.md"
        use = use._replace(keys={**use.keys, "writes": [*use.keys["writes"], below(ours.cwd, page)]})
    return [use]


def whole_use(project: ProjectFiles, call: ProjectCall, tool: str, purpose: ToolKind) -> ToolUse:
    """Describes a command that cannot be given part of its work."""
    keys: Keys = {} if purpose == ToolKind.TYPES else {"timeout": 900}
    if purpose == ToolKind.BUILD:
        keys["writes"] = builds.outputs(project, call.cwd)
        if project.depends_on("astro", call.cwd):
            return ToolUse(tool, purpose, call, (), keys | {"lock": "astro"}, name="site")
        return ToolUse(tool, purpose, call, (), keys)
    paths = [
        below(call.cwd, each) for each in ((SOURCES, _TEST_DATA) if purpose == ToolKind.TEST else (SOURCES,))
    ]
    keys |= {"config": _manifests(project, call.cwd)} | _in_member(project, call.cwd)
    return ToolUse(tool, purpose, call, paths, keys)


def _on_files(
    project: ProjectFiles, call: ProjectCall, start: list[str], name: str, rest: list[str]
) -> ToolUse:
    tool = STYLE_TOOLS[name]
    rest = ["--check" if (name, word) == ("prettier", "-c") else word for word in rest]
    safe = without(rest, _REWRITING)
    if tool.checking and not {tool.checking, "-l", "--list-different"} & {*safe}:
        safe = [tool.checking, *safe]
    verb = safe[:1] if name == "biome" else []
    options, targets = aimed(
        project, call.cwd, without(safe[len(verb) :], "--cache", "--cache-(location|strategy)")
    )
    sources, tolerating = tool.sources, tool.tolerating.split()
    if name == "eslint" and not project.settings(call.cwd, "eslint.config.*"):  # the format before version 9
        extensions = ",".join(Arguments(rest, "--ext").values("--ext")).replace(".", "")
        sources, tolerating = f"**/*.{{{extensions or _CODE},js}}", []
    paths = patterns_for(project, call.cwd, targets, sources)
    keys: Keys = {"config": [*project.settings(call.cwd, tool.settings), *_manifests(project, call.cwd)]}
    # oxlint fails if it ignores every file that it is given, and is quick enough to run whole.
    if paths and name != "oxlint":
        added = [flag for flag in tolerating if flag not in options]
        keys["narrow"] = joined([*start, *verb, *options, *added], "{files}")
    if name == "eslint" and "--cache" in rest:
        keys["writes"] = [below(call.cwd, ".eslintcache")]
    mend = joined([*start, *tool.mending.split()], "{files}") if tool.mending and verb != ["lint"] else ""
    whole = call if safe == rest else call.running(*start, *safe)
    purpose = ToolKind.FORMAT if verb == ["format"] else tool.purpose
    return ToolUse(name, purpose, whole, paths or [below(call.cwd, sources)], keys, mend, safe != rest)


def tsconfig_of(project: ProjectFiles, call: ProjectCall) -> str:
    given = Arguments(call.words[1:], "-p --project")
    named = [word for word in given.operands if project.has(posixpath.join(call.cwd, word))]
    path = given.value("-p --project") or (named[0] if given.has("-b --build") and named else ".")
    path = posixpath.normpath(posixpath.join(call.cwd, path))
    return path if path.endswith(".json") else posixpath.normpath(f"{path}/tsconfig.json")


def _types(
    project: ProjectFiles, call: ProjectCall, start: list[str], name: str, rest: list[str]
) -> list[ToolUse]:
    file = tsconfig_of(project, call)
    folder = posixpath.dirname(file) if not file.startswith(("..", "/")) else call.cwd
    options = tsconfigs(project).options(file)
    is_solution = bool({"-b", "--build"} & {*rest})
    emits = is_solution or not ("--noEmit" in rest or options.get("noEmit"))
    is_incremental = is_solution or options.get("incremental") or options.get("composite")
    with_js = options.get("checkJs") or options.get("allowJs") or name == "vue-tsc"
    named = tsconfigs(project).named_files(file)
    reach = folder if all(path.startswith(f"{folder}/") for path in named) else call.cwd
    paths = [below(reach, SOURCES if with_js else tsconfig.TYPED)]
    settings = (
        project.matching("**/tsconfig*.json")
        if is_solution
        else [each for each in tsconfigs(project).chain(file) if each in project.files]
    )
    keys: Keys = {
        "config": [
            *(map(escape, settings) if len(settings) < 5 else ["**/tsconfig*.json"]),
            *_manifests(project, call.cwd),
        ],
        "writes": ["**/*.tsbuildinfo"] if is_incremental else [],
    } | _in_member(project, call.cwd)
    written = builds.outputs(project, call.cwd) if emits else []
    if emits and options.get("outDir"):
        written = [
            *dict.fromkeys([*written, below(folder, builds.folder_pattern(options["outDir"], "dist/"))])
        ]
    checking = ToolUse(name, ToolKind.TYPES, call, paths, keys | {"writes": keys["writes"] + written})
    if not emits or purpose_of(call.name) != ToolKind.BUILD:
        return [checking]
    building = whole_use(project, call, name, ToolKind.BUILD)
    building = building._replace(keys=dict(building.keys) | {"writes": checking.keys["writes"]})
    if is_solution or options.get("emitDeclarationOnly") or "--emitDeclarationOnly" in rest:
        return [checking._replace(purpose=ToolKind.BUILD)]
    return [building, checking._replace(call=call.running(*start, *rest, "--noEmit"), keys=keys)]


def _tests(project: ProjectFiles, call: ProjectCall, start: list[str], name: str, rest: list[str]) -> ToolUse:
    use = whole_use(project, call, name, ToolKind.TEST)
    keys = dict(use.keys) | {
        "config": [*project.settings(call.cwd, _TEST_SETTINGS[name]), *use.keys["config"]]
    }
    if any(word.startswith("--coverage") for word in rest):
        keys["writes"] = [below(call.cwd, "coverage/")]
    # A floor for coverage would fail any part of the suite.
    options = without(rest, r"run|--run|--coverage.*|--verbose|--ci", "--reporters?|--outputFile.*|--shard")
    is_filtered = Arguments(options, "-c --config --project --maxWorkers --environment --env --pool").operands
    if not is_filtered:
        measured = re.search(r"[tT]hreshold", project.text(*project.matching(*keys["config"])))
        uncovered = [_NO_COVERAGE[name]] if measured else []
        words = (
            ["run", *options, *uncovered] if name == "vitest" else [*options, *uncovered, "--runTestsByPath"]
        )
        keys |= {"narrow": joined([*start, *words], "{selected}"), "select": name}
    if purpose_of(call.name) == ToolKind.OTHER and re.search("e2e|integration|browser", call.name):
        return ToolUse(name, ToolKind.OTHER, call, keys={"timeout": 900})
    return use._replace(keys=keys)


def _astro_check(project: ProjectFiles, call: ProjectCall) -> ToolUse:
    keys = {
        "config": project.settings(call.cwd, "{astro.config.*,tsconfig.json,package.json}"),
        "writes": [below(call.cwd, ".astro/")],
        "lock": "astro",
    }
    paths = [below(call.cwd, "**/*.{astro,ts,tsx}")]
    if project.matching(below(call.cwd, "src/{content.config.*,content/config.*}")):
        paths.append(
            below(call.cwd, "{,src/}{content,data}/**/*.{md,mdx}")
        )  # it validates their front matter
    return ToolUse("astro check", ToolKind.TYPES, call, paths, keys, name="site-types")


def _manifests(project: ProjectFiles, cwd: str) -> list[str]:
    own = project.settings(cwd, "package.json")
    members = members_of(project, cwd)
    return [below(cwd, "**/package.json")] if members else own


def _in_member(project: ProjectFiles, cwd: str) -> Keys:
    """A member's check is also selected by a change in the members that it depends on."""
    return {"select": "package"} if cwd in members_of(project, top_of(project, cwd)) else {}
