"""Tells init about Cargo."""

import posixpath
import re
from collections.abc import Iterator

from epicgate.ecosystems.adding import Adder
from epicgate.ecosystems.project import ProjectFiles, items, mapping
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
from epicgate.shell.arguments import Arguments

_SOURCES = "**/*.rs"
_COMPILING = {
    "check": ToolKind.TYPES,
    "build": ToolKind.TYPES,
    "clippy": ToolKind.LINT,
    "test": ToolKind.TEST,
    "nextest": ToolKind.TEST,
    "doc": ToolKind.OTHER,
}


def adder(project: ProjectFiles, folder: str, dev: bool) -> Adder | None:
    words = ["cargo", "add", "--dev"] if dev else ["cargo", "add"]
    return Adder("cargo", folder, words) if project.within(folder).has("Cargo.toml") else None


def projects(project: ProjectFiles) -> list[str]:
    """Returns each workspace and each crate outside one."""

    def is_member(folder: str) -> bool:
        for top in project.upwards(folder):
            if workspace := project.toml(posixpath.join(top, "Cargo.toml")).get("workspace"):
                excluded = (
                    posixpath.join(top, str(each)) for each in items(mapping(workspace).get("exclude"))
                )
                return top != folder and not any(is_inside(folder, each.rstrip("/")) for each in excluded)
        return False

    return [folder for folder in project.folders_with("Cargo.toml") if not is_member(folder)]


def usual(project: ProjectFiles, folder: str) -> Iterator[ProjectCall]:
    lints = "lints.clippy" in project.text(posixpath.join(folder, "Cargo.toml"))
    verb = "clippy" if lints or project.settings(folder, "{,.}clippy.toml") else "check"
    yield ProjectCall(f"cargo {verb} --workspace --all-targets --message-format short", folder)
    if project.settings(folder, "{,.}rustfmt.toml"):
        yield ProjectCall("cargo fmt --all --check", folder)
    yield ProjectCall("cargo test --workspace --no-fail-fast", folder)


def tool_uses(project: ProjectFiles, command: ProjectCall) -> list[ToolUse]:
    program, verb, *_ = [*(word for word in command.words if not word.startswith("+")), "", ""]
    if program != "cargo":
        return []
    if verb == "fmt":
        at = command.words.index(verb) + 1
        rewrites = "--check" not in command.words
        safe = command.running(*command.words[:at], "--check", *command.words[at:]) if rewrites else command
        keys = {"config": project.settings(command.cwd, "{,.}rustfmt.toml")}
        return [ToolUse("rustfmt", ToolKind.FORMAT, safe, [below(command.cwd, _SOURCES)], keys, "", rewrites)]
    if verb in _COMPILING:
        return [_compiling(project, command, verb)]
    return [
        ToolUse(f"cargo {verb}", ToolKind.OTHER, command, keys=_building(project, command.cwd), guessed=True)
    ]


def _compiling(project: ProjectFiles, call: ProjectCall, verb: str) -> ToolUse:
    if rewrites := "--fix" in call.words:
        call = call.running(*without(call.words, "--fix|--allow-(dirty|staged)"))
    purpose = _COMPILING[verb]
    keys = _building(project, call.cwd)
    if manifest := Arguments(call.words, "--manifest-path").value("--manifest-path"):
        # The crate may be a member of this workspace, or a project of its own.
        crate = call.within(posixpath.dirname(manifest) or ".").cwd
        if project.has(crate) and not crate.startswith(("/", "..")):
            own = [below(crate, name) for name in ("target/", "Cargo.lock")]
            keys["writes"] += [each for each in own if each not in (*keys["writes"], *project.files)]
    is_special = verb == "doc" or re.search(
        r" (--release|--target[= ]|\+(?!stable)|--manifest-path)", call.text
    )
    others = [each for each in projects(project) if each != call.cwd and is_inside(each, call.cwd)]
    paths = [] if is_special else [below(call.cwd, _SOURCES)]
    if paths:
        lints = ["{,.}clippy.toml"] if verb == "clippy" else []
        names = ("Cargo.lock", "rust-toolchain*", ".cargo/config*", *lints)
        keys["config"] = [below(call.cwd, "**/Cargo.toml"), *project.settings(call.cwd, *names)]
        keys |= _selecting(project, call)
        if purpose == ToolKind.TEST:
            paths.append(below(call.cwd, "**/{src,tests}/"))
        paths += (below(each, "!") for each in others)
    name = {"check": "compile", "build": "compile", "doc": "docs"}.get(verb, "")
    return ToolUse(f"cargo {verb}", purpose, call, paths, keys, rewrites=rewrites, name=name)


def _building(project: ProjectFiles, cwd: str) -> Keys:
    top = project.nearest(cwd, "Cargo.lock")
    top = cwd if top is None else top
    # With no lockfile in the repository, the first command writes one.
    unlocked = posixpath.join(top, "Cargo.lock") not in project.files
    writes = [below(top, name) for name in (("target/", "Cargo.lock") if unlocked else ("target/",))]
    return {"timeout": 1800, "writes": writes, "lock": "cargo"}


def _selecting(project: ProjectFiles, call: ProjectCall) -> Keys:
    """Narrows a command to the affected crates, if it takes every crate of a workspace alike."""
    manifest = project.toml(posixpath.join(call.cwd, "Cargo.toml"))
    words = list(call.words)
    has_default = "package" in manifest or "default-members" in mapping(manifest.get("workspace"))
    takes_all = not has_default or {"--workspace", "--all"} & {*words}
    particular = any(
        re.match(r"-[pF]|--(package|exclude|features|manifest-path|bin|lib|doc|test\b)", w) for w in words
    )
    if "workspace" not in manifest or not takes_all or particular:
        return {}
    words = without(words, "--workspace|--all|--verbose|-v")
    at = words.index("--") if "--" in words else len(words)
    line = f"{joined(words[:at])} {{selected}} {joined(words[at:])}"
    return {"narrow": line.strip(), "select": "cargo"}


def complete(project: ProjectFiles, folder: str, recipe: Recipe) -> None:
    recipe.add_found("Cargo", folder)
    recipe.add_install(folder, "cargo fetch")
    here = [(name, uses[0]) for name, uses in recipe.uses.items() if uses[0].call.cwd == folder]
    if any(use.tool == "cargo clippy" and recipe.in_narrow(name) for name, use in here):
        for name, use in here:
            if use.tool in ("cargo build", "cargo check"):  # clippy compiles the same code
                recipe.leave_to_boundary(name)
