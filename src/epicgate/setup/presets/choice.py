"""Writes a first epic.toml from what a project holds."""

from collections.abc import Callable
from typing import NamedTuple

from epicgate.ecosystems.project import ProjectFiles
from epicgate.errors import Invalid, did_you_mean
from epicgate.setup.presets import astro_spacetime, compiled, javascript, minimal, python
from epicgate.setup.presets.recipe import Recipe, combine


class Preset(NamedTuple):
    manifests: tuple[str, ...]  # a folder with one of these is such a project
    recipe: Callable[[ProjectFiles], Recipe]


_TOOLCHAINS = {
    "javascript": Preset(("package.json",), javascript.recipe),
    "python": Preset(("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"), python.recipe),
    "cargo": Preset(("Cargo.toml",), compiled.cargo),
    "go": Preset(("go.mod",), compiled.go),
}
PRESETS = ("astro-spacetime", *_TOOLCHAINS, "minimal")


def check_preset(preset: str | None) -> None:
    if preset is not None and preset not in PRESETS:
        raise Invalid(
            f"There is no preset '{preset}'.{did_you_mean(preset, PRESETS)}",
            f"Leave out --preset, or choose from: {', '.join(PRESETS)}",
        )


def recipe_for(project: ProjectFiles, preset: str | None) -> Recipe:
    """Returns the preset's recipe, or with no preset one for every toolchain that the project has.

    The boundary always gets a step that can fail.
    """
    if preset == "astro-spacetime" or (preset is None and astro_spacetime.fits(project)):
        recipe = astro_spacetime.recipe(project)
    else:
        modules = javascript.spacetime_modules(project)  # built by spacetime, whatever their language
        parts = [
            (name, folder, toolchain.recipe(project.within(folder)))
            for name, toolchain in _TOOLCHAINS.items()
            if preset in (None, name)
            for folder in project.outermost(toolchain.manifests) or ([""] if preset else [])
            if folder not in modules
        ]
        if not parts and preset is None and project.matching("**/*.py", "!tasks.py", "!tasks/"):
            parts = [("python", "", python.recipe(project))]
        if modules and preset in (None, "javascript"):
            parts.insert(0, ("spacetime", "", javascript.spacetime(modules)))
        recipe = combine(parts)
    if not recipe.steps:
        minimal.add_to(recipe, project)
    return recipe
