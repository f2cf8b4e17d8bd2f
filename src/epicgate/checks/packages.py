"""Says which packages are installed where checks run, and whether they are behind their lockfiles."""

import os
from collections.abc import Iterable, Mapping

from epicgate.ecosystems import ecosystems
from epicgate.state.workspace import Workspace
from epicgate.tree.content import digest


def up_to_root(folder: str) -> list[str]:
    """Returns the folder and each above it, ending with the repository's root."""
    return [folder, *up_to_root(os.path.dirname(folder))] if folder else [""]


def installed_in(
    workspace: Workspace, folders: Iterable[str], variables: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Names what is installed in these folders. With no `variables`, it looks only inside the tree."""
    found: dict[str, str] = {}
    for folder in folders:
        for ecosystem in ecosystems():
            found |= ecosystem.installed(workspace, folder, variables)
    return found


def installed_digest(workspace: Workspace) -> str:
    """Returns a digest of all that is installed in the tree for any check. It is the same in every shell."""
    return digest(installed_in(workspace, _check_folders(workspace)))


def behind_lockfiles(workspace: Workspace, files: list[str]) -> list[str]:
    """Says of each package that is behind its lockfile how it differs. `files` are all that git sees."""
    from epicgate.ecosystems.project import ProjectFiles

    tree = ProjectFiles(workspace.repo.root, files)
    projects = map(tree.within, _check_folders(workspace))
    found = (line for project in projects for each in ecosystems() for line in each.behind_lockfile(project))
    return list(dict.fromkeys(found))


def _check_folders(workspace: Workspace) -> list[str]:
    return sorted({each for check in workspace.config.checks.values() for each in up_to_root(check.cwd)})
