"""Defines `Gate`, which `epicgate.open` returns."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from epicgate.commands.answer import Answer
from epicgate.commands.blame import alone, blame
from epicgate.commands.boundary import boundary, verify
from epicgate.commands.cards import card_add, card_amend, card_claim, card_drop, card_list
from epicgate.commands.commits import commit, hold, repair
from epicgate.commands.conflicts import escalate, resolve
from epicgate.commands.dispatch import dispatch
from epicgate.commands.epics import finish, install, start
from epicgate.commands.failures import as_gate_errors
from epicgate.commands.imports import card_import
from epicgate.commands.locks import (
    lock_accept,
    lock_acquire,
    lock_break,
    lock_list,
    lock_offer,
    lock_release,
    lock_renew,
    lock_run,
)
from epicgate.commands.log import log
from epicgate.commands.narrow import card_done, narrow
from epicgate.commands.reports import audit, report
from epicgate.commands.restores import card_recover, card_undo, restore
from epicgate.commands.service import serve, token_issue, token_list, token_revoke, token_rotate
from epicgate.commands.setup import doctor, init, schema
from epicgate.commands.ship import ship, sync
from epicgate.commands.spec import load
from epicgate.commands.status import status
from epicgate.commands.waves import brief, dump, waves
from epicgate.errors import Invalid
from epicgate.state.workspace import Progress, Workspace

Flags = ParamSpec("Flags")
AnswerT = TypeVar("AnswerT", bound=Answer)


def _method(
    function: Callable[Concatenate[Workspace, Flags], AnswerT],
) -> Callable[Concatenate[Gate, Flags], AnswerT]:
    """Makes a method of a command's function. Each call gets a workspace of its own."""
    command = load(function.__name__.replace("_", "."))
    run: Callable[..., AnswerT] = function
    usage = f"See: help(epicgate.Gate.{function.__name__})"
    # help() would otherwise show the workspace, which a caller does not give.
    whole = inspect.signature(function)
    first, *flags = whole.parameters.values()
    signature = whole.replace(parameters=[inspect.Parameter("self", first.kind), *flags])

    @wraps(function)
    def method(gate: Gate, /, *args: Flags.args, **kwargs: Flags.kwargs) -> AnswerT:
        try:
            given = signature.bind(gate, *args, **kwargs).arguments
        except TypeError as error:
            raise Invalid(f"{function.__name__}: {error}.", usage) from None
        workspace = Workspace(gate.folder, progress=_NoteListener(gate.on_note))
        try:
            with closing(workspace), as_gate_errors(workspace, command.name):
                answer = run(workspace, **command.checked(given, usage, as_flags=False))
        except _ListenerFailed as failed:
            raise failed.error from None
        fields = vars(answer)
        fields.update({name: list(value) for name, value in fields.items() if isinstance(value, Iterator)})
        return answer

    vars(method)["__signature__"] = signature
    return method


class _ListenerFailed(BaseException):
    """Carries an error from the caller's `on_note` out of a command, which unwinds as on Ctrl-C."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class _NoteListener(Progress):
    def __init__(self, on_note: Callable[[str], object] | None) -> None:
        self._on_note = on_note

    def note(self, text: str) -> None:
        try:
            if self._on_note is not None:
                self._on_note(text)
        except Exception as error:
            raise _ListenerFailed(error) from error


class Gate:
    """Has one method for each command. It holds nothing open, and threads may share it."""

    def __init__(self, path: str | os.PathLike[str], on_note: Callable[[str], object] | None = None) -> None:
        with as_gate_errors(Workspace("."), "open"):
            if not isinstance(path, str | os.PathLike) or not os.path.exists(path):
                raise Invalid(f"There is no folder '{path}'.", "Give a folder inside the git working tree.")
            if on_note is not None and not callable(on_note):
                raise Invalid(
                    f"on_note takes a function, not {on_note!r:.100}.", "For example: on_note=print"
                )
            real = os.path.realpath(path)
            self.folder = real if os.path.isdir(real) else os.path.dirname(real)
            self.root = Workspace(self.folder).repo.root
        self.on_note = on_note

    def __repr__(self) -> str:
        return f"epicgate.open({self.folder!r})"

    # Written out, so that type checkers and editors see each signature.
    start = _method(start)
    install = _method(install)
    finish = _method(finish)
    log = _method(log)

    card_add = _method(card_add)
    card_amend = _method(card_amend)
    card_claim = _method(card_claim)
    card_drop = _method(card_drop)
    card_list = _method(card_list)
    card_import = _method(card_import)

    narrow = _method(narrow)
    card_done = _method(card_done)
    alone = _method(alone)

    boundary = _method(boundary)
    verify = _method(verify)
    blame = _method(blame)

    escalate = _method(escalate)
    resolve = _method(resolve)

    restore = _method(restore)
    card_undo = _method(card_undo)
    card_recover = _method(card_recover)

    ship = _method(ship)
    sync = _method(sync)
    commit = _method(commit)
    repair = _method(repair)
    hold = _method(hold)

    brief = _method(brief)
    dump = _method(dump)
    waves = _method(waves)
    dispatch = _method(dispatch)

    status = _method(status)
    audit = _method(audit)
    report = _method(report)

    init = _method(init)
    doctor = _method(doctor)
    schema = _method(schema)

    lock_acquire = _method(lock_acquire)
    lock_renew = _method(lock_renew)
    lock_release = _method(lock_release)
    lock_offer = _method(lock_offer)
    lock_accept = _method(lock_accept)
    lock_break = _method(lock_break)
    lock_run = _method(lock_run)
    lock_list = _method(lock_list)

    serve = _method(serve)
    token_issue = _method(token_issue)
    token_rotate = _method(token_rotate)
    token_revoke = _method(token_revoke)
    token_list = _method(token_list)
