"""Works out which file Gemini CLI will write when the path that its model gave does not exist.

It corrects the path after the hook has looked: it drops a leading `@`, and for a replacement it takes a file
whose path ends in the given one.
"""

import os

from epicgate.guard.context import repo_at


def corrected_paths(path: str, cwd: str, searches: bool) -> tuple[str, ...]:
    """Returns every file that the path may come to mean."""
    if path.startswith("@/") or (path.startswith("@") and not _exists(cwd, path.partition("/")[0])):
        path = path[1:].lstrip("/") or path
    repo = repo_at(cwd) if searches and not os.path.isabs(path) and not _exists(cwd, path) else None
    if repo is None:
        return (path,)

    from epicgate.tree.listing import listed_files

    name = os.path.basename(path)
    named = (repo.absolute(file) for file in listed_files(repo) if os.path.basename(file) == name)
    return tuple(file for file in named if file.endswith(path)) or (path,)


def _exists(cwd: str, path: str) -> bool:
    return os.path.lexists(os.path.join(cwd, path))
