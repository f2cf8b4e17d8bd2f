"""Finds a card's new source files that git ignores, which no snapshot, commit or seal holds."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator

from epicgate.ecosystems.caches import text_of
from epicgate.ecosystems.languages import is_source
from epicgate.state.records import Board, Card
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content
from epicgate.tree.listing import ignored_on_disk, ignoring_file
from epicgate.tree.stamps import unpack
from epicgate.wording import some

_OTHER_SOURCES = (".css", ".scss", ".sh", ".sql")  # no step is expected to check these
_GENERATED = r"(?i)generated (by|file|code)|auto-?generated|not (be )?edit"
# Folders and files that tools make. `lib`, `bin` and `var` are not here, since sources live there too.
_MADE = re.compile(
    r"(\A|/)(\.[^/]+|_*(dist|build|out|output|target|node_modules|vendor|venv|env|site-packages|pycache|"
    r"coverage|htmlcov|generated|gen|site|tmp|temp|cache|storybook-static)_*|[^/]+\.egg-info)/"
    r"|(\.d\.[cm]?ts|[._](min|gen|generated|local|pb|pb2|pb2_grpc)\.\w+|(\A|/)(_version\.py|\.[^/]*))\Z"
)


def written_by_hand(workspace: Workspace, paths: Iterable[str], since: float) -> list[str]:
    """Returns those of the ignored files that have changed since then, with no sign that a tool made them."""
    generated = workspace.config.protected + workspace.config.written
    stamps = workspace.scanner.stamps(p for p in paths if not generated.matches(p) and "/." not in f"/{p}")
    new = (path for path, stamp in stamps.items() if unpack(stamp).ctime_ns / 1e9 > since)
    return sorted(p for p in new if not re.search(_GENERATED, text_of(workspace.repo.absolute(p))[:500]))


def ignored_source_warnings(workspace: Workspace, board: Board, card: Card, present: Content) -> list[str]:
    """Warns of the ignored files that look like sources, and that are new among the card's."""
    repo, roots = workspace.repo, card.globs.roots()
    entries = [entry for entry in ignored_on_disk(repo, roots) if not _MADE.search(entry)] if roots else []
    files = {path: entry for entry in entries for path in card.globs.select(_sources_in(workspace, entry))}
    if not files:
        return []
    claimed = workspace.events.read(epic=board.epic.id, kind="card.claim", card=card.id)[0].at
    # A file's time may lag the clock by one tick.
    new = {path: files[path] for path in written_by_hand(workspace, files, claimed - 0.02)}
    if not (found := _beside_their_kind(new, present)):
        return []
    add = shlex.join(["git", "add", "--force", *map(workspace.typed, found[:10])])
    return [
        f"git ignores {some(found)}, so no snapshot, commit or seal holds it. If it is source, mend "
        f"{ignoring_file(repo, found[0]) or '.gitignore'}, or run: {add}"
    ]


def _beside_their_kind(ignored: dict[str, str], present: Content) -> list[str]:
    """Returns the ignored files that lie beside sources of their own kind, and were not built from one.

    `ignored` gives the topmost ignored file or folder for each.
    """
    found = []
    for entry in set(ignored.values()):
        parent = posixpath.dirname(entry.rstrip("/"))
        around = {posixpath.splitext(path) for path in present if not parent or path.startswith(f"{parent}/")}
        suffixes = {suffix for _, suffix in around}
        names = {(posixpath.basename(stem), suffix) for stem, suffix in around if _has_source_name(suffix)}
        for path in (path for path, top in ignored.items() if top == entry):
            stem, suffix = posixpath.splitext(posixpath.basename(path))
            # lib/a.js is built from src/a.ts. It is from src/a.js too, but not from a plain ./a.js.
            built = any((stem, other) in names for other in suffixes - {suffix}) or any(
                each.startswith(posixpath.join(parent, "src/")) and each.endswith(f"/{stem}")
                for each, _ in around
            )
            if suffix in suffixes and not built:
                found.append(path)
    return sorted(found)


def _sources_in(workspace: Workspace, entry: str) -> Iterator[str]:
    """Yields the files in an ignored entry that have a source's name. A virtual environment has none."""
    if os.path.exists(workspace.repo.absolute(f"{entry}pyvenv.cfg")):
        return
    inside = [] if entry.endswith("/") else [entry]
    for folder, folders, names in os.walk(workspace.repo.absolute(entry)):
        folders[:] = [name for name in folders if not _MADE.search(f"{name}/")]
        inside += [posixpath.join(folder[len(workspace.repo.root) + 1 :], name) for name in names]
    yield from (path for path in inside if _has_source_name(path) and not _MADE.search(path))


def _has_source_name(path: str) -> bool:
    return is_source(path) or path.endswith(_OTHER_SOURCES)
