"""This module says how old each card is and when its worker last did anything, so that a stall is seen."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from epicgate.epic.records import Board, Card
from epicgate.state.workspace import Workspace

# These events name a card, but are not its worker's doing.
_TIMES = """
SELECT card, min(at) AS added, max(at) FILTER (WHERE kind = 'card.claim') AS claimed,
    max(at) FILTER (WHERE kind NOT IN ('card.amend', 'card.unblock', 'blame.fault')) AS last,
    max(id) FILTER (WHERE kind = 'dispatch.attempt') AS attempt
FROM events WHERE epic = ? AND card IS NOT NULL GROUP BY card
"""


class Activity(NamedTuple):
    """Holds one card's times, in seconds since 1970."""

    added_at: float
    claimed_at: float | None
    last_activity_at: float


def activities(
    workspace: Workspace, board: Board, cards: Sequence[Card], changed: Collection[str]
) -> dict[str, Activity]:
    """Returns each card's times. Commands count, and so do edits to `changed` and a worker's output."""
    rows = {row["card"]: row for row in workspace.db.rows(_TIMES, board.epic.id)}
    found = {}
    for card in cards:
        if (row := rows.get(card.id)) is None:
            found[card.id] = Activity(board.epic.started_at, None, board.epic.started_at)
            continue
        times = [row["last"] or row["added"]]
        if card.working:
            files = [workspace.repo.absolute(path) for path in card.globs.select(changed)]
            for file in (*files, *_worker_log(workspace, row["attempt"])):
                with suppress(OSError):
                    times.append(os.lstat(file).st_ctime)
        found[card.id] = Activity(row["added"], row["claimed"], max(times))
    return found


def _worker_log(workspace: Workspace, attempt: int | None) -> list[str]:
    sql = "SELECT json_extract(data, '$.log') FROM events WHERE id = ?"
    return [row[0] for row in workspace.db.rows(sql, attempt)] if attempt else []
