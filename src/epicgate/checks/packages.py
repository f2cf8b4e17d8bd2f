"""Says which packages are installed where checks run, and whether they are behind their lockfiles."""

import os
from collections.abc import Iterable, Mapping

from epicgate.ecosystems.node import installed as node
from epicgate.ecosystems.python import installed as python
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
    records = []
    for folder in folders:
        full, where = workspace.repo.absolute(folder), f" in {folder}" if folder else ""
        in_python = python.in_project(full) if variables is None else python.in_use(full, variables)
        found |= {
            f"package {name}{where}": version for name, version in node.direct_dependencies(full).items()
        }
        found |= {f"Python package {name}{where}": version for name, version in in_python.items()}
        if unrecorded := node.unrecorded_install(full):
            found[f"node_modules{where}"] = unrecorded
        records += node.install_records(folder)
    return found | workspace.scanner.entries(workspace.scanner.stamps(records))


def installed_digest(workspace: Workspace) -> str:
    """Returns a digest of all that is installed in the tree for any check. It is the same in every shell."""
    return digest(installed_in(workspace, _check_folders(workspace)))


def behind_lockfiles(workspace: Workspace, files: list[str]) -> list[str]:
    """Says of each package that is behind its lockfile how it differs. `files` are all that git sees."""
    from epicgate.ecosystems.node.lockfile import behind_lockfile
    from epicgate.ecosystems.project import ProjectFiles

    tree, found = ProjectFiles(workspace.repo.root, files), []
    for folder in _check_folders(workspace):
        found += behind_lockfile(tree.within(folder))
        found += python.behind_lockfile(workspace.repo.absolute(folder), os.environ)
    return list(dict.fromkeys(found))


def _check_folders(workspace: Workspace) -> list[str]:
    return sorted({each for check in workspace.config.checks.values() for each in up_to_root(check.cwd)})
