"""Gives each chosen step its check, and narrow its checks and change types."""

import posixpath
import re
from collections import Counter

from epicgate.ecosystems.languages import is_source, may_check
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.recipe import Keys, Recipe, labelled, unused
from epicgate.ecosystems.steps import ToolKind, ToolUse, aimed, below, verbs_of
from epicgate.ecosystems.tracing import Traced
from epicgate.setup.judging import Candidate
from epicgate.shell.arguments import Arguments
from epicgate.shell.calls import UNKNOWN

_MOST_PARTS = 24  # beyond this, epic.toml is too long to read, and narrow runs the step itself
_NARROWING = ("narrow", "select", "config")
_TIMEOUT = 1800  # for a step whose tools we do not know
_LANGUAGES = {
    "py": "python",
    "ts": "typescript",
    "js": "javascript",
    "rs": "rust",
    "go": "go",
    "astro": "site",
}


def add_steps(project: ProjectFiles, recipe: Recipe, steps: list[Candidate]) -> None:
    """Adds each step as the project writes it. narrow gets a check for each known tool that it runs."""
    wanted = Counter(_name(step.traced) for step in steps)
    for traced, source, why_not, is_disabled, _ in steps:
        command, uses = traced.command, _merged([use for use in traced.all_uses if _is_usable(use)])
        name = labelled(command.cwd, _name(traced)) if wanted[_name(traced)] > 1 else _name(traced)
        name = uses[0].tool if name in recipe.checks and uses else name
        is_single = _is_single(traced, uses)
        keys = dict(uses[0].keys) if is_single else _joint_keys(traced)
        env = uses[0].call.env if is_single else command.env
        keys |= {
            "cwd": command.cwd,
            "env": {key: value for key, value in env.items() if UNKNOWN not in value},
        }
        if is_disabled:
            name = unused(name, recipe.checks | recipe.disabled)
            recipe.disabled[name] = (
                why_not,
                {"run": command.text} | {key: keys[key] for key in ("cwd", "env") if keys[key]},
            )
            continue
        step = recipe.step(name, f"From {source}." if source else "", command.text, **keys)
        recipe.uses[step] = uses or [_unknown_use(project, traced)]
        parts = [use for use in recipe.uses[step] if use.paths]
        if is_single or not uses or len(parts) > _MOST_PARTS:
            _select(project, recipe, step, parts)
            continue
        for use in parts:
            part = labelled(use.call.cwd, use.name or use.purpose)
            part = use.tool if part in recipe.checks or wanted[part] else part
            env = {key: value for key, value in use.call.env.items() if UNKNOWN not in value}
            part = recipe.check(part, "", use.call.text, cwd=use.call.cwd, part_of=step, **use.keys, env=env)
            recipe.uses[part] = [use]
            _select(project, recipe, part, [use])
    for use in (use for step in steps for use in step.traced.all_uses if not use.guessed):
        recipe.add_found(use.tool)


def _is_usable(use: ToolUse) -> bool:
    """A tool that only tox or the like installs cannot run in narrow by itself."""
    return use.available or not use.call.isolated


def _is_single(traced: Traced, uses: list[ToolUse]) -> bool:
    """Says whether the step is one call of one tool, so that it can have that tool's keys itself."""
    if len(traced.work) != 1 or len(uses) != 1 or uses[0].call.cwd != traced.command.cwd:
        return False
    is_hidden = uses[0].reads_own_line and uses[0].tool.split()[0] not in traced.command.words
    return not (is_hidden or uses[0].call.isolated)


def _unknown_use(project: ProjectFiles, traced: Traced) -> ToolUse:
    """Describes a step of which only the words say anything. narrow can only run all of it."""
    command = traced.command
    is_loop = command.text.startswith("for ")  # it may cost anything, so it waits for the boundary
    purposes = set() if is_loop else traced.purposes - {ToolKind.OTHER, ToolKind.BUILD}
    samples = {posixpath.splitext(path)[1]: path for path in project.files if is_source(path)}
    programs = [each.command.words for each in traced.work] if purposes else []
    endings = [ending for ending, path in samples.items() if any(may_check(each, path) for each in programs)]
    purpose = min(purposes or traced.purposes, default=ToolKind.OTHER)
    paths = [below(command.cwd, f"**/*{ending}") for ending in sorted(endings)]
    return ToolUse(_name(traced), purpose, command, paths, guessed=True)


def _name(traced: Traced) -> str:
    """Names a step for its one purpose, or else for its script or its program."""
    uses, purposes = traced.all_uses, traced.purposes
    if len(uses) == len(traced.work) == 1 and uses[0].name:
        return uses[0].name
    if len(purposes) == 1 and purposes != {ToolKind.OTHER}:
        return min(purposes)
    while len(traced.inner) == 1 and not traced.inner[0].command.name:  # a launcher, such as `uv run`
        traced = traced.inner[0]
    names = {each.command.name for each in traced.inner if re.match("(?!pre|post).", each.command.name)}
    if len(names) == 1:
        return names.pop()
    if traced.command.words and (traced.inner or traced.command.words[0] in ("make", "just")):
        return verbs_of(traced.command)[-1]
    return next((verb for each in traced.work for verb in verbs_of(each.command)), "check")


def _merged(uses: list[ToolUse]) -> list[ToolUse]:
    """Joins the uses that narrow would run alike, such as `go test` on one folder and then on another."""
    merged: dict[tuple[str, str], ToolUse] = {}
    for use in uses:
        key = (use.call.cwd, use.keys.get("narrow") or use.call.text)
        if (earlier := merged.get(key)) and earlier.call.text != use.call.text:
            both = use.call._replace(text=f"{earlier.call.text} && {use.call.text}")
            use = use._replace(call=both, paths=[*dict.fromkeys([*earlier.paths, *use.paths])])
        merged[key] = use
    return list(merged.values())


def _joint_keys(traced: Traced) -> Keys:
    uses = [use for each in traced.walk() for use in each.uses]
    keys = {key: value for use in uses for key, value in use.keys.items() if value and key not in _NARROWING}
    writes = [*dict.fromkeys(path for use in uses for path in use.keys.get("writes", []))]
    return keys | {"writes": writes, "timeout": _TIMEOUT}


def _select(project: ProjectFiles, recipe: Recipe, check: str, uses: list[ToolUse]) -> None:
    """Has narrow run the check for its files, unless another line of the same tool already does."""
    patterns = dict.fromkeys(pattern for use in uses for pattern in use.paths)
    paths = [pattern for pattern in patterns if project.matching(pattern.removeprefix("!"))]
    earlier = [
        each for name in recipe.uses if name != check and recipe.in_narrow(name) for each in recipe.uses[name]
    ]
    is_repeat = {_work(project, use) for use in uses} <= {_work(project, use) for use in earlier}
    if is_repeat or not project.matching(*paths):
        recipe.leave_to_boundary(check)
        return
    extension = posixpath.basename(paths[0]).removeprefix("*.").strip("{").split(",")[0]
    name = _LANGUAGES.get(extension, "everything" if paths == ["**"] else check)
    name = labelled(recipe.keys(check).get("cwd", ""), name)
    recipe.change(name, paths, check)


def _work(project: ProjectFiles, use: ToolUse) -> tuple[str, ...]:
    """Says what a use checks. Two lines that differ only in options, such as Cargo's features, are alike."""
    if use.guessed:  # one unknown step of each kind is all that narrow can afford
        return (use.call.cwd, use.purpose)
    words = use.call.words or use.call.text.split()
    if use.keys.get("select") == use.tool:
        return (use.call.cwd, use.keys["narrow"], *aimed(project, use.call.cwd, words[1:]).targets)
    return (use.call.cwd, *Arguments(words, "--features -F").operands, *use.paths)
