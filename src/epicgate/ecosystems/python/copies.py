"""Makes Python in a copied view use the project's environment, and import the copy's code."""

import os
from collections.abc import Mapping
from glob import glob

from epicgate.ecosystems.caches import text_of
from epicgate.ecosystems.python.installed import in_project, poetry_environments

_SITECUSTOMIZE = os.path.join(os.path.dirname(__file__), "in_copy")


def copy_environment(live: str, copy: str, cwd: str, variables: Mapping[str, str]) -> dict[str, str]:
    added = {
        "PYTHONPATH": os.pathsep.join(filter(None, [_SITECUSTOMIZE, variables.get("PYTHONPATH")])),
        "EPICGATE_LIVE_ROOT": live,
        "EPICGATE_VIEW_ROOT": copy,
        "UV_NO_SYNC": "1",  # else `uv run` would remove the live tree's packages through our links
    }
    folder = os.path.normpath(os.path.join(live, os.path.relpath(cwd, copy)))
    while folder.startswith(live) and "VIRTUAL_ENV" not in variables and not in_project(folder):
        if found := _named_for_path(folder, variables):
            return added | {"VIRTUAL_ENV": found, "PIPENV_VERBOSITY": "-1"}
        folder = os.path.dirname(folder)
    return added


def _named_for_path(folder: str, variables: Mapping[str, str]) -> str | None:
    """Poetry and Pipenv name an environment for the project's path, and would make the copy an empty one."""
    found = poetry_environments(folder, variables)
    if os.path.exists(f"{folder}/Pipfile"):
        top = os.path.expanduser(variables.get("WORKON_HOME") or "~/.local/share/virtualenvs")
        found += (os.path.dirname(path) for path in glob(f"{top}/*/.project") if text_of(path) == folder)
    # `poetry env use` records which of several is the active one.
    active = [each for each in found if _is_active(each)]
    return next(iter(active or found[::-1]), None)


def _is_active(prefix: str) -> bool:
    name, _, minor = os.path.basename(prefix).rpartition("-py")
    return f'[{name}]\nminor = "{minor}"' in text_of(f"{os.path.dirname(prefix)}/envs.toml")
