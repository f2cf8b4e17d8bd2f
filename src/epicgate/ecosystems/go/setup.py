"""Tells init about Go: each go.mod is a project, since `./...` stops at a nested module."""

import posixpath
import re
import shlex
import shutil
from collections.abc import Iterator

from epicgate.ecosystems.adding import Adder
from epicgate.ecosystems.lines import ProjectCall, without
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.recipe import Keys, Recipe, below, is_inside
from epicgate.ecosystems.steps import NOT_INSTALLED, LeftOut, ToolKind, ToolUse, Unfolded
from epicgate.ecosystems.targets import with_placeholder

_SOURCES = "**/*.go"
_VERBS = {"test": ToolKind.TEST, "vet": ToolKind.LINT, "build": ToolKind.TYPES}
_LINTERS = ("golangci-lint", "staticcheck", "revive", "errcheck", "ineffassign")
_FORMATTER = re.compile(r"\b(gofmt|gofumpt|goimports)\b( -s\b)?|\bgo fmt\b")
# The usual way to leave out vendor/, which `./...` has done by itself since Go 1.9.
_LISTED = re.compile(r"\$\(go list \./\.\.\.( *\| *grep -v ['\"]?/?vendor/?['\"]?)?\)")


def adder(project: ProjectFiles, folder: str, dev: bool) -> Adder | None:
    return Adder("go", folder, ["go", "get"]) if project.within(folder).has("go.mod") else None


def projects(project: ProjectFiles) -> list[str]:
    return [folder for folder in project.folders_with("go.mod") if "/_" not in f"/{folder}"]


def usual(project: ProjectFiles, folder: str) -> Iterator[ProjectCall]:
    yield ProjectCall("go vet ./...", folder)
    yield ProjectCall("gofmt -l .", folder)
    if project.settings(folder, ".golangci.*"):
        yield ProjectCall("golangci-lint run", folder)
    yield ProjectCall("go test ./...", folder)


def recognise(project: ProjectFiles, call: ProjectCall) -> Unfolded | list[ToolUse] | LeftOut | None:
    if _LISTED.search(call.text):
        return Unfolded([call._replace(text=_LISTED.sub("./...", call.text))])
    if formatter := _FORMATTER.search(call.text):
        return _formatter(project, call, formatter[1] or "gofmt", bool(re.search(r" -s\b", call.text)))
    program, verb, *_ = [*call.words, "", ""]
    if program in _LINTERS:
        if not shutil.which(program):
            return LeftOut(call.text, NOT_INSTALLED)
        safe = call.running(*without(call.words, "--fix"))
        keys = {"config": project.settings(call.cwd, ".golangci.*", "staticcheck.conf")}
        return [ToolUse(program, ToolKind.LINT, safe, _paths(project, call.cwd), keys, amended=safe != call)]
    if program != "go":
        return None
    if verb in _VERBS:
        return [_verb(project, call, verb)]
    if verb in ("version", "env", "list", "clean"):
        return Unfolded([])
    if verb in ("get", "install") or call.words[1:3] == ["mod", "download"]:
        return Unfolded([], usable=False)
    if verb == "generate" or (verb == "mod" and not {"verify", "-diff"} & {*call.words}):
        return LeftOut(call.text, "it rewrites files")
    return [ToolUse(f"go {verb}", ToolKind.OTHER, call)]


def _verb(project: ProjectFiles, call: ProjectCall, verb: str) -> ToolUse:
    words = call.words
    named = re.search(r" -(?:o|coverprofile)[= ](\S+)", " ".join(words))
    output = named[1] if named else ""
    amended = verb == "build" and not output and "./..." not in words
    if amended:  # it would leave a binary in the tree
        call = call.running(*words[:2], "-o", "/dev/null", *words[2:])
    options = without(words, r"-v|-cover|-json|\.|\./.*", r"-o|-cover(profile|mode|pkg)")
    paths = _paths(project, call.cwd)
    keys: Keys = {
        "narrow": with_placeholder(options, "{selected}"),
        "select": "go",
        "config": project.settings(call.cwd, "go.{mod,sum,work}"),
        "writes": [below(call.cwd, output)] if re.fullmatch(r"\w[\w/-]*(\.\w+)?", output) else [],
    }
    if verb == "build":  # `go build` of a single main package writes a binary, so narrow takes them all
        del keys["narrow"], keys["select"]
    if verb == "test":
        keys["timeout"] = 900
        paths = [*(path for path in paths if "testdata" not in path), below(call.cwd, "**/testdata/")]
    name = {"build": "compile"}.get(verb, verb)
    return ToolUse(f"go {verb}", _VERBS[verb], call, paths, keys, amended=amended, name=name)


def _formatter(
    project: ProjectFiles, call: ProjectCall, program: str, simplifies: bool
) -> list[ToolUse] | LeftOut:
    """These exit 0 whatever they list, and each project has its own way to make that a failure."""
    if program != "gofmt" and not shutil.which(program):
        return LeftOut(call.text, NOT_INSTALLED)
    lists = shlex.join([program, *["-s"] * simplifies, "-l"])
    whole = call._replace(text=f"{lists} . | (! grep -vE '(^|/)(vendor|testdata)/')")
    keys = {"narrow": f"{lists} {{files}} | (! grep .)"}
    return [ToolUse(program, ToolKind.FORMAT, whole, _paths(project, call.cwd), keys, amended=True)]


def _paths(project: ProjectFiles, cwd: str) -> list[str]:
    modules = map(posixpath.dirname, project.matching("**/go.mod"))
    nested = [module for module in modules if module != cwd and is_inside(module, cwd)]
    skipped = [below(cwd, pattern) for pattern in ("!vendor/", "!**/testdata/", "!**/_*/")]
    others = [below(module, "!") for module in nested if not re.search(r"(^|/)(_|testdata/)", module)]
    return [below(cwd, _SOURCES), *skipped, *others]


def complete(project: ProjectFiles, folder: str, recipe: Recipe) -> None:
    recipe.add_found("Go", folder)
    recipe.add_install(folder, "go mod download")
    here = {uses[0].tool: name for name, uses in recipe.uses.items() if uses[0].call.cwd == folder}
    if "go build" in here and here.keys() & {"go vet", "go test"}:  # both compile what they are given
        recipe.leave_to_boundary(here["go build"])
