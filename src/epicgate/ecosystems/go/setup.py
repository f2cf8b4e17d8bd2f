"""Tells init about Go: each go.mod is a project, since `./...` stops at a nested module."""

import posixpath
import re
from collections.abc import Iterator

from epicgate.ecosystems.adding import Adder
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.recipe import Keys, Recipe
from epicgate.ecosystems.steps import (
    ProjectCall,
    ToolKind,
    ToolUse,
    below,
    is_inside,
    joined,
    without,
)

_SOURCES = "**/*.go"
_VERBS = {"test": ToolKind.TEST, "vet": ToolKind.LINT, "build": ToolKind.TYPES}
_LINTERS = ("golangci-lint", "staticcheck", "revive", "errcheck", "ineffassign")
_FORMATTERS = ("gofmt", "gofumpt", "goimports")
_PACKAGES = re.compile(r"\.|\./.*|.*/\.\.\.")
_VALUED = re.compile(r"--?(run|skip|list|C|exec|toolexec|vettool|modfile|overlay|outputdir|\w+profile|trace)")


def adder(project: ProjectFiles, folder: str, dev: bool) -> Adder | None:
    return Adder("go", folder, ["go", "get"]) if project.within(folder).has("go.mod") else None


def projects(project: ProjectFiles) -> list[str]:
    return [folder for folder in project.folders_with("go.mod") if "/_" not in f"/{folder}"]


def usual(project: ProjectFiles, folder: str) -> Iterator[ProjectCall]:
    yield ProjectCall("go vet ./...", folder)
    yield ProjectCall(_listing(["gofmt"]), folder)
    if project.settings(folder, ".golangci.*"):
        yield ProjectCall("golangci-lint run --allow-serial-runners", folder)
    yield ProjectCall("go test ./...", folder)


def tool_uses(project: ProjectFiles, command: ProjectCall) -> list[ToolUse]:
    program, verb, *_ = [*command.words, ""]
    if program in _FORMATTERS or (program, verb) == ("go", "fmt"):
        return [_formatter(project, command)]
    if program in _LINTERS and verb not in ("fmt", "version", "--version", "config", "cache"):
        safe = command.running(*without(command.words, "--fix"))
        keys: Keys = {"config": project.settings(command.cwd, ".golangci.*", "staticcheck.conf")}
        # It gives up if another is running anywhere on the machine.
        if verb == "run" and "-runners" not in safe.text:
            keys["narrow"] = f"{safe.text} --allow-serial-runners"
        paths = _paths(project, command.cwd)
        return [ToolUse(program, ToolKind.LINT, safe, paths, keys, rewrites="--fix" in command.words)]
    return [_verb(project, command, verb)] if program in ("go", "richgo") and verb in _VERBS else []


def _verb(project: ProjectFiles, command: ProjectCall, verb: str) -> ToolUse:
    words, cwd = ["go", *command.words[1:]], command.cwd
    output = "".join(re.findall(r" -(?:o|coverprofile)[= ](\S+)", command.text)[:1])
    paths = _paths(project, cwd)
    keys: Keys = {
        "config": project.settings(cwd, "go.{mod,sum,work}"),
        "writes": [below(cwd, output)] if re.fullmatch(r"\w[\w/-]*(\.\w+)?", output) else [],
    }
    options = without(words, r"-v|-cover|-json|-benchmem", r"-o|-cover(profile|mode|pkg)|-bench(time)?")
    # What follows the packages goes to the test's own binary, so the selection must stand where they stood.
    packages = [
        at
        for at, word in enumerate(options)
        if _PACKAGES.fullmatch(word) and not _VALUED.fullmatch(options[at - 1])
    ]
    if verb != "build" and packages:
        at = packages[0]
        later = [word for place, word in enumerate(options) if place > at and place not in packages]
        keys |= {"narrow": f"{joined(options[:at])} {{selected}} {joined(later)}".strip(), "select": "go"}
    elif verb == "test" and options != words:
        keys["narrow"] = joined(options)
    if verb == "build" and not output and "./..." not in words:  # one main package leaves its binary
        keys["narrow"] = joined([*words[:2], "-o", "/dev/null", *words[2:]])
    if verb == "test":
        keys["timeout"] = 900
        paths = [*(path for path in paths if "testdata" not in path), below(cwd, "**/testdata/")]
    name = {"build": "compile"}.get(verb, verb)
    return ToolUse(
        f"go {verb}",
        _VERBS[verb],
        command.running(*words),
        paths,
        keys,
        name=name,
        reads_own_line="select" in keys,
    )


def _formatter(project: ProjectFiles, command: ProjectCall) -> ToolUse:
    words = command.words
    start = ["gofmt" if words[0] == "go" else words[0], *(word for word in words if word == "-s")]
    keys = {"narrow": f"{joined(start)} -l {{files}} | (! grep .)"}
    whole, paths = command.script(_listing(start)), _paths(project, command.cwd)
    return ToolUse(start[0], ToolKind.FORMAT, whole, paths, keys, rewrites=bool({"-w", "fmt"} & {*words}))


def _listing(start: list[str]) -> str:
    """A formatter exits 0 whatever it lists, so the line must make a listed file a failure."""
    return f"{joined(start)} -l . | (! grep -vE '(^|/)(vendor|testdata)/')"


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
