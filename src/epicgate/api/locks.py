"""Leases the tools that allow one user at a time."""

import json
import os
import sys
from collections.abc import Sequence

from epicgate.api.answer import Answer
from epicgate.api.lock_advice import after_refused_acquire, wait_longer
from epicgate.errors import GateError, Invalid
from epicgate.locks.client import Client
from epicgate.locks.model import DEFAULT_TTL, Lease, LockRefused, RefusalReason, Waiter
from epicgate.locks.nesting import enclosing
from epicgate.locks.requests import Accept, Acquire, Break, Offer, Release, Renew, Request, new_operation
from epicgate.state.workspace import Workspace
from epicgate.system.names import unique_name


class LeasesAnswer(Answer):
    locks: list[Lease]


class LockListAnswer(LeasesAnswer):
    waiting: list[Waiter]
    notices: list[str]


def lock_acquire(
    workspace: Workspace,
    *,
    resource: Sequence[str],
    owner: str,
    ttl: float = DEFAULT_TTL,
    wait: float = 0,
    operation: str | None = None,
) -> LeasesAnswer:
    """Takes leases on resources, all or none. A wait that would be a deadlock is refused at once."""
    from epicgate.checks.leases import recover_granted

    request = Acquire(resource, owner, _operation_id(operation), ttl, wait or 0, enclosing())
    with Client(workspace) as client:
        try:
            return LeasesAnswer(
                locks=recover_granted(client, client.acquire(request, undo=operation is None))
            )
        except LockRefused as refusal:
            if refusal.reason in (RefusalReason.HELD, RefusalReason.DEADLOCK):
                refusal.next_step = after_refused_acquire(workspace, request, refusal, operation)
            raise


def lock_renew(
    workspace: Workspace,
    *,
    resource: Sequence[str],
    owner: str,
    fence: int | None = None,
    ttl: float | None = None,
) -> LeasesAnswer:
    """Extends leases that the owner holds."""
    return _ask(workspace, Renew(resource, owner, fence, ttl))


def lock_release(
    workspace: Workspace,
    *,
    resource: Sequence[str],
    owner: str,
    fence: int | None = None,
    failed: str | None = None,
    operation: str | None = None,
) -> LeasesAnswer:
    """Gives back leases that the owner holds."""
    return _ask(workspace, Release(resource, owner, _operation_id(operation), fence, failed))


def lock_offer(
    workspace: Workspace,
    *,
    resource: Sequence[str],
    owner: str,
    to: str,
    context: object = None,
    fence: int | None = None,
) -> LeasesAnswer:
    """Offers leases to another owner. `context` is any value that JSON can hold."""
    try:
        context = json.loads(json.dumps(context))
    except (TypeError, ValueError, RecursionError) as error:
        raise Invalid(f"The context is not JSON: {error}.", "Use dicts, lists, text and numbers.") from None
    return _ask(workspace, Offer(resource, owner, new_operation(), to, context, fence))


def lock_accept(
    workspace: Workspace,
    *,
    resource: Sequence[str],
    owner: str,
    ttl: float | None = None,
    operation: str | None = None,
) -> LeasesAnswer:
    """Takes over leases that were offered to the owner. They are never free in between."""
    from epicgate.checks.leases import recover_granted

    with Client(workspace) as client:
        leases = client.ask(Accept(resource, owner, _operation_id(operation), ttl))
        return LeasesAnswer(locks=recover_granted(client, leases))


def lock_break(
    workspace: Workspace, *, resource: Sequence[str], reason: str, fence: int | None = None
) -> LeasesAnswer:
    """Ends someone else's leases. The resources then need recovery."""
    return _ask(workspace, Break(resource, "coordinator", new_operation(), reason, fence))


def lock_run(
    workspace: Workspace,
    *,
    resource: Sequence[str],
    wait: float = 60,
    owner: str | None = None,
    ttl: float | None = None,
    command: Sequence[str],
) -> LeasesAnswer:
    """Runs a command, with no shell, while holding leases. The answer has the command's exit code."""
    from epicgate.checks.leases import RUN_TTL, run_under_lease

    try:
        code, leases = run_under_lease(
            workspace,
            resource,
            command,
            owner=owner or _default_owner(workspace),
            wait=wait,
            ttl=RUN_TTL if ttl is None else ttl,
            stdout=sys.stderr.fileno() if workspace.as_json else None,
        )
    except LockRefused as refusal:
        if refusal.reason == RefusalReason.HELD:
            terms = [*(["--owner", owner] if owner else []), *(["--ttl", f"{ttl:g}"] if ttl else [])]
            refusal.next_step = wait_longer(workspace, "run", resource, wait, *terms, "--", *command)
        raise
    return LeasesAnswer(locks=leases, exit_code=code)


def lock_list(workspace: Workspace) -> LockListAnswer:
    """Returns who holds what, and who is waiting."""
    from epicgate.locks.overview import overview

    return LockListAnswer(**overview(workspace, strict=True)._asdict())


def _ask(workspace: Workspace, request: Request) -> LeasesAnswer:
    with Client(workspace) as client:
        return LeasesAnswer(locks=client.ask(request))


def _operation_id(given: str | None) -> str:
    return new_operation() if given is None else given


def _default_owner(workspace: Workspace) -> str:
    """Returns an owner for one call, so that it waits for every other process and thread."""
    from epicgate.epic.records import named_card

    try:
        card_env = workspace.config.epic.card_env
    except GateError:  # a shared store needs no repository, and a lease no epic.toml
        card_env = None
    return f"{named_card(card_env) or os.uname().nodename.partition('.')[0]}:{unique_name()}"
