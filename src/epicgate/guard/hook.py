"""Answers one event of an agent's hook."""

import os
import re
import time
from typing import BinaryIO

from epicgate.agents.events import (
    SIZE_LIMIT,
    HookEvent,
    Moment,
    Reply,
    answering,
    moment_of,
    objection,
    read_event,
    repo_at,
)
from epicgate.config.source import FILE_NAME
from epicgate.errors import Invalid, Refused

_MOST_UNREAD, _UNREAD_SECONDS = 3, 600  # how many unreadable events are refused, and in how long


def respond(program: str, stream: BinaryIO) -> Reply:
    """Returns the reply to the event in `stream`. Raises GateError if it let a call through unchecked."""
    raw = stream.read(SIZE_LIMIT + 1)
    try:
        event = read_event(raw, program)
    except Invalid as error:
        for _ in range(16):  # an agent takes a broken pipe for a hook's crash, and would let the call through
            stream.read(SIZE_LIMIT)
        if not _fails_closed(raw, error):
            raise
        return objection(
            HookEvent("", "", program=answering(program)), f"epicgate: {error.message}\n{error.next_step}"
        )
    try:
        return _handle(event)
    except Refused as refusal:
        return objection(event, f"epicgate: {refusal.message}\n{refusal.next_step}")


def _handle(event: HookEvent) -> Reply:
    if event.moment is Moment.STOP:
        from epicgate.guard.stop import judge_stop

        return judge_stop(event)
    if event.moment in (Moment.BEFORE, Moment.AFTER) and (event.command or event.edited or event.deleted):
        from epicgate.guard.verdict import judge, save_after

        (judge if event.moment is Moment.BEFORE else save_after)(event)
    elif event.moment is not Moment.OTHER:
        from epicgate.guard.sessions import note_event

        note_event(event)
    return Reply()


def _fails_closed(raw: bytes, error: Invalid) -> bool:
    """Says whether to refuse an event that cannot be read.

    An agent can split a call that is too large, so that is always refused. But it cannot mend its own
    events, and they may be stops, so only a few others are refused in a row.
    """
    from epicgate.guard.context import GuardContext

    repo = repo_at(os.getcwd())
    if repo is None or not os.path.exists(repo.absolute(FILE_NAME)):
        return False
    named = re.search(rb'"hook_event_name"\s*:\s*"([\w.]+)"', raw)
    if named and moment_of(named[1].decode()) is not Moment.BEFORE:
        return False
    if named and error.fields.get("too_large"):
        return True
    state, now = GuardContext(repo, "", repo.root).state, int(time.time())
    earlier = (int(each) for each in (state.cached("unread") or b"").split() if each.isdigit())
    recent = [each for each in earlier if abs(now - each) < _UNREAD_SECONDS]
    counted = " ".join(map(str, [*recent[-_MOST_UNREAD:], now])).encode()
    state.cache("unread", counted)
    return len(recent) < _MOST_UNREAD and state.cached("unread") == counted
