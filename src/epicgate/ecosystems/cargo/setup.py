"""Tells init about Cargo."""

import posixpath
import re
import shlex
import shutil
from collections.abc import Iterator

from epicgate.ecosystems.adding import Adder
from epicgate.ecosystems.lines import ProjectCall, without
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.recipe import Keys, Recipe, below
from epicgate.ecosystems.steps import NOT_INSTALLED, LeftOut, ToolKind, ToolUse, Unfolded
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
_SETTING_UP = ("fetch", "install", "binstall", "update", "generate-lockfile", "clean")


def adder(project: ProjectFiles, folder: str, dev: bool) -> Adder | None:
    words = ["cargo", "add", "--dev"] if dev else ["cargo", "add"]
    return Adder("cargo", folder, words) if project.within(folder).has("Cargo.toml") else None


def usual(project: ProjectFiles, folder: str) -> Iterator[ProjectCall]:
    lints = "lints.clippy" in project.text(posixpath.join(folder, "Cargo.toml"))
    verb = "clippy" if lints or project.settings(folder, "{,.}clippy.toml") else "check"
    yield ProjectCall(f"cargo {verb} --workspace --all-targets --message-format short", folder)
    if project.settings(folder, "{,.}rustfmt.toml"):
        yield ProjectCall("cargo fmt --all --check", folder)
    yield ProjectCall("cargo test --workspace", folder)


def recognise(project: ProjectFiles, call: ProjectCall) -> Unfolded | list[ToolUse] | LeftOut | None:
    program, verb, *rest = call.words if call.words[1:] else ["", ""]
    if program != "cargo":
        return None
    if verb == "+stable":
        return Unfolded([call.running(program, *rest)], usable=False)
    if verb.startswith("+") or verb == "miri" or any(word.startswith("-Z") for word in rest):
        return LeftOut(call.text, "it needs another toolchain")
    if verb in _SETTING_UP or verb.startswith("-"):
        return Unfolded([], usable=verb.startswith("-"))
    if Arguments(rest, "--target").has("--target"):
        return LeftOut(call.text, "it is for another platform")
    if verb == "fmt":
        safe = call if "--check" in rest else call.running(program, verb, "--check", *rest)
        keys = {"config": project.settings(call.cwd, "{,.}rustfmt.toml")}
        return [
            ToolUse("rustfmt", ToolKind.FORMAT, safe, [below(call.cwd, _SOURCES)], keys, "", safe != call)
        ]
    if verb in ("nextest", "llvm-cov", "tarpaulin") and not shutil.which(f"cargo-{verb}"):
        scope = [word for word in rest if word in ("--workspace", "--all", "--all-features", "--locked")]
        return Unfolded([call.running(program, "test", *scope)], usable=False)
    if verb in _COMPILING:
        return [_compiling(project, call, verb)]
    if verb in ("fix", "package", "bench", "fuzz"):
        return LeftOut(call.text, "it is no check of the sources")
    if verb not in ("run", "tree", "metadata", "xtask") and not shutil.which(f"cargo-{verb}"):
        return LeftOut(call.text, NOT_INSTALLED)
    return [ToolUse(f"cargo {verb}", ToolKind.OTHER, call, keys=_building(project, call.cwd))]


def _compiling(project: ProjectFiles, call: ProjectCall, verb: str) -> ToolUse:
    amended = "--fix" in call.words
    if amended:
        call = call.running(*without(call.words, "--fix|--allow-(dirty|staged)"))
    purpose = _COMPILING[verb]
    keys = _building(project, call.cwd)
    if manifest := Arguments(call.words, "--manifest-path").value("--manifest-path"):
        # The crate may be a member of this workspace, or a project of its own.
        crate = call.within(posixpath.dirname(manifest) or ".").cwd
        if project.has(crate) and not crate.startswith(("/", "..")):
            own = [below(crate, name) for name in ("target/", "Cargo.lock")]
            keys["writes"] += [each for each in own if each not in (*keys["writes"], *project.files)]
    paths = [] if verb == "doc" or "--release" in call.words else [below(call.cwd, _SOURCES)]
    if paths:
        lints = ["{,.}clippy.toml"] * (verb == "clippy")
        names = ("Cargo.lock", "rust-toolchain*", ".cargo/config*", *lints)
        keys["config"] = [below(call.cwd, "**/Cargo.toml"), *project.settings(call.cwd, *names)]
        keys |= _selecting(project, call)
        paths += [below(call.cwd, "**/{src,tests}/")] * (purpose == ToolKind.TEST)
    name = {"check": "compile", "build": "compile", "doc": "docs"}.get(verb, "")
    return ToolUse(f"cargo {verb}", purpose, call, paths, keys, amended=amended, name=name)


def _building(project: ProjectFiles, cwd: str) -> Keys:
    top = project.nearest(cwd, "Cargo.lock")
    top = cwd if top is None else top
    # With no lockfile in the repository, the first command writes one.
    unlocked = posixpath.join(top, "Cargo.lock") not in project.files
    writes = [below(top, name) for name in ("target/", *["Cargo.lock"] * unlocked)]
    return {"timeout": 1800, "writes": writes, "lock": "cargo"}


def _selecting(project: ProjectFiles, call: ProjectCall) -> Keys:
    """Narrows a command to the affected crates, if it takes every crate of a workspace alike."""
    manifest = project.toml(posixpath.join(call.cwd, "Cargo.toml"))
    words = call.words
    takes_all = "package" not in manifest or {"--workspace", "--all"} & {*words}
    particular = any(
        re.match(r"-[pF]|--(package|exclude|features|manifest-path|bin|lib|doc|test\b)", w) for w in words
    )
    if "workspace" not in manifest or not takes_all or particular:
        return {}
    words = without(words, "--workspace|--all|--verbose|-v")
    at = words.index("--") if "--" in words else len(words)
    line = f"{shlex.join(words[:at])} {{selected}} {shlex.join(words[at:])}"
    return {"narrow": line.strip(), "select": "cargo"}


def complete(project: ProjectFiles, folder: str, recipe: Recipe) -> None:
    recipe.add_found("Cargo", folder)
    recipe.add_install(folder, "cargo fetch")
    here = [(name, uses[0]) for name, uses in recipe.uses.items() if uses[0].call.cwd == folder]
    if any(use.tool == "cargo clippy" and recipe.in_narrow(name) for name, use in here):
        for name, use in here:
            if use.tool in ("cargo build", "cargo check"):  # clippy compiles the same code
                recipe.leave_to_boundary(name)
