"""Turns the chosen steps into checks and change types."""

import posixpath
from collections import Counter
from collections.abc import Mapping

from epicgate.ecosystems.lines import UNKNOWN
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.recipe import Keys, Recipe, labelled
from epicgate.ecosystems.steps import ToolKind, ToolUse
from epicgate.setup.presets.survey import Chosen
from epicgate.shell.arguments import Arguments

_MOST_PARTS = 24  # beyond this, epic.toml is too long to read, and narrow runs the step itself
_NARROWING = ("narrow", "select", "config")
# These only concern CI's own machine, or its log.
_CI_VARIABLES = ("CI", "GOPATH", "FORCE_COLOR", "CARGO_TERM_COLOR", "PY_COLORS", "UV_PYTHON", "HUSKY")
_LANGUAGES = {
    "py": "python",
    "ts": "typescript",
    "js": "javascript",
    "rs": "rust",
    "go": "go",
    "astro": "site",
}


def add_steps(project: ProjectFiles, recipe: Recipe, chosen: list[Chosen]) -> None:
    """Adds each step as the project writes it. If it runs several tools, narrow gets a check for each."""
    wanted = Counter(_name(each) for each in chosen)
    for each in chosen:
        call, uses = each.step.call, _merged(each.step.uses)
        name = _name(each)
        name = labelled(call.cwd, name) if wanted[name] > 1 else name
        name = uses[0].tool if name in recipe.checks else name
        comment = f"From {each.source}." if each.source else ""
        is_single = len(uses) == 1 and uses[0].call.cwd == call.cwd
        keys = uses[0].keys if is_single else _joint_keys(uses)
        env = _variables(uses[0].call.env if is_single else call.env)
        step = recipe.step(name, comment, call.text, cwd=call.cwd, **keys, env=env)
        recipe.uses[step] = uses
        parts = [use for use in uses if use.paths]
        if is_single or len(parts) > _MOST_PARTS:
            _select(project, recipe, step, parts)
            continue
        for use in parts:
            part = labelled(use.call.cwd, use.name or use.purpose)
            part = use.tool if part in recipe.checks or wanted[part] else part
            env = _variables(use.call.env)
            part = recipe.check(part, "", use.call.text, cwd=use.call.cwd, part_of=step, **use.keys, env=env)
            recipe.uses[part] = [use]
            _select(project, recipe, part, [use])
    for use in (use for each in chosen for use in each.step.uses if use.paths or use.name):
        recipe.add_found(use.tool)


def _name(chosen: Chosen) -> str:
    call, uses = chosen.step
    main = [use for use in uses if use.purpose == uses[-1].purpose]
    if uses[-1].purpose == ToolKind.OTHER or (len(main) < len(uses) and call.name):
        return main[0].name if len(uses) == 1 and main[0].name else call.name or main[0].tool
    return main[0].name or main[0].purpose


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


def _joint_keys(uses: list[ToolUse]) -> Keys:
    keys = {key: value for use in uses for key, value in use.keys.items() if value and key not in _NARROWING}
    return keys | {"writes": [*dict.fromkeys(path for use in uses for path in use.keys.get("writes", []))]}


def _variables(env: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in env.items()
        if name not in _CI_VARIABLES and UNKNOWN not in value and name.isidentifier()
    }


def _select(project: ProjectFiles, recipe: Recipe, check: str, uses: list[ToolUse]) -> None:
    """Has narrow run the check for its files, unless another line of the same tool already does."""
    patterns = dict.fromkeys(pattern for use in uses for pattern in use.paths)
    paths = [pattern for pattern in patterns if project.matching(pattern.removeprefix("!"))]
    earlier = [
        each for name in recipe.uses if name != check and recipe.in_narrow(name) for each in recipe.uses[name]
    ]
    is_repeat = {*map(_work, uses)} <= {*map(_work, earlier)}
    if is_repeat or not project.matching(*paths):
        recipe.leave_to_boundary(check)
        return
    recipe.keys(check)["isolate"] = True
    extension = posixpath.basename(paths[0]).removeprefix("*.").strip("{").split(",")[0]
    name = _LANGUAGES.get(extension, "everything" if paths == ["**"] else check)
    name = labelled(recipe.keys(check).get("cwd", ""), name)
    recipe.change(name, paths, check)


def _work(use: ToolUse) -> tuple[str, ...]:
    """Says what a use checks. Two lines that differ only in options, such as Cargo's features, are alike."""
    operands = Arguments(use.call.text.split(), "--features -F").operands
    return (use.call.cwd, *operands, *use.paths)
