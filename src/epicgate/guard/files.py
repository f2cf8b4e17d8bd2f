"""Decides whether this agent may change a file or a folder now."""

import os
from collections.abc import Iterator

from epicgate.config.globs import Globs, escape
from epicgate.errors import Refused
from epicgate.guard import team
from epicgate.guard.context import GuardContext
from epicgate.guard.effects import FORMAT, REMOVE, RESTORE, REVERT, STAGE, holds
from epicgate.state.records import BOUNDARY_LOCK, Card, CardStatus, escalate_flags
from epicgate.system.filelock import is_held
from epicgate.wording import some


def judge_files(context: GuardContext, paths: list[str], how: str) -> None:
    """Raises Refused unless the agent may change all of `paths`, which are from the repository root."""
    if how != STAGE and is_held(context.state.peek(BOUNDARY_LOCK)):
        raise Refused(
            f"The boundary is running, and a change to {paths[0] or 'the tree'} would spoil it.",
            f"Wait until it has ended; see: {context.line('status')}",
        )
    if how == RESTORE:  # the way on from most of the refusals below
        protected = context.config.generated.paths + context.config.storage.paths
        active = [card for card in context.holding if card.status == CardStatus.ACTIVE]
        _judge_owned(
            context,
            active,
            [path for path in paths if not protected.matches(f"{path}/*") and not protected.matches(path)],
        )
        return
    for escalation in context.board.escalations(unsettled=True):
        if path := _first_match(context, Globs(map(escape, escalation.files)), paths):
            if escalation.loser:
                step = f"amends or drops {escalation.loser}: {context.line('card.drop', escalation.loser)}"
            else:
                ruling = context.line("resolve", escalation.id, "--keep", "CARD", "--reason", "TEXT")
                step = f"keeps one card, or both with --both: {ruling}"
            raise Refused(
                f"{path} is contested between {' and '.join(escalation.cards)} (escalation {escalation.id})."
                + escalation.decision_lines,
                f"Leave it as it is until the coordinator {step}",
            )
    if how != STAGE:
        # Over a folder, a formatter skips what its ignore file lists.
        named = [p for p in paths if how != FORMAT or not _is_folder(context, p)]
        if refusal := _protected(context, named, how):
            team.refuse(context, refusal)
    _judge_owned(context, context.holding, paths)
    if how in (REVERT, REMOVE, STAGE) and context.board.shared and not context.only_automatic:
        _judge_shared(context, paths, how)
    # A finished card's files may be edited, but what it left uncommitted is still its work.
    for card in context.board.cards(CardStatus.DONE) if how == REVERT else ():
        path = _first_match(context, card.globs, paths)
        if path and not context.is_mine(card) and not (context.card and context.card.globs.matches(path)):
            raise Refused(
                f"Card {card.id} (done) owns {path}, and its work there may not be committed.",
                f"If that work must go, use the command that keeps a copy: {_restore_line(context, path)}",
            )


def _judge_owned(context: GuardContext, cards: list[Card], paths: list[str]) -> None:
    for card in cards:
        if (path := _first_match(context, card.globs, paths)) and not context.is_mine(card):
            raise Refused(
                f"Card {card.id} ({card.status}) owns {path}.{_folder_hint(path, paths)}",
                _next_step(context, card, path),
            )


def _judge_shared(context: GuardContext, paths: list[str], how: str) -> None:
    """Refuses to stage, revert or remove a shared file as a whole, once someone else has edited it."""
    log, mine = context.log, context.card
    for path in context.board.shared.select(log.paths()):
        if any(holds(named, path) for named in paths):
            writers = {card for version in log.versions([path])[path] for card in version.authors}
            if others := sorted(writers - {mine and mine.id}):
                commit = context.line("commit", "--card", mine.id if mine else "CARD", "-m", "MESSAGE")
                raise Refused(
                    f"{path} is shared, and card {some(others)} edited it too.{_folder_hint(path, paths)}",
                    f"Commit your own hunks alone: {commit}" if how == STAGE else "Edit just your own lines.",
                )


def _folder_hint(path: str, paths: list[str]) -> str:
    return "" if path in paths else " This may reach it through its folder; name your own files instead."


def _protected(context: GuardContext, paths: list[str], how: str) -> Refused | None:
    if path := _first_match(context, context.config.generated.paths, paths):
        return Refused(
            f"{path} is generated: a tool owns its bytes.{_folder_hint(path, paths)}",
            f"Change what it is generated from. To put it back as committed: {_restore_line(context, path)}",
        )
    if path := _first_match(context, context.config.storage.paths, paths):
        harm = "is expensive to make again" if how == REMOVE else "only its own check may write"
        return Refused(
            f"{path} is in storage, which {harm}.{_folder_hint(path, paths)}",
            f"Leave it to the boundary. To put it back as committed: {_restore_line(context, path)}",
        )
    return None


def _restore_line(context: GuardContext, path: str) -> str:
    return context.line("restore", "--path", context.typed(path), "--source", "HEAD")


def _next_step(context: GuardContext, other: Card, path: str) -> str:
    if context.card is None or context.card.agent:
        take = context.line("card.claim", other.id, "--take-over", "--worker", other.worker or "NAME")
        return (
            f"You were not seen to claim a card. Claim your own ({context.line('card.list')}), "
            f"or, only if {other.id} was given to you: {take}"
        )
    words = [*escalate_flags(context.repo.root, context.card, other), "--path", context.typed(path)]
    return f"Leave that to its worker, or report the conflict: {context.line('escalate', *words)}"


def _first_match(context: GuardContext, globs: Globs, paths: list[str]) -> str | None:
    """Returns the first of the paths, or of the files below them, that the globs match."""
    roots = globs.roots()
    for path in paths:
        # Comparing prefixes first spares compiling a pattern for every card.
        if any(holds(root, path) for root in roots):
            if globs.matches(path):
                return path
            starts = [path]
        else:
            starts = [root for root in roots if holds(path, root)]
        for start in starts:
            # A root that is gone from the disk still counts: git would bring it back.
            below = next(filter(globs.matches, _files_below(context, start)), None)
            if below or (start in roots and (globs.matches(start) or globs.matches(f"{start}/*"))):
                return below or start
    return None


def _is_folder(context: GuardContext, path: str) -> bool:
    return os.path.isdir(context.repo.absolute(path)) and not os.path.islink(context.repo.absolute(path))


def _files_below(context: GuardContext, folder: str) -> Iterator[str]:
    if not _is_folder(context, folder):
        return
    from epicgate.ecosystems import install_folders

    for parent, folders, names in os.walk(context.repo.absolute(folder)):
        folders[:] = sorted(set(folders) - {".git"} - install_folders())
        for name in sorted(names):
            yield os.path.join(parent, name)[len(context.repo.root) + 1 :]
