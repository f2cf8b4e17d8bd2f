"""Works out what a seal does not cover, and finds what it would rest on that a fresh clone lacks."""

import os
import re
from collections.abc import Iterator, Sequence

from epicgate.checks.jobs import Job
from epicgate.checks.reads.places import PlaceKind, Places, files_on_disk
from epicgate.checks.reads.reading import Reading
from epicgate.config import commands
from epicgate.ecosystems import ecosystems, install_folders, is_cache
from epicgate.ecosystems.adding import is_manifest
from epicgate.ecosystems.caches import text_of
from epicgate.ecosystems.commands import calls
from epicgate.ecosystems.languages import is_source, may_check
from epicgate.ecosystems.project import ProjectFiles
from epicgate.epic.access import open_board
from epicgate.epic.ignored_sources import written_by_hand
from epicgate.errors import Refused, Unavailable
from epicgate.gate.boundary.plan import BoundaryPlan
from epicgate.gate.seals import SealScope, last_scope
from epicgate.history.store import Store
from epicgate.state.workspace import Workspace
from epicgate.system.reads.trace import ABSENT, hash_of, is_file, mark_of, times_of
from epicgate.tree.content import SUBMODULE, blob_of, content_at, only
from epicgate.tree.scan import Scan
from epicgate.wording import some

Passes = Sequence[tuple[Job, Reading]]  # the steps that passed and checked something

_IMPORTING = r"\b(import|from|require\w*|include\w*|use|mod)\b"


def finds_only_conflict_markers(job: Job) -> bool:
    """Says whether this is the step that init writes when it finds nothing else."""
    return (
        re.fullmatch(r"git grep [^;&\n]*<\{7\}[^;&\n]*; test .*", commands.display(job.check.run)) is not None
    )


def scope_of(workspace: Workspace, plan: BoundaryPlan, scan: Scan, passes: Passes, began: float) -> SealScope:
    """Returns the scope of a seal on these passes, the first of which `began` then, or raises Refused."""
    ignored = _ignored_inputs(workspace, scan, passes, began)
    suspects = {path for _, reading in passes for path in ignored.keys() & reading.paths()}
    if any(reading.gap for _, reading in passes):
        suspects.update(_imported_ignored_files(workspace, plan, scan))
    # The scan has one entry for a submodule, so its files only look ignored.
    modules = tuple(f"{path}/" for path, entry in scan.content.items() if entry.startswith(SUBMODULE))
    _require_not_made_by_a_card(workspace, {path for path in suspects if not path.startswith(modules)}, began)
    # A file stays unchecked from one seal to the next, until a step reads it.
    candidates = {*plan.touched, *last_scope(workspace).unchecked}
    changed = sorted(filter(is_source, candidates & scan.content.keys()))
    for job, reading in passes:
        if changed and not finds_only_conflict_markers(job):
            covered = _covered(workspace, job, reading, changed)
            changed = [path for path in changed if path not in covered]
    return SealScope(plan.left_to_ci, changed, ignored)


def require_no_removed_package(workspace: Workspace, plan: BoundaryPlan) -> None:
    """Raises Unavailable if the steps would use a package that was taken out of the requirements."""
    store, former = Store(workspace.repo), {}
    manifests = [path for path in plan.touched if is_manifest(path) or "requirements" in path]
    for base in plan.bases if manifests else ():
        for path, entry in only(content_at(workspace.repo, base.commit), manifests).items():
            former[path] = store.read(blob_of(entry)).decode("utf-8-sig", errors="replace")
    root, checks = workspace.repo.root, workspace.config.checks.values()
    started = (call for check in checks for call in calls(root, check.cwd, check.run)) if former else ()
    words = " ".join(word for call in started for word in call.words[:3])
    project = ProjectFiles(root, list(plan.scan.content))
    if used := [
        text for each in ecosystems() if former for text in each.removed_but_used(project, former, words)
    ]:
        raise Unavailable(
            f"The requirements no longer have {some(used, 3)}. A pass would say nothing of a fresh install.",
            "Put it back, or make the installed packages match the requirements. Then run it again.",
            fields={"sealed": False},
        )


def _require_not_made_by_a_card(workspace: Workspace, suspects: set[str], began: float) -> None:
    """Raises Refused if one of these ignored files is a source that a card made."""
    board = open_board(workspace)
    if board is None:
        return
    cards = [card for card in board.cards() if card.claimed]
    made = [
        path
        for path in written_by_hand(workspace, filter(is_source, suspects), board.epic.started_at)
        if _changed_at(workspace.repo.absolute(path)) < began
        and any(card.globs.matches(path) or not card.owns for card in cards)
    ]
    if made:
        raise Refused(
            f"The steps passed on {some(made)}, which git ignores, so a fresh clone would lack it.",
            f"See which rule hides it, and mend that: git check-ignore -v {made[0]}\n"
            "  If a tool generates it, list it under [generated] paths in epic.toml.",
            fields={"sealed": False},
        )


def _covered(workspace: Workspace, job: Job, reading: Reading, paths: list[str]) -> set[str]:
    """Returns the paths that the step read. If it was not observed, those that its programs are meant for."""
    if job.files:
        return set(job.files)
    if not (reading.gap or reading.doubt):
        places = Places(workspace.repo.root)
        linked = (places.shown(os.path.realpath(os.path.join(places.root, name))) for name in reading.opened)
        used = {*reading.entries, *reading.from_cache}
        return used if used.issuperset(paths) else used.union(linked)
    started = list(calls(workspace.repo.root, job.check.cwd, job.check.run))
    return {
        path
        for path in (job.inputs.select(paths) if job.inputs else paths)
        if any(
            path.startswith(os.path.join(call.cwd, "")) and may_check(call.words, path) for call in started
        )
    }.union(reading.entries)


def _ignored_inputs(workspace: Workspace, scan: Scan, passes: Passes, began: float) -> dict[str, str]:
    """Returns a hash of each ignored file that a step read and none wrote. That of an absent one is empty."""
    root, places, found = workspace.repo.root, Places(workspace.repo.root), set[str]()
    for _, reading in passes:
        found.update(path for path in reading.ignored if _changed_at(f"{root}/{path}") < began)
        for path, mark in (reading.looked | reading.opened).items():
            if not os.path.isabs(path) and (is_file(mark) or mark == ABSENT):
                real = places.real(f"{root}/{path}")
                if places.kind(real) == PlaceKind.TREE and not is_cache(path, of_builds=True):
                    found.add(places.shown(real))
    found.difference_update(scan.content, *(reading.outputs for _, reading in passes))
    found.difference_update(workspace.config.written.select(found))
    return {path: hash_of(f"{root}/{path}").hex() for path in sorted(found)}


def _imported_ignored_files(workspace: Workspace, plan: BoundaryPlan, scan: Scan) -> Iterator[str]:
    """Stands in for observation: yields the ignored sources whose name a changed source seems to import."""
    root = workspace.repo.root
    texts = (text_of(f"{root}/{path}") for path in plan.touched if is_source(path))
    lines = (line for text in texts for line in text.splitlines() if re.search(_IMPORTING, line))
    words = {word for line in lines for word in re.findall(r"[\w-]+", line)}
    folders = {os.path.dirname(path) for path in scan.content}
    installs = tuple(f"/{name}/" for name in install_folders())
    for path in files_on_disk(workspace, without=installs) if words else ():
        if path not in scan.content and is_source(path):
            top = path  # the name that an import must use: the file's, or that of its ignored folder
            while os.path.dirname(top) not in folders and "/" in top:
                top = os.path.dirname(top)
            if os.path.basename(top).partition(".")[0] in words:
                yield path


def _changed_at(path: str) -> float:
    mark = mark_of(path)
    return times_of(mark)[0] / 1e9 if is_file(mark) else 0
