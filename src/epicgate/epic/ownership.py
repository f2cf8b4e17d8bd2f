"""This module says which card owns a path, and refuses two cards that want the same file."""

import os
import posixpath
import re
import shlex
from collections.abc import Iterable

from epicgate.config.globs import escape
from epicgate.config.overlap import shared_path
from epicgate.errors import Refused
from epicgate.state.records import HOLDING, Board, Card, escalate_flags
from epicgate.state.workspace import Workspace
from epicgate.wording import some


def holders(board: Board, paths: Iterable[str], besides: str | None = None) -> dict[str, Card]:
    """Maps each path to the active or blocked card that owns it, leaving out the card `besides`."""
    listed = list(paths)
    others = [card for card in board.cards(*HOLDING) if card.id != besides]
    return {path: card for card in others for path in card.globs.select(listed)}


def owned_pattern(workspace: Workspace, typed: str, folder: str | None = None) -> str:
    """Rewrites a pattern typed in `folder`, or in the working folder, as one from the repository's root.

    A pattern that starts with / is taken to be from the root already.
    """
    sign, pattern = ("!", typed[1:]) if typed.startswith("!") else ("", typed)
    pattern = re.sub(r"(?<!\{)\\|\\(?!\})", "/", pattern)
    if os.path.isabs(pattern):
        inside = workspace.repo.relative(pattern, "")
        rooted = pattern.lstrip("/") if inside is None else inside
    else:
        here = escape(workspace.repo.relative(folder or workspace.cwd, "") or "")
        rooted = posixpath.normpath(posixpath.join(here, pattern))
    if rooted in ("", "."):
        return f"{sign}**"
    return sign + rooted.rstrip("/") + ("/" if pattern.endswith("/") else "")


def overlap(workspace: Workspace, ours: Card, theirs: Card) -> str | None:
    """Returns a path that both cards own, whether or not it exists yet, or None."""
    return shared_path(
        ours.folded_globs, theirs.folded_globs, lambda path: os.path.isdir(workspace.repo.absolute(path))
    )


def refuse_overlap(workspace: Workspace, board: Board, card: Card, but: Iterable[str] = ()) -> None:
    """Raises Refused if the card overlaps an active or blocked card other than those in `but`."""
    skipped = {card.id, *but}
    for other in board.cards(*HOLDING):
        if other.id not in skipped and (path := overlap(workspace, card, other)):
            # An amendment that is refused is not stored, so its line has to name the file.
            paths = [] if overlap(workspace, board.card(card.id), other) else [path]
            holder = f", held by {other.worker}" if other.worker else ""
            raise Refused(
                f"Card {card.id} overlaps card {other.id} ({other.status}{holder}): both would own {path}.",
                f"Wait for {other.id} or own less, or report the conflict: "
                f"{escalate_line(workspace, card, other, paths)}",
                card=card.id,
            )


def escalate_line(workspace: Workspace, card: Card, against: Card, paths: Iterable[str] = ()) -> str:
    """Returns the command line that escalates a conflict between the two cards."""
    flags = escalate_flags(workspace.repo.root, card, against)
    return workspace.line("escalate", *flags, *workspace.path_flags(list(paths)))


def refuse_others_files(workspace: Workspace, board: Board, card: Card | None, paths: Iterable[str]) -> None:
    """Raises Refused if an active or blocked card other than `card` owns any of the paths."""
    held = holders(board, paths, besides=card.id if card else None)
    if not held:
        return
    other = next(iter(held.values()))
    theirs = [path for path, holder in held.items() if holder.id == other.id]
    way_on = (
        f"report the conflict: {escalate_line(workspace, card, other, theirs[:20])}"
        if card
        else f"if that card is yours, add: --card {shlex.quote(other.id)}"
    )
    raise Refused(
        f"Card {other.id} ({other.status}) owns {some(theirs)}.",
        f"Leave that to its worker, or {way_on}",
        card=card.id if card else None,
    )
