"""Writes a first epic.toml: chooses the steps, and gives each its checks and change types."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.protocol import Ecosystem
from epicgate.ecosystems.recipe import Keys, Recipe, labelled, unused
from epicgate.ecosystems.steps import (
    LeftOut,
    ProjectCall,
    ToolKind,
    ToolUse,
    aimed,
    below,
    is_inside,
    purpose_of,
)
from epicgate.ecosystems.tasks import OTHER_PROJECTS, OTHER_SOURCES, PRE_COMMIT, checking_tasks
from epicgate.ecosystems.tracing import Traced
from epicgate.errors import Invalid, did_you_mean
from epicgate.setup import ci
from epicgate.setup.ci import CiJob, CiStep, github, others
from epicgate.setup.judging import CI_VALUES, Candidate
from epicgate.setup.survey import Survey
from epicgate.shell.arguments import Arguments
from epicgate.shell.calls import UNKNOWN

PRESETS = (
    *(name for each in ecosystems() for name in each.presets),
    *(each.name for each in ecosystems()),
    "minimal",
)
# git grep exits 1 when it finds nothing, and above 1 when it could not look.
_NO_MARKERS = "git grep --untracked -nIE '^(<{7}|>{7})( |$)'; test $? -eq 1"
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


def check_preset(preset: str | None) -> None:
    if preset is not None and preset not in PRESETS:
        raise Invalid(
            f"There is no preset '{preset}'.{did_you_mean(preset, PRESETS)}",
            f"Leave out --preset, or choose from: {', '.join(PRESETS)}",
        )


def recipe_for(project: ProjectFiles, preset: str | None) -> Recipe:
    """Returns the config for all of the project, or for what the preset names. It always has a step."""
    templates = (each.template(project, preset) for each in ecosystems() if preset in (None, *each.presets))
    recipe = next(filter(None, templates), None)
    if recipe:
        _add_to_template(project, recipe)
    else:
        recipe = _surveyed(project, preset)
    if not recipe.steps:
        markers = recipe.step(
            "conflicts", "Fails on a merge conflict's markers, in any text file.", _NO_MARKERS
        )
        if not recipe.changes:
            recipe.change("everything", ["**"], markers)
        recipe.notes.append(
            "No check was found, and nothing can be sealed until you add one to [boundary] steps."
        )
    return recipe


def usual_checks(project: ProjectFiles, folder: str, source: str) -> list[ProjectCall]:
    """Returns the commands that usually check such a source file, in a package in this folder."""
    alone = project._replace(files=[source])
    if ecosystem := next((each for each in ecosystems() if alone.matching(each.sources)), None):
        return list(ecosystem.usual(project, folder))
    return [
        ProjectCall(line, folder)
        for name, line in OTHER_PROJECTS.items()
        if project.matching(below(folder, name))
    ]


def _surveyed(project: ProjectFiles, preset: str | None) -> Recipe:
    chosen = [each for each in ecosystems() if preset in (None, each.name)]
    projects = [
        (each, folder) for each in chosen for folder in each.projects(project) or ([""] if preset else [])
    ]
    survey = Survey(project)
    if preset != "minimal":
        survey.read(_jobs(project))
    has_ci = bool(survey.steps)
    if project.has(hooks := ".pre-commit-config.yaml") and preset != "minimal":
        survey.read([CiJob(hooks, "hooks", [CiStep(ProjectCall(PRE_COMMIT))])], only_new=True)
    if preset:
        _keep_only(survey, project, chosen)
    if not has_ci and preset in (None, "minimal"):
        folders = dict.fromkeys(["", *(folder for _, folder in projects)])
        _guess(survey, [task for folder in folders for task in checking_tasks(project, folder)])
    has_tests = any(ToolKind.TEST in step.traced.purposes for step in survey.steps)
    is_unread = any(why in (ci.UNREAD, CI_VALUES) for _, why in survey.left_out)
    is_partial = not has_ci or (is_unread and not has_tests)
    for ecosystem, folder in projects:
        purposes = _purposes_in(project, survey.steps, ecosystem.sources, folder, has_ci)
        usual = list(ecosystem.usual(project, folder)) if ToolKind.TEST not in purposes else []
        if is_partial or not purposes:
            _guess(survey, usual)
        elif purposes == {ToolKind.OTHER}:  # we cannot tell whether CI's own scripts run the tests
            _guess(survey, [each for each in usual if purpose_of(each.text) == ToolKind.TEST])
    for name, line in OTHER_PROJECTS.items() if preset is None else ():
        for folder in project.outermost((name,)):
            if (
                ToolKind.TEST not in _purposes_in(project, survey.steps, OTHER_SOURCES, folder, has_ci)
                and is_partial
            ):
                _guess(survey, [ProjectCall(line, folder)])
    recipe = Recipe(left_out=survey.left_out, set_up=survey.judge.installs)
    _add_steps(project, recipe, survey.steps)
    places = {leaf.command.cwd for step in survey.steps for leaf in step.traced.work}
    for ecosystem, folder in projects:
        is_nested = any(
            each is ecosystem and top != folder and is_inside(folder, top) for each, top in projects
        )
        if not is_nested or any(is_inside(place, folder) for place in places):
            ecosystem.complete(project, folder, recipe)
    return recipe


def _jobs(project: ProjectFiles) -> Iterator[CiJob]:
    yield from github.read_workflows(project)
    yield from others.read_gitlab(project)
    yield from others.read_circleci(project)
    yield from others.unread_files(project)


def _guess(survey: Survey, commands: list[ProjectCall]) -> None:
    """Adds what CI does not show. Where CI's tests need a service or a secret, a guessed test would too."""
    needs = ci.SERVICES if survey.judge.needs_services else ""
    survey.read([CiJob("", "", [CiStep(each)], needs=needs) for each in commands], only_new=True)


def _keep_only(survey: Survey, project: ProjectFiles, chosen: Sequence[Ecosystem]) -> None:
    """Leaves to CI each step that runs none of these ecosystems' tools."""
    for step in list(survey.steps):
        leaves = (each.command for each in step.traced.work if each.command.words)
        if not any(each.tool_uses(project, command) for command in leaves for each in chosen):
            survey.steps.remove(step)
            survey.left_out.append(LeftOut(step.traced.command.text, "the preset leaves it out"))


def _purposes_in(
    project: ProjectFiles, steps: list[Candidate], sources: str, folder: str, has_ci: bool
) -> set[ToolKind]:
    """Returns what the steps do for one project. With no CI, a tool that runs above it may not reach it."""
    own = project._replace(files=project.matching(below(folder, sources)))
    found = set()
    for leaf in (leaf for step in steps if not step.is_disabled for leaf in step.traced.work):
        reaches = is_inside(leaf.command.cwd, folder) or (has_ci and is_inside(folder, leaf.command.cwd))
        uses = [use for use in leaf.uses if use.paths]
        if reaches and (not uses or any("**" not in use.paths and own.matching(*use.paths) for use in uses)):
            found |= leaf.purposes
    return found


def _add_to_template(project: ProjectFiles, recipe: Recipe) -> None:
    """Adds the commands that the template does not have, such as a test of the schema."""
    survey = Survey(project)
    lines = [
        CiJob("", "", [CiStep(ProjectCall(keys["run"], keys.get("cwd", "")))])
        for _, keys in recipe.checks.values()
    ]
    survey.read(lines)
    survey.left_out = []
    known = len(survey.steps)
    survey.read([CiJob("package.json", "", [CiStep(each)]) for each in recipe.also], only_new=True)
    for step in survey.steps[known:]:
        command = step.traced.command
        name = recipe.step(
            command.name, f"From the `{command.name}` script.", command.text, cwd=command.cwd, env=command.env
        )
        for change in ("typescript", "module"):
            if change in recipe.changes:
                recipe.changes[change]["run"].append(name)
    recipe.left_out = survey.left_out


def _add_steps(project: ProjectFiles, recipe: Recipe, steps: list[Candidate]) -> None:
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
        recipe.uses[step] = uses or [_unknown_use(traced)]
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
    # These selectors read what to test from the check's own line, which a script would hide.
    is_hidden = (
        uses[0].keys.get("select") in ("pytest", "go") and uses[0].tool.split()[0] not in traced.command.words
    )
    return not (is_hidden or uses[0].call.isolated)


def _unknown_use(traced: Traced) -> ToolUse:
    """Describes a step of which only the words say anything. narrow can only run all of it."""
    command = traced.command
    purposes = traced.purposes - {ToolKind.OTHER, ToolKind.BUILD}
    sources = [*(each.sources for each in ecosystems()), OTHER_SOURCES] if purposes else []
    purpose = min(purposes or traced.purposes, default=ToolKind.OTHER)
    return ToolUse(
        _name(traced), purpose, command, [below(command.cwd, each) for each in sources], guessed=True
    )


def _name(traced: Traced) -> str:
    """Names a step for its one purpose, or else for its script or its program."""
    uses, purposes = traced.all_uses, traced.purposes
    if len(uses) == len(traced.work) == 1 and uses[0].name:
        return uses[0].name
    if len(purposes) == 1 and purposes != {ToolKind.OTHER}:
        return min(purposes)
    names = [
        each.command.name
        for each in (*traced.inner, *traced.walk())
        if re.match("(?!pre|post).", each.command.name)
    ]
    programs = [posixpath.basename(word) for each in traced.work for word in each.command.words[:1]]
    return next(iter([*names, *programs]), "check")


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
