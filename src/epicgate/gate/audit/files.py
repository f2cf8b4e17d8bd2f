"""Tests the assertions about files that workers leave alone: built, stored or generated."""

import contextlib
import os
from collections.abc import Callable, Iterator

from epicgate.checks.formatters import formatters_in_use, ignore_problems
from epicgate.checks.outcomes import Purpose
from epicgate.config.globs import Globs, literal_prefix
from epicgate.gate.audit.evidence import AuditFindings, Evidence
from epicgate.gate.audit.undeclared_writes import (
    OutsideWrite,
    WriteKind,
    all_undeclared_writes,
    build_outputs,
    write_windows,
)
from epicgate.history.proofs import RestoreOrigin
from epicgate.state.records import Card
from epicgate.tree.content import content_at
from epicgate.tree.history import descends_from
from epicgate.tree.listing import ignored
from epicgate.wording import count, some

_UNSURE = {
    WriteKind.WRITTEN: "perhaps by a run that has not ended",
    WriteKind.DELETED: "and the folder has changed since any check that may do so",
}


def no_build_per_edit(evidence: Evidence) -> AuditFindings:
    """Tests that only the boundary wrote build output, on disk and in commits."""
    config = evidence.workspace.config
    builds = [
        name
        for name in config.boundary_only
        if not all(_covers(config.storage.paths, root) for root in config.checks[name].writes.roots())
    ]
    if not builds:
        return AuditFindings(doubts=["No boundary-only check has `writes` that name build output."])
    # Outside the boundary, only `narrow --check` and `doctor --run` start such a build, and on purpose.
    runs = [window for window in write_windows(evidence) if window.purpose in tuple(Purpose)]
    problems = []
    for commit in evidence.commits:
        earlier = [run for run in runs if int(run.began) <= commit.at]  # git keeps whole seconds
        outputs = build_outputs(evidence, [*commit.files])
        if early := [path for path in outputs if not any(run.writes.matches(path) for run in earlier)]:
            held = content_at(evidence.workspace.repo, commit.id)
            if new := [path for path in early if held.get(path) != evidence.start.get(path)]:
                problems.append(f"Commit {commit} holds build output that no boundary made: {some(new, 3)}.")
    writes = {
        write.path: write for write in all_undeclared_writes(evidence) if write.verb == WriteKind.WRITTEN
    }
    sure, unsure = _problems_and_doubts([writes[path] for path in build_outputs(evidence, [*writes])])
    asked = any(
        run.purpose != Purpose.BOUNDARY and run.writes is config.checks[name].writes
        for run in runs
        for name in builds
    )
    writers = "the boundary, or a run that was asked for by name," if asked else "the boundary"
    support = f"Only {writers} wrote the output of {some(builds)}, in {_looked_at(evidence)}."
    return AuditFindings(problems + sure, unsure + evidence.history_doubts, [support])


def storage_untouched(evidence: Evidence) -> AuditFindings:
    """Tests that storage changed only through a step that declares it, or a card that names it."""
    storage = evidence.workspace.config.storage.paths
    if not storage:
        return AuditFindings(doubts=["epic.toml has no [storage] paths."])
    storage_cards = [card for card in evidence.cards if _names_storage(card, storage)]

    def off_limits(path: str) -> bool:
        return storage.matches(path) and not any(card.globs.matches(path) for card in storage_cards)

    problems = [
        f"Commit {commit} changed storage: {some(paths, 3)}."
        for commit in evidence.commits
        if commit.cards and not any(card.id in commit.cards for card in storage_cards)
        if (paths := storage.select(commit.files))
    ]
    sure, unsure = _problems_and_doubts(
        [write for write in all_undeclared_writes(evidence) if off_limits(write.path)]
    )
    if hidden := list(filter(off_limits, _only_in_history(evidence, storage))):
        problems.append(f"HEAD holds changed storage that is not on disk: {some(hidden, 3)}.")
    unsure += _restored_to_other_bytes(evidence, off_limits)
    support = [f"No code-only card changed {some(storage.patterns)}, in {_looked_at(evidence)}."]
    support += [
        f"Card {card.id} names storage among its paths, so it may write there." for card in storage_cards
    ]
    doubts = [*unsure, *_unseen_deletions(evidence, storage, storage_cards), *evidence.history_doubts]
    return AuditFindings(problems + sure, doubts, support)


def generated_untouched(evidence: Evidence) -> AuditFindings:
    """Tests that generated files changed only through the runs that declare them."""
    generated = evidence.workspace.config.generated.paths
    if not generated:
        return AuditFindings(doubts=["epic.toml has no [generated] paths."])
    sure, unsure = _problems_and_doubts(
        [write for write in all_undeclared_writes(evidence) if generated.matches(write.path)]
    )
    if hidden := _only_in_history(evidence, generated):
        sure.append(f"HEAD holds changed generated files that are not on disk: {some(hidden, 3)}.")
    unsure += _restored_to_other_bytes(evidence, generated.matches)
    support = (
        f"Only the checks that declare them changed {some(generated.patterns, 3)}, in {_looked_at(evidence)}."
    )
    return AuditFindings(sure, unsure + evidence.history_doubts, [support])


def ignore_list_anchored(evidence: Evidence) -> AuditFindings:
    """Tests that the formatter ignores every generated file, and no source along with them."""
    workspace = evidence.workspace
    if not workspace.config.generated.paths:
        return AuditFindings(doubts=["epic.toml has no [generated] paths."])
    if not (formatter := formatters_in_use(workspace)):
        return AuditFindings(doubts=["The project uses no formatter that can be asked what it ignores."])
    problems = [f"{each.message}. {each.mend}" for each in ignore_problems(workspace, evidence.scan)]
    return AuditFindings(
        problems, support=[f"{formatter} ignores every generated file, and no source along with them."]
    )


def _problems_and_doubts(writes: list[OutsideWrite]) -> tuple[list[str], list[str]]:
    """Words the certain writes as problems, and the uncertain ones as doubts."""
    problems = [
        f"{some(paths, 3)}: {verb} outside any check that may do so."
        for verb in (WriteKind.WRITTEN, WriteKind.DELETED)
        if (paths := [write.path for write in writes if write.sure and write.verb == verb])
    ]
    doubts = [
        f"{some(paths, 3)}: {verb}, {why}."
        for verb, why in _UNSURE.items()
        if (paths := [write.path for write in writes if not write.sure and write.verb == verb])
    ]
    return problems, doubts


def _restored_to_other_bytes(evidence: Evidence, among: Callable[[str], bool]) -> list[str]:
    """Returns doubts about restores from a source that is not known to be older than the epic.

    A proof says only that a file is like its source, and the source may hold an edit.
    """
    repo, base = evidence.workspace.repo, evidence.epic.base
    proofs = [proof for proof in evidence.proofs if proof.ok and proof.origin == RestoreOrigin.RESTORE]
    # How an ignored file began is not known.
    as_begun = (evidence.start.keys() & evidence.scan.content.keys()) - set(evidence.changed)
    proofs = [proof for proof in proofs if among(proof.path) and proof.path not in as_begun]
    sources = {proof.commit: proof.source for proof in proofs}
    return [
        f"{some([proof.path for proof in proofs if proof.commit == commit], 3)}: restored from {source}, "
        "which may not be how the epic began. Nothing shows who wrote that version."
        for commit, source in sources.items()
        if not (base and descends_from(repo, commit, base))
    ]


def _only_in_history(evidence: Evidence, globs: Globs) -> list[str]:
    """Returns the files whose change was committed, and then taken out of the working tree alone."""
    committed = globs.select({path for commit in evidence.commits for path in commit.files})
    if not committed:
        return []
    base, head = content_at(evidence.workspace.repo, evidence.epic.base), evidence.workspace.committed()
    on_disk = set(evidence.changed)
    return sorted(
        path
        for path in committed
        if path not in on_disk and head.get(path) not in (base.get(path), evidence.start.get(path))
    )


def _names_storage(card: Card, storage: Globs) -> bool:
    """Says whether the card names a path in storage. One that owns a folder above it is still code-only."""
    places = list(map(literal_prefix, card.globs.included))
    return any(_covers(storage, place) for place in places if place)


def _covers(globs: Globs, place: str) -> bool:
    return globs.matches(place) or place in globs.roots()


def _unseen_deletions(evidence: Evidence, storage: Globs, storage_cards: list[Card]) -> Iterator[str]:
    """Yields a doubt for each ignored storage folder that may have lost a file.

    Nothing lists the ignored files that were there at the start, so only a folder's time shows a loss.
    """
    repo, runs = evidence.workspace.repo, write_windows(evidence)
    for root in storage.roots():
        kept = any(_covers(card.globs, root) for card in storage_cards)
        if kept or not root or not ignored(repo, [f"{root}/any"]):
            continue
        if not os.path.lexists(repo.absolute(root)):
            yield f"git ignores {root} and it is not on disk, so it may have been deleted."
        for folder, _, _ in os.walk(repo.absolute(root)):
            with contextlib.suppress(FileNotFoundError):
                at = os.lstat(folder).st_ctime
                if at > evidence.epic.started_at and not any(run.covers(at) for run in runs):
                    yield f"In {repo.relative(folder, '')}, an ignored file came or went outside any check."


def _looked_at(evidence: Evidence) -> str:
    return f"{count(len(evidence.commits), 'commit')} and on disk"
