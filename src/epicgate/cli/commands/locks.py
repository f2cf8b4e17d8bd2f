"""lock.*: leases on the tools that allow one user at a time."""

from __future__ import annotations

import json
import os
import sys
from typing import TYPE_CHECKING

from epicgate.cli.spec import Flag, command
from epicgate.errors import Invalid
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace

if TYPE_CHECKING:
    from epicgate.locks.model import Lease
    from epicgate.locks.requests import Request

RESOURCES = Flag("--resource", "R", "The resource; any name.", "migrations", repeats=True, required=True)
OWNER = Flag("--owner", "O", "Who holds the lease.", "agent-2", required=True)
FENCE = Flag("--fence", "N", "Refuse unless the lease still has this fence.", "7", kind="integer")
NEW_TTL = Flag("--ttl", "SECONDS", "How long it lasts from now. Default: as before.", "600", kind="seconds")
OPERATION = Flag("--operation", "ID", "Makes a retry safe: the same id gets the same answer.", "deploy-41")
_RUN_WAIT = 60


@command(
    "lock.acquire",
    RESOURCES,
    OWNER,
    Flag("--ttl", "SECONDS", "How long the lease lasts. Default: 300.", "600", kind="seconds"),
    Flag("--wait", "SECONDS", "How long to wait in line. Default: 0.", "60", kind="seconds"),
    OPERATION,
)
def acquire(
    workspace: Workspace,
    resource: list[str],
    owner: str,
    ttl: float | None,
    wait: float | None,
    operation: str | None,
) -> Reply:
    """Take leases on resources, all or none.

    Waiters are served in order. A wait that would be a deadlock is refused at once.
    For the length of one command, use lock.run.
    """
    from epicgate.checks.leases import recover_granted
    from epicgate.locks.client import Client
    from epicgate.locks.model import DEFAULT_TTL, LockRefused
    from epicgate.locks.nesting import enclosing
    from epicgate.locks.requests import Acquire
    from epicgate.report import locks as view

    seconds = DEFAULT_TTL if ttl is None else ttl
    request = Acquire(resource, owner, _id(operation), seconds, wait or 0, enclosing())
    with Client(workspace) as client:
        try:
            leases = recover_granted(client, client.acquire(request, undo=operation is None))
        except LockRefused as refusal:
            if refusal.reason in ("held", "deadlock"):
                refusal.next_step = view.way_on(workspace, request, refusal, operation)
            raise
    return view.leases(
        "Acquired", leases, f"When you are done: {view.line_for(workspace, 'release', leases)}"
    )


@command("lock.renew", RESOURCES, OWNER, FENCE, NEW_TTL)
def renew(
    workspace: Workspace, resource: list[str], owner: str, fence: int | None, ttl: float | None
) -> Reply:
    """Extend leases that you hold."""
    from epicgate.locks.requests import Renew
    from epicgate.report import locks as view

    return view.leases("Renewed", _ask(workspace, Renew(resource, owner, fence, ttl)))


@command(
    "lock.release",
    RESOURCES,
    OWNER,
    FENCE,
    Flag(
        "--failed",
        "TEXT",
        "What went wrong; the resource then needs recovery.",
        "migration 12 half applied",
    ),
    OPERATION,
)
def release(
    workspace: Workspace,
    resource: list[str],
    owner: str,
    fence: int | None,
    failed: str | None,
    operation: str | None,
) -> Reply:
    """Give back leases that you hold."""
    from epicgate.locks.requests import Release
    from epicgate.report import locks as view

    return view.ended("Released", _ask(workspace, Release(resource, owner, _id(operation), fence, failed)))


@command(
    "lock.offer",
    RESOURCES,
    OWNER,
    Flag("--to", "O", "Who may accept it.", "agent-3", required=True),
    Flag("--context", "JSON", "The state of the task, for whoever accepts.", '{"step": 3}'),
    FENCE,
)
def offer(
    workspace: Workspace, resource: list[str], owner: str, to: str, context: str | None, fence: int | None
) -> Reply:
    """Offer leases to another owner.

    They stay yours until lock.accept. A new offer replaces the last.
    """
    from epicgate.locks.requests import Offer
    from epicgate.report import locks as view

    try:
        parsed = None if context is None else json.loads(context)
    except (ValueError, RecursionError) as error:
        raise Invalid(
            f"--context is not JSON: {error}.", """For example: --context '{"step": 3}'"""
        ) from None
    leases = _ask(workspace, Offer(resource, owner, _id(None), to, parsed, fence))
    line = workspace.line("lock.accept", *view.flags(resource), "--owner", to)
    return view.leases("Offered", leases, f"{to} takes it over with: {line}")


@command("lock.accept", RESOURCES, OWNER, NEW_TTL, OPERATION)
def accept(
    workspace: Workspace, resource: list[str], owner: str, ttl: float | None, operation: str | None
) -> Reply:
    """Take over leases that were offered to you.

    They move in one step, with a new fence, and are never free in between.
    """
    from epicgate.checks.leases import recover_granted
    from epicgate.locks.client import Client
    from epicgate.locks.requests import Accept
    from epicgate.report import locks as view

    with Client(workspace) as client:
        leases = recover_granted(client, client.ask(Accept(resource, owner, _id(operation), ttl)))
    return view.leases(
        "Accepted", leases, f"When you are done: {view.line_for(workspace, 'release', leases)}"
    )


@command(
    "lock.break",
    RESOURCES,
    Flag("--reason", "TEXT", "Why; it goes in the log.", "agent-2 is gone", required=True),
    FENCE,
)
def break_lease(workspace: Workspace, resource: list[str], reason: str, fence: int | None) -> Reply:
    """End someone else's leases, with a reason.

    For the coordinator. The resources then need recovery, and a command that runs under them is stopped.
    """
    from epicgate.locks.requests import Break
    from epicgate.report import locks as view

    return view.ended("Broke", _ask(workspace, Break(resource, "coordinator", _id(None), reason, fence)))


@command(
    "lock.run",
    RESOURCES,
    Flag("--wait", "SECONDS", f"How long to wait in line. Default: {_RUN_WAIT}.", "600", kind="seconds"),
    Flag("--owner", "O", "The name that others see. Default: the card or host, and our pid.", "agent-2"),
    Flag(
        "--ttl",
        "SECONDS",
        "How long it outlasts a machine that goes silent. Default: 30.",
        "90",
        kind="seconds",
    ),
    Flag("--", "COMMAND", "The command and its arguments; no shell.", "task add Review", required=True),
)
def run(
    workspace: Workspace,
    resource: list[str],
    wait: float | None,
    owner: str | None,
    ttl: float | None,
    rest: list[str],
) -> Reply:
    """Run a command while holding leases.

    The command gets EPICGATE_FENCE, and is stopped if a lease is lost or lock.run is killed.
    Its exit code is passed on. With --json, its output goes to standard error.
    """
    from epicgate.checks.leases import RUN_TTL, run_under_lease
    from epicgate.locks.model import LockRefused
    from epicgate.report import locks as view

    name = os.environ.get("EPICGATE_CARD") or os.uname().nodename.partition(".")[0]
    patience = _RUN_WAIT if wait is None else wait
    try:
        code, leases = run_under_lease(
            workspace,
            resource,
            rest,
            owner=owner or f"{name}:{os.getpid()}",
            wait=patience,
            ttl=RUN_TTL if ttl is None else ttl,
            stdout=sys.stderr.fileno() if workspace.as_json else None,
        )
    except LockRefused as refusal:
        if refusal.reason == "held":
            terms = [*(["--owner", owner] if owner else []), *(["--ttl", f"{ttl:g}"] if ttl else [])]
            refusal.next_step = view.wait_longer(workspace, "run", resource, patience, *terms, "--", *rest)
        raise
    return Reply({"locks": leases}, [], code)


@command("lock.list")
def list_locks(workspace: Workspace) -> Reply:
    """Show who holds what, and who is waiting."""
    from epicgate.locks.overview import overview
    from epicgate.report import locks as view

    return view.listing(overview(workspace, strict=True))


def _ask(workspace: Workspace, request: Request) -> list[Lease]:
    from epicgate.locks.client import Client

    with Client(workspace) as client:
        return client.ask(request)


def _id(operation: str | None) -> str:
    from epicgate.locks.requests import new_operation

    return new_operation() if operation is None else operation
