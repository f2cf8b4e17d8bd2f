"""This module decides what a commit takes of each shared file: one card's hunks, or else all of it."""

from collections.abc import Collection
from typing import NamedTuple

from epicgate.epic.shared.files import SharedFiles
from epicgate.errors import some
from epicgate.history.merge import merged
from epicgate.state.workspace import Workspace
from epicgate.tree.content import Content
from epicgate.tree.diff import lines_of


class SharedPart(NamedTuple):
    """Says what a commit takes of the shared files that differ from HEAD."""

    left_out: list[str]  # they hold nothing of this card's
    in_part: Content  # HEAD's version with the card's hunks
    warnings: list[str]


def shared_part(
    workspace: Workspace,
    files: SharedFiles,
    card: str | None,
    paths: list[str],
    named: Collection[str],
    parent: str | None,
    head: Content,
) -> SharedPart:
    """Sorts shared files that differ from HEAD. One that was `named` goes in unless it is others' work."""
    part = SharedPart([], {}, [])
    in_head = files.as_committed(paths, parent, head)
    for path in paths:
        if path not in files.edits:  # it differed before the epic began
            part.left_out.extend([path] if card and path not in named else [])
            continue
        hunks, before = files.hunks(path), in_head.get(path, b"")
        pending = hunks.pending(lines_of(before))
        others = sorted({other for edit in pending.edits for other in edit.cards} - {card})
        beside = f", with lines that may be those of card {some(others)}" if others else ""
        if card is None:
            part.warnings.extend([f"{path} is shared, and is committed whole{beside}."] if others else [])
            continue
        sides = hunks.commit_sides(card, pending)
        data = merged(workspace.repo, sides.without, before, sides.with_card)
        unknown = any(not edit.certain and (card in edit.cards or path in named) for edit in pending.edits)
        if unknown or sides.built_on or data is None:
            why = (
                "nobody can tell who wrote some of its lines"
                if unknown
                else f"card {card} changed lines that are not yet committed"
                if sides.built_on
                else f"card {card}'s hunks do not apply to HEAD by themselves"
            )
            part.warnings.append(f"{path} is shared, and is committed whole{beside}: {why}.")
        elif data == before:
            part.left_out.extend([path] if others or path not in named else [])
        elif entry := files.keep(path, data):  # even if it is all, since a sibling may be about to edit it
            part.in_part[path] = entry
    return part
