"""This module decides what a commit will hold, or refuses it. It changes nothing."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from epicgate.epic.access import branch_of, open_board, refuse_on_hold, require_active, require_board
from epicgate.epic.commits.own_lines import OwnLines
from epicgate.epic.ownership import refuse_others_files
from epicgate.epic.renames import half_applied
from epicgate.errors import Invalid, Refused, did_you_mean
from epicgate.history.work import History
from epicgate.state.records import Board, Card, CardStatus
from epicgate.state.workspace import Workspace
from epicgate.tree.branches import branch_tip, current_branch
from epicgate.tree.changes import changed_from
from epicgate.tree.content import Content, content_at, only
from epicgate.tree.listing import ignored
from epicgate.tree.private_index import unfinished_operation
from epicgate.tree.scan import Scan
from epicgate.wording import some


class CommitRequest(NamedTuple):
    """Holds what the user asked to commit."""

    message: str
    card: str | None
    worker: str | None
    paths: list[str]  # files and folders, from the root; none: the card's
    wait: float | None
    allow_split: bool


class CommitPlan(NamedTuple):
    """Lists the files that a commit will hold, with the trees that they were chosen from."""

    board: Board | None
    card: Card | None
    parent: str | None
    head: Content
    scan: Scan
    paths: list[str]  # files, each of which differs from `head`
    split: list[str]  # what --allow-split let through
    in_part: Content  # the files of which only the card's lines go in, as they are to be committed
    notes: list[str]  # what stays out
    mixed: list[str]  # what goes in that may be another card's

    @property
    def present(self) -> Content:
        return self.scan.content


def check_preconditions(workspace: Workspace, request: CommitRequest) -> tuple[Board | None, Card | None]:
    """Raises the refusals that need no look at the files, and returns the request's board and card."""
    refuse_on_hold(workspace)
    if operation := unfinished_operation(workspace.repo):
        raise Refused(
            f"A git {operation} is in progress, and a commit now would become part of it.",
            # Not --abort, which can take others' uncommitted edits with it.
            f"Whoever began it ends it first: git {operation} --continue, or git {operation} --quit",
            card=request.card,
        )
    if request.card is None:
        return open_board(workspace), None
    board = require_board(workspace)
    card = board.card(request.card)
    if card.status != CardStatus.DONE:
        require_active(workspace, board, card, request.worker)
    began_on, now = branch_of(workspace, board.epic), current_branch(workspace.repo)
    if began_on and began_on != now and branch_tip(workspace.repo, began_on):
        raise Refused(
            f"The epic is on branch {began_on}, but someone has switched this tree to {now or 'no branch'}.",
            f"Tell the coordinator, who switches back, or leaves the commits to: {workspace.line('ship')}",
            card=card.id,
        )
    return board, card


def plan_commit(workspace: Workspace, request: CommitRequest) -> CommitPlan:
    """Chooses the files to commit. It refuses other cards' files, conflicts and half of a rename."""
    board, card = check_preconditions(workspace, request)
    parent = workspace.repo.head()
    head, scan = content_at(workspace.repo, parent), workspace.scanner.scan()
    known = {**head, **scan.content}
    history = History(workspace, board, scan.content) if board and (card or board.shared) else None
    if history and card and not request.paths:
        wanted = [*(card.globs + history.board.shared).select(known), *history.files_of(card.id)]
    else:
        wanted = _expand(workspace, request, known)
    paths = changed_from(workspace.scanner, only(scan.content, wanted), only(head, wanted))
    own = history and OwnLines(history, card, paths, request.paths)
    in_part, notes, mixed = (own.in_part, own.notes(), own.mixed) if own else ({}, [], [])
    paths = sorted({*paths, *in_part}.difference(own.left_out if own else ()))
    if board:
        refuse_others_files(workspace, board, card, [*paths, *(p for p in request.paths if p in known)])
    if board and card:
        _refuse_closed_cards_files(
            board, card, [p for p in paths if p not in request.paths and p not in in_part]
        )
    if not paths:
        raise nothing_to_commit(workspace, request, notes)
    if conflicted := [path for path in paths if scan.staged.get(path) == "unmerged"]:
        raise Refused(
            f"git has an unresolved conflict in {some(conflicted)}.",
            "Resolve it, mark it with git add, and run this again.",
            card=request.card,
        )
    moved = scan.content | only(head, own.unmoved if own else ())
    split = half_applied(workspace, paths, head, moved, committing=True)
    if split and not request.allow_split:
        more = [f"and {len(split) - 10} more"] if len(split) > 10 else []
        raise Refused(
            "\n  ".join(["A rename must land whole.", *split[:10], *more]),
            "Finish the move and name all of its paths. If this is no rename, or you mean to split it, "
            "add: --allow-split",
            card=request.card,
        )
    return CommitPlan(board, card, parent, head, scan, paths, split, in_part, notes, mixed)


def nothing_to_commit(workspace: Workspace, request: CommitRequest, notes: Sequence[str] = ()) -> Invalid:
    where = some(map(workspace.typed, request.paths)) or f"the files of card {request.card}"
    return Invalid(
        f"Nothing to commit: there is no change {'of its own' if notes else 'from HEAD'} in {where}.",
        "\n  ".join(notes) or "If you committed it already, go on. See what differs with: git status",
    )


def _refuse_closed_cards_files(board: Board, card: Card, unnamed: list[str]) -> None:
    """Refuses files in a named folder that a closed card left uncommitted: they are not this card's work."""
    unowned = [path for path in unnamed if not card.globs.matches(path)]
    for other in board.cards(CardStatus.DONE, CardStatus.DROPPED) if unowned else ():
        if other.began and (theirs := other.globs.select(unowned)):
            raise Refused(
                f"That would also commit {some(theirs)}, which card {other.id} ({other.status}) left.",
                f"Give no paths, to commit only what {card.id} owns, or name each file.",
                card=card.id,
            )


def _expand(workspace: Workspace, request: CommitRequest, files: Iterable[str]) -> list[str]:
    """Returns the files at or below the named paths."""
    named, unmatched, found = set(request.paths), set(request.paths), []
    for path in files:
        places = [path]
        while places[-1]:
            places.append(places[-1].rpartition("/")[0])
        if not named.isdisjoint(places):
            found.append(path)
            unmatched.difference_update(places)
    if unmatched:
        raise _unknown(workspace, min(unmatched), files)
    return found


def _unknown(workspace: Workspace, path: str, files: Iterable[str]) -> Invalid:
    typed = workspace.typed(path)
    if not os.path.lexists(workspace.repo.absolute(path)):
        nearest = did_you_mean(typed, map(workspace.typed, files))
        return Invalid(
            f"'{typed}' is neither in the working tree nor in HEAD.{nearest}",
            "Give paths relative to the folder that you are in. They are names, not patterns.",
        )
    if ignored(workspace.repo, [path]):
        return Invalid(f"git ignores '{typed}'.", "Leave it out, or track it first with: git add --force")
    return Invalid(
        f"'{typed}' holds no file that this repository can track.",
        "Leave it out. A file in a submodule is committed from inside the submodule.",
    )
