"""Shows leases and tokens in a terminal."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from epicgate.documents.words import clock
from epicgate.locks.model import Lease
from epicgate.report.reply import Line, Reply, dim, heading, next_line, table, warnings
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.api.locks import LeasesAnswer, LockListAnswer
    from epicgate.api.service import NewTokenAnswer, TokenListAnswer


def leases_reply(did: str, answer: LeasesAnswer, next_step: str | None = None) -> Reply:
    locks = answer.locks
    lines = [heading(did), *_rows(locks)]
    contexts = {json.dumps(lease.context, ensure_ascii=False) for lease in locks if lease.context is not None}
    lines += [f"Context: {context}" for context in sorted(contexts)]
    return Reply(answer, [*lines, *([next_line(next_step)] if next_step else [])])


def ended_reply(did: str, answer: LeasesAnswer) -> Reply:
    return Reply(
        answer, [f"{did} {each.resource} ({each.owner}, fence {each.fence})." for each in answer.locks]
    )


def lock_list_reply(overview: LockListAnswer) -> Reply:
    lines: list[Line] = [heading("Held"), *_rows(overview.locks)] if overview.locks else ["No lease is held."]
    if overview.waiting:
        rows = [
            [each.owner, f"for {', '.join(each.resources)}", f"since {clock(each.since)}"]
            for each in overview.waiting
        ]
        lines += [heading("Waiting, in order"), *table(rows)]
    return Reply(overview, [*lines, *warnings(overview.notices)])


def new_token_reply(workspace: Workspace, new: NewTokenAnswer) -> Reply:
    """Puts the token alone on standard output, for `$(…)`."""
    workspace.progress.note(
        f"A {new.role} token for {new.owner}, until {clock(new.expires_at)}. It is shown only once."
    )
    return Reply(new, [new.token], reveals_secret=True)


def token_list_reply(answer: TokenListAnswer) -> Reply:
    rows = [[token.owner, token.role, f"until {clock(token.expires_at)}"] for token in answer.tokens]
    return Reply(answer, table(rows, "") or ["There are no tokens."])


def held_until(lease: Lease) -> str:
    return "while its command runs" if lease.attended else f"until {clock(lease.expires_at)}"


def _rows(locks: Sequence[Lease]) -> list[Line]:
    return table(
        [
            [
                lease.resource,
                lease.owner,
                f"fence {lease.fence}",
                held_until(lease),
                dim(f"offered to {lease.offered_to}" if lease.offered_to else ""),
            ]
            for lease in locks
        ]
    )
