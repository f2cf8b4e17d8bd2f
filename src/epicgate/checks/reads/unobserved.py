"""Stands in for observation where there is none, as on macOS.

Whatever changes during a run may be the check's own doing or someone else's. What also changed during its
last run is taken for its own. Anything else may have misled it, so the pass is not kept.

This has to guess. An ignored file that changes during a check's first run is taken for its output. A step
that only sets a tracked file's time must list that file in `writes`.
"""

import os

from epicgate.checks.reads.reading import Reading
from epicgate.checks.views.ignored import small_ignored_files
from epicgate.checks.views.protocol import ChangesDuringRun
from epicgate.state.workspace import Workspace
from epicgate.system.reads.trace import hash_of, mark_of
from epicgate.system.secrets import is_dotenv
from epicgate.tree.content import differing
from epicgate.tree.scan import Scan

_DOTENVS = (".env", ".env.local", ".env.test", ".env.test.local")  # named, so that a new one counts too


class IgnoredFiles:
    """The small ignored files as they were before a run in the folder `cwd`. It may read any of them."""

    def __init__(self, workspace: Workspace, scan: Scan, cwd: str) -> None:
        self._workspace = workspace
        usual = {os.path.join(folder, name) for folder in ("", cwd) for name in _DOTENVS}
        self._usual = usual.difference(scan.content)
        self._marks = self._look()
        self._hashes = {path: hash_of(workspace.repo.absolute(path)) for path in self._marks}

    def reading(self, gap: str, changes: ChangesDuringRun, last: Reading | None) -> Reading:
        """Returns what can be known of the run that has just ended. `last` is of the run before it."""
        reading, now = Reading.blank(gap)._replace(ignored=self._hashes), self._look()
        written = differing(self._marks, now)
        changed = reading.ignored_changes(self._workspace.repo.root)
        usual = last.unsteady if last else ()
        moved = [folder for folder in changes.folders if folder not in usual]
        moved += (path for path in changed if path not in usual and (last or is_dotenv(path)))
        if changes.by_git:
            moved.append(".git/ORIG_HEAD")
        return reading._replace(
            ignored={path: hashed for path, hashed in self._hashes.items() if path not in changed},
            unsteady=(*changes.folders, *written),
            moved=tuple(moved),
            outputs=frozenset(changed).difference(moved),
        )

    def _look(self) -> dict[str, bytes]:
        paths = self._usual.union(small_ignored_files(self._workspace))
        return {path: mark_of(self._workspace.repo.absolute(path)) for path in paths}
