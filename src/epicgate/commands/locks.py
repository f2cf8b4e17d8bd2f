"""Declares lock.*, which lease the tools that allow one user at a time."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from epicgate.commands.answer import Answer
from epicgate.commands.spec import Help
from epicgate.errors import GateError
from epicgate.locks.client import Client
from epicgate.locks.model import DEFAULT_TTL, Lease, LockRefused, RefusalReason, Waiter
from epicgate.locks.nesting import enclosing
from epicgate.locks.overview import overview
from epicgate.locks.requests import Accept, Acquire, Break, Offer, Release, Renew, Request, new_operation
from epicgate.output.text import Cell, Line, Spelling, clock, dim, heading, next_line, table, warnings
from epicgate.state.workspace import Workspace
from epicgate.system.names import unique_name

Resources = Annotated[Sequence[str], Help("The resource; any name.", "R", "migrations")]
Owner = Annotated[str, Help("Who holds the lease.", "O", "agent-2")]
Fence = Annotated[int | None, Help("Refuse unless the lease still has this fence.", "N", "7")]
NewTtl = Annotated[float | None, Help("How long it lasts from now. Default: as before.", "SECONDS", "600")]
OperationId = Annotated[
    str | None, Help("Makes a retry safe: the same id gets the same answer.", "ID", "deploy-41")
]


class LeasesAnswer(Answer):
    locks: list[Lease]
    reason: str | None = None  # a RefusalReason, if it was refused
    cycle: Sequence[Mapping[str, str]] = ()  # who waits for whom, if that was a deadlock


class HeldAnswer(LeasesAnswer):
    next: str = ""
    _verb: str

    def render(self, spell: Spelling) -> list[Line]:
        lines = [heading(self._verb), *_rows(self.locks)]
        contexts = {json.dumps(e.context, ensure_ascii=False) for e in self.locks if e.context is not None}
        lines += [f"Context: {context}" for context in sorted(contexts)]
        return [*lines, next_line(self.next)] if self.next else lines


class EndedAnswer(LeasesAnswer):
    _verb: str

    def render(self, spell: Spelling) -> list[Line]:
        return [f"{self._verb} {each.resource} ({each.owner}, fence {each.fence})." for each in self.locks]


class LockListAnswer(LeasesAnswer):
    waiting: list[Waiter]
    notices: list[str]

    def render(self, spell: Spelling) -> list[Line]:
        lines: list[Line] = [heading("Held"), *_rows(self.locks)] if self.locks else ["No lease is held."]
        rows = [[e.owner, f"for {', '.join(e.resources)}", f"since {clock(e.since)}"] for e in self.waiting]
        if rows:
            lines += [heading("Waiting, in order"), *table(rows)]
        return [*lines, *warnings(self.notices)]


def lock_acquire(
    workspace: Workspace,
    *,
    resource: Resources,
    owner: Owner,
    ttl: Annotated[float, Help("How long the lease lasts.", "SECONDS", "600")] = DEFAULT_TTL,
    wait: Annotated[float, Help("How long to wait in line.", "SECONDS", "60")] = 0,
    operation: OperationId = None,
) -> HeldAnswer:
    """Take leases on resources, all or none.

    Waiters are served in order. A wait that would be a deadlock is refused at once. For the length of one
    command, use lock.run.
    """
    from epicgate.checks.leases import recover_granted

    request = Acquire(resource, owner, _operation_id(operation), ttl, wait or 0, enclosing())
    with Client(workspace) as client:
        try:
            leases = recover_granted(client, client.acquire(request, undo=operation is None))
        except LockRefused as refusal:
            if refusal.reason in (RefusalReason.HELD, RefusalReason.DEADLOCK):
                refusal.next_step = _after_refused_acquire(workspace, request, refusal, operation)
            raise
    return _granted(workspace, "Acquired", leases)


def lock_renew(
    workspace: Workspace, *, resource: Resources, owner: Owner, fence: Fence = None, ttl: NewTtl = None
) -> HeldAnswer:
    """Extend leases that you hold."""
    return HeldAnswer(locks=_ask(workspace, Renew(resource, owner, fence, ttl)), _verb="Renewed")


def lock_release(
    workspace: Workspace,
    *,
    resource: Resources,
    owner: Owner,
    fence: Fence = None,
    failed: Annotated[
        str | None,
        Help("What went wrong; the resource then needs recovery.", "TEXT", "migration 12 half applied"),
    ] = None,
    operation: OperationId = None,
) -> EndedAnswer:
    """Give back leases that you hold."""
    request = Release(resource, owner, _operation_id(operation), fence, failed)
    return EndedAnswer(locks=_ask(workspace, request), _verb="Released")


def lock_offer(
    workspace: Workspace,
    *,
    resource: Resources,
    owner: Owner,
    to: Annotated[str, Help("Who may accept it.", "O", "agent-3")],
    context: Annotated[
        object, Help("The state of the task, for whoever accepts.", "JSON", '{"step": 3}')
    ] = None,
    fence: Fence = None,
) -> HeldAnswer:
    """Offer leases to another owner.

    They stay yours until lock.accept. A new offer replaces the last.
    """
    leases = _ask(workspace, Offer(resource, owner, new_operation(), to, context, fence))
    accept = workspace.line("lock.accept", *_resource_flags(resource), "--owner", to)
    return HeldAnswer(locks=leases, next=f"{to} takes it over with: {accept}", _verb="Offered")


def lock_accept(
    workspace: Workspace,
    *,
    resource: Resources,
    owner: Owner,
    ttl: NewTtl = None,
    operation: OperationId = None,
) -> HeldAnswer:
    """Take over leases that were offered to you.

    They move in one step, with a new fence, and are never free in between.
    """
    from epicgate.checks.leases import recover_granted

    with Client(workspace) as client:
        leases = recover_granted(client, client.ask(Accept(resource, owner, _operation_id(operation), ttl)))
    return _granted(workspace, "Accepted", leases)


def lock_break(
    workspace: Workspace,
    *,
    resource: Resources,
    reason: Annotated[str, Help("Why; it goes in the log.", "TEXT", "agent-2 is gone")],
    fence: Fence = None,
) -> EndedAnswer:
    """End someone else's leases, with a reason.

    For the coordinator. The resources then need recovery, and a command that runs under them is stopped.
    """
    request = Break(resource, "coordinator", new_operation(), reason, fence)
    return EndedAnswer(locks=_ask(workspace, request), _verb="Broke")


def lock_run(
    workspace: Workspace,
    *,
    resource: Resources,
    wait: Annotated[float, Help("How long to wait in line.", "SECONDS", "600")] = 60,
    owner: Annotated[
        str | None, Help("The name that others see. Default: the card or host, and our pid.", "O", "agent-2")
    ] = None,
    ttl: Annotated[
        float | None, Help("How long it outlasts a machine that goes silent. Default: 30.", "SECONDS", "90")
    ] = None,
    command: Annotated[
        Sequence[str],
        Help("The command and its arguments; no shell.", "COMMAND", "task add Review", words="only"),
    ],
) -> LeasesAnswer:
    """Run a command while holding leases.

    The command gets EPICGATE_FENCE, and is stopped if a lease is lost or lock.run is killed. Its exit code is
    passed on. With --json, its output goes to standard error.
    """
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
            refusal.next_step = _wait_longer(workspace, "run", resource, wait, *terms, "--", *command)
        raise
    return LeasesAnswer(locks=leases, exit_code=code)


def lock_list(workspace: Workspace) -> LockListAnswer:
    """Show who holds what, and who is waiting."""
    return LockListAnswer(**overview(workspace, strict=True)._asdict())


def held_until(lease: Lease) -> str:
    return "while its command runs" if lease.attended else f"until {clock(lease.expires_at)}"


def _rows(leases: Sequence[Lease]) -> list[Line]:
    def row(lease: Lease) -> list[Cell]:
        offered = f"offered to {lease.offered_to}" if lease.offered_to else ""
        return [lease.resource, lease.owner, f"fence {lease.fence}", held_until(lease), dim(offered)]

    return table(list(map(row, leases)))


def _ask(workspace: Workspace, request: Request) -> list[Lease]:
    with Client(workspace) as client:
        return client.ask(request)


def _granted(workspace: Workspace, verb: str, leases: list[Lease]) -> HeldAnswer:
    release = _holder_line(workspace, "release", leases)
    return HeldAnswer(locks=leases, next=f"When you are done: {release}", _verb=verb)


def _operation_id(given: str | None) -> str:
    return new_operation() if given is None else given


def _default_owner(workspace: Workspace) -> str:
    """Returns an owner for one call, so that it waits for every other process and thread."""
    from epicgate.state.records import named_card

    try:
        card_env = workspace.config.epic.card_env
    except GateError:  # a shared store needs no repository, and a lease no epic.toml
        card_env = None
    return f"{named_card(card_env) or os.uname().nodename.partition('.')[0]}:{unique_name()}"


def _resource_flags(resources: Sequence[str]) -> list[str]:
    return [word for name in resources for word in ("--resource", name)]


def _holder_line(workspace: Workspace, verb: str, leases: list[Lease]) -> str:
    """Returns the line with which the holder renews or releases these leases."""
    held = _resource_flags([lease.resource for lease in leases])
    return workspace.line(f"lock.{verb}", *held, "--owner", leases[0].owner, "--fence", str(leases[0].fence))


def _after_refused_acquire(
    workspace: Workspace, request: Acquire, refusal: LockRefused, operation: str | None
) -> str:
    holders: Any = refusal.fields["locks"]
    wanted = [lease for lease in holders if lease.resource in request.resources]
    if own := [lease for lease in wanted if lease.owner == request.owner and not lease.attended]:
        return f"You hold it already. To extend it: {_holder_line(workspace, 'renew', own[:1])}"
    if refusal.reason == RefusalReason.DEADLOCK:
        return refusal.next_step
    terms = ["--owner", request.owner, "--ttl", f"{request.ttl:g}"]
    terms += ["--operation", operation] if operation else []
    return _wait_longer(workspace, "acquire", request.resources, request.wait, *terms)


def _wait_longer(workspace: Workspace, verb: str, resources: Sequence[str], waited: float, *rest: str) -> str:
    longer = f"{max(60, 2 * waited):g}"
    line = workspace.line(f"lock.{verb}", *_resource_flags(resources), "--wait", longer, *rest)
    return f"Wait in line: {line}"
