"""Finds undeclared writes: changes to tools' files while no check that declares them ran.

git knows nothing of an ignored file, so this goes by ctime, which no program can set.

It cannot see an edit made during a run that declares the file, the deletion of an ignored generated file, or
a build that changed nothing.
"""

import math
import os
from enum import StrEnum
from typing import NamedTuple

from epicgate.checks.outcomes import Purpose
from epicgate.config.globs import Globs, escape
from epicgate.ecosystems import is_cache
from epicgate.gate.audit.evidence import Evidence
from epicgate.tree.stamps import unpack

_TICK = 0.02  # file times lag the clock
_MOST_RECORDED = 200  # of each kind of file


class WriteWindow(NamedTuple):
    """A window is a time during which a run was allowed to change these files."""

    writes: Globs
    began: float
    ended: float  # infinite: the run is going on, or was killed
    purpose: str

    def covers(self, at: float) -> bool:
        return self.began - _TICK <= at <= self.ended


class WriteKind(StrEnum):
    """Says what happened to a file. The values are stored, and read as verbs in messages."""

    WRITTEN = "written"
    DELETED = "deleted"


class OutsideWrite(NamedTuple):
    """Describes an undeclared write that was made outside every window for its file."""

    path: str
    verb: WriteKind
    sure: bool  # False: a run may have done it


def build_outputs(evidence: Evidence, paths: list[str]) -> list[str]:
    """Returns the paths that only boundary steps write. What a narrow check writes changes with each edit."""
    config, costly = evidence.workspace.config, Globs()
    others = config.storage.paths
    for name, check in config.checks.items():
        if name in config.boundary_only:
            costly += check.writes
        else:
            others += check.writes
    return [
        path for path in costly.select(paths) if not others.matches(path) and not _is_source(evidence, path)
    ]


def _is_source(evidence: Evidence, path: str) -> bool:
    """Says whether workers edit this file, as they do the sources that a fixer lists in its `writes`."""
    config = evidence.workspace.config
    typed = any(change.paths.matches(path) for change in config.changes.values())
    return (
        (path in evidence.start or path in evidence.scan.content)
        and not config.generated.paths.matches(path)
        and any(card.globs.matches(path) and (typed or escape(path) in card.owns) for card in evidence.cards)
    )


def write_windows(evidence: Evidence) -> list[WriteWindow]:
    """Returns a window for each check, install and dump in this epic that may write files."""
    workspace, config = evidence.workspace, evidence.workspace.config
    writes = {name: check.writes for name, check in config.checks.items() if check.writes}
    found = [
        WriteWindow(writes[run.data["check"]], run.data["started_at"], run.at, run.data["purpose"])
        for run in evidence.of_kind("check.run")
        if run.data["check"] in writes
    ]
    sql = "SELECT * FROM runs WHERE worktree = ? AND started_at >= ? AND status IN ('running', 'abandoned')"
    for run in workspace.db.rows(sql, workspace.repo.worktree, evidence.epic.started_at):
        if run["name"] in writes and run["purpose"] != Purpose.BLAME:  # blame writes to a private view
            found.append(WriteWindow(writes[run["name"]], run["started_at"], math.inf, run["purpose"]))
    began: dict[str | None, float] = {}
    for event in evidence.of_kind("install.start", "install", "dump.start", "dump", "dump.failed"):
        resource = event.data.get("resource")
        if event.kind.endswith(".start"):
            began[resource] = event.at
        elif resource in began and (resource is None or resource in config.resources):
            # An install's scripts generate files too.
            made = (
                config.resources[resource].artifacts if resource else config.generated.paths + config.written
            )
            found.append(WriteWindow(made, began.pop(resource), event.at, event.kind))
    return found


def current_undeclared_writes(evidence: Evidence) -> list[OutsideWrite]:
    """Returns the undeclared writes that the files on disk show now."""
    workspace, config = evidence.workspace, evidence.workspace.config
    watched, present = config.protected + config.written, evidence.scan.content
    if not watched:
        return []
    stamps = workspace.scanner.on_disk(watched)
    ignored = (
        path for path in stamps if path not in present and path not in evidence.start and not _is_litter(path)
    )
    changed = [
        *watched.select(evidence.changed),
        *(path for path in ignored if unpack(stamps[path]).ctime_ns / 1e9 > evidence.epic.started_at),
    ]
    allowed, writes = write_windows(evidence), []
    restored = {proof.path for proof in evidence.proofs if proof.ok}
    reports = {event.data["path"] for event in evidence.of_kind("report.write")}
    for path in sorted(set(changed) - restored - reports):
        stored = config.storage.paths.matches(path)
        writers = [w for w in allowed if w.writes.matches(path) and not (stored and w.purpose == "narrow")]
        if path in stamps:
            ends = [window.ended for window in writers if window.covers(unpack(stamps[path]).ctime_ns / 1e9)]
            if not any(map(math.isfinite, ends)):
                writes.append(OutsideWrite(path, WriteKind.WRITTEN, sure=not ends))
        elif stored or all(window.purpose == "install" for window in writers):
            writes.append(OutsideWrite(path, WriteKind.DELETED, sure=True))
        # Builds clear their folders, and a deletion leaves no time but its folder's.
        elif not any(window.covers(_folder_time(workspace.repo.absolute(path))) for window in writers):
            writes.append(OutsideWrite(path, WriteKind.DELETED, sure=False))
    return writes


def _folder_time(path: str) -> float:
    """Returns the ctime of the nearest folder above the path that still exists."""
    folder = os.path.dirname(path)
    try:
        return os.lstat(folder).st_ctime
    except (FileNotFoundError, NotADirectoryError):
        return _folder_time(folder)


def undeclared_writes_to_record(evidence: Evidence) -> list[OutsideWrite]:
    """Returns the writes for a boundary to record as it starts, since its steps will cover their traces."""
    config, found = (
        evidence.workspace.config,
        {write.path: write for write in current_undeclared_writes(evidence)},
    )
    kinds = (
        build_outputs(evidence, [*found]),
        config.generated.paths.select(found),
        config.storage.paths.select(found),
    )
    return [found[path] for path in sorted({path for paths in kinds for path in paths[:_MOST_RECORDED]})]


def all_undeclared_writes(evidence: Evidence) -> list[OutsideWrite]:
    """Returns the writes seen on disk or recorded by a boundary, less the files that were put back since."""
    noted = [
        OutsideWrite(each["path"], WriteKind(each["verb"]), each["sure"])
        for event in evidence.of_kind("boundary.start")
        for each in event.data.get("undeclared_writes", ())
    ]
    restored = {proof.path for proof in evidence.proofs if proof.ok}
    start, present = evidence.start, evidence.scan.content
    lasting = [
        write
        for write in noted
        if write.path not in restored
        and (write.path not in start or start[write.path] != present.get(write.path))
    ]
    ordered = sorted([*lasting, *current_undeclared_writes(evidence)], key=lambda write: write.sure)
    return sorted({write.path: write for write in ordered}.values())


def _is_litter(path: str) -> bool:
    """Importing a module leaves such a file, and so does opening a folder in the Finder."""
    return is_cache(path) or path.endswith(".DS_Store")
