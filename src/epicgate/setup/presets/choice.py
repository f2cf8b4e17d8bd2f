"""Writes a first epic.toml from what a project holds."""

from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.node.spacetime import add_module, spacetime_modules
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.recipe import Recipe
from epicgate.ecosystems.steps import NOT_INSTALLED
from epicgate.errors import Invalid, did_you_mean
from epicgate.setup.presets import astro_spacetime, minimal
from epicgate.setup.presets.assembly import add_steps
from epicgate.setup.presets.survey import Survey

PRESETS = ("astro-spacetime", *(ecosystem.name for ecosystem in ecosystems()), "minimal")


def check_preset(preset: str | None) -> None:
    if preset is not None and preset not in PRESETS:
        raise Invalid(
            f"There is no preset '{preset}'.{did_you_mean(preset, PRESETS)}",
            f"Leave out --preset, or choose from: {', '.join(PRESETS)}",
        )


def recipe_for(project: ProjectFiles, preset: str | None) -> Recipe:
    """Returns the preset's recipe, or with no preset one for every ecosystem that the project has.

    The boundary always gets a step that can fail.
    """
    if preset == "astro-spacetime" or (preset is None and astro_spacetime.fits(project)):
        recipe = astro_spacetime.recipe(project)
    else:
        recipe = Recipe() if preset == "minimal" else _surveyed(project, preset)
    if not recipe.steps:
        minimal.add_to(recipe, project)
    return recipe


def _surveyed(project: ProjectFiles, preset: str | None) -> Recipe:
    recipe = Recipe()
    chosen = [ecosystem for ecosystem in ecosystems() if preset in (None, ecosystem.name)]
    modules = spacetime_modules(project)
    for folder in modules if preset in (None, "javascript") else ():
        add_module(recipe, folder)
    projects = [
        (ecosystem, folder)
        for ecosystem in chosen
        for folder in ecosystem.projects(project) or ([""] if preset else [])
        if folder not in modules
    ]
    survey = Survey(project, chosen)
    survey.read(projects)
    recipe.left_out = survey.left_out
    if any(each.why == NOT_INSTALLED for each in recipe.left_out):
        recipe.notes.append(
            "The boundary lacks checks whose programs are not installed. "
            "To add them: install those, remove epic.toml, and run init again."
        )
    add_steps(project, recipe, survey.chosen)
    for ecosystem, folder in projects:
        ecosystem.complete(project, folder, recipe)
    return recipe
