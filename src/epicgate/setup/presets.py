"""Chooses what goes into a first epic.toml: a template, or CI's steps and guesses for what CI lacks."""

import re
from collections.abc import Iterable, Sequence

from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.languages import SOURCES, may_check
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.protocol import Ecosystem
from epicgate.ecosystems.recipe import Recipe
from epicgate.ecosystems.steps import (
    LeftOut,
    ProjectCall,
    ToolKind,
    below,
    is_inside,
    purpose_of,
)
from epicgate.ecosystems.tasks import OTHER_PROJECTS, PRE_COMMIT, checking_tasks
from epicgate.errors import Invalid, did_you_mean
from epicgate.setup import ci
from epicgate.setup.assembly import add_steps
from epicgate.setup.ci import CiJob, CiStep, github, others
from epicgate.setup.judging import CI_VALUES, Candidate
from epicgate.setup.survey import Survey

PRESETS = (
    *(name for each in ecosystems() for name in each.presets),
    *(each.name for each in ecosystems()),
    "minimal",
)
# git grep exits 1 when it finds nothing, and above 1 when it could not look.
_NO_MARKERS = "git grep --untracked -nIE '^(<{7}|>{7})( |$)'; test $? -eq 1"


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
    alone = ProjectFiles(project.root, [source])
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
    survey = Survey(project) if preset == "minimal" else _read_ci(project)
    has_ci = bool(survey.steps)
    if project.has(hooks := ".pre-commit-config.yaml") and preset != "minimal":
        is_listed = any(re.search("pre-commit|prek", what) for what, _ in survey.left_out)
        survey.read(
            [CiJob("" if is_listed else hooks, "hooks", [CiStep(ProjectCall(PRE_COMMIT))])], only_new=True
        )
    if preset:
        _keep_only(survey, project, chosen)
    if not has_ci and preset in (None, "minimal"):
        folders = dict.fromkeys(["", *(folder for _, folder in projects)])
        _guess(survey, [task for folder in folders for task in checking_tasks(project, folder)])
    usual = [(each.sources, folder, each.usual(project, folder)) for each, folder in projects]
    for name, line in OTHER_PROJECTS.items() if preset is None else ():
        usual += [(SOURCES, folder, [ProjectCall(line, folder)]) for folder in project.outermost((name,))]
    is_unread = any(why in (ci.UNREAD, CI_VALUES, ci.OTHER_PLATFORM) for _, why in survey.left_out)
    hides_tests = is_unread and not survey.has_tests
    for sources, folder, commands in usual:
        purposes = _purposes_in(project, survey.steps, sources, folder, has_ci)
        if ToolKind.TEST in purposes:
            continue
        if not (has_ci and purposes) or hides_tests:
            _guess(survey, commands)
        elif purposes == {ToolKind.OTHER} and sources != SOURCES:  # CI's own scripts may not run the tests
            _guess(survey, [each for each in commands if purpose_of(each.text) == ToolKind.TEST])
    recipe = Recipe(left_out=survey.left_out, set_up=survey.judge.installs)
    add_steps(project, recipe, survey.steps)
    places = {leaf.command.cwd for step in survey.steps for leaf in step.traced.work}
    for ecosystem, folder in projects:
        is_nested = any(
            each is ecosystem and top != folder and is_inside(folder, top) for each, top in projects
        )
        if not is_nested or any(is_inside(place, folder) for place in places):
            ecosystem.complete(project, folder, recipe)
    return recipe


def _read_ci(project: ProjectFiles) -> Survey:
    """Takes the steps of the jobs for Linux, and of those for macOS too if no other job has tests."""
    readers = (github.read_workflows, others.read_gitlab, others.read_circleci, others.unread_files)
    jobs, survey = [job for read in readers for job in read(project)], Survey(project)
    survey.read(jobs)
    if any(why == ci.ON_MACOS for _, why in survey.left_out) and not survey.has_tests:
        survey = Survey(project)
        survey.read(job._replace(why_not="") if job.why_not == ci.ON_MACOS else job for job in jobs)
    return survey


def _guess(survey: Survey, commands: Iterable[ProjectCall]) -> None:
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
    own = ProjectFiles(project.root, project.matching(below(folder, sources)))
    found = set()
    for leaf in (leaf for step in steps if not step.is_disabled for leaf in step.traced.work):
        reaches = is_inside(leaf.command.cwd, folder) or (has_ci and is_inside(folder, leaf.command.cwd))
        uses = [use for use in leaf.uses if use.paths]
        if uses:
            fits = any("**" not in use.paths and own.matching(*use.paths) for use in uses)
        else:
            fits = any(may_check(leaf.command.words, path) for path in own.files) or not own.files
        if reaches and fits:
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
