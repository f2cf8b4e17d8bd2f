"""Holds leases for exactly the life of a command: a check's `lock`, `lock.run` and `dump`."""

import json
import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from epicgate.checks.command import ConfiguredCommand, Permit
from epicgate.checks.toolchain import Toolchain
from epicgate.config.commands import Run
from epicgate.errors import GateError, Invalid, Refused, Unavailable
from epicgate.locks import nesting
from epicgate.locks.client import Client
from epicgate.locks.local import liveness_lock
from epicgate.locks.model import STOPS_WITHIN, Lease, LockRefused, RefusalReason
from epicgate.locks.renewal import SHORTEST_SHARED_TTL, Renewal, released_on_death
from epicgate.locks.requests import Acquire, Recovered, Release, new_operation
from epicgate.state.workspace import Workspace
from epicgate.wording import some

RUN_TTL = 30.0


class HeldLeases:
    """The leases that a command runs under."""

    def __init__(self) -> None:
        self.leases: list[Lease] = []  # without those that an ancestor holds
        self.keep: list[int] = []  # for supervise(keep=…)
        self.environment: dict[str, str] = {}  # to add to the command's
        self.failure: str | None = None  # set it to leave the resources in need of recovery
        self.renewal: Renewal | None = None

    @property
    def permit(self) -> Permit:
        return Permit(self.keep, self.environment, self.lost)

    def lost(self) -> bool:
        """Says whether a lease has been lost, in which case the command must stop."""
        return bool(self.renewal and self.renewal.why_lost())


@contextmanager
def holding(
    workspace: Workspace,
    resources: Sequence[str],
    *,
    owner: str,
    wait: float | None,
    local: bool,
    ttl: float = RUN_TTL,
) -> Iterator[HeldLeases]:
    """Waits, recovers and renews. Raises Refused if the wait runs out, or on leaving if a lease was lost.

    wait: None is without limit.
    local: for a check's `lock`, which ignores EPICGATE_LOCKS_URL.
    """
    patience = math.inf if wait is None else wait
    deadline = time.monotonic() + patience
    held = HeldLeases()
    with Client(workspace, local=local) as client, ExitStack() as stack:
        if not client.is_local and ttl < SHORTEST_SHARED_TTL:
            raise Invalid(
                f"A shared lease of {ttl:g} s could expire before its command was stopped.",
                f"Give a --ttl of {SHORTEST_SHARED_TTL:g} or more.",
            )
        loans = nesting.borrowable(client, resources)
        held.keep += stack.enter_context(nesting.taking_turns(workspace, loans, deadline))
        if wanted := sorted(set(resources) - {loan.resource for loan in loans}):
            within = nesting.enclosing()
            left = max(0.0, deadline - time.monotonic()) if loans else patience
            request = Acquire(wanted, owner, new_operation(), ttl, left, within, True, client.is_local)
            if client.is_local:
                held.keep.append(stack.enter_context(liveness_lock(workspace, request.operation)))
            held.leases = client.acquire(request)
            if not client.is_local:
                held.keep.append(stack.enter_context(released_on_death(workspace.cwd, held.leases)))
            stack.enter_context(_renewed(client, held))
        _lend(workspace, held, loans, stack)
        _recover(client, held)
        yield held


def run_under_lease(
    workspace: Workspace,
    resources: Sequence[str],
    argv: Sequence[str],
    *,
    owner: str,
    wait: float,
    ttl: float,
    stdout: int | None,
) -> tuple[int, list[Lease]]:
    """Runs the command of `lock.run`, and returns its exit code and the leases that it had."""
    from epicgate.system.process import supervise

    if not argv[0]:
        raise Invalid("The command after -- has an empty name.", "Check for a variable that is not set.")
    with holding(workspace, resources, owner=owner, wait=wait, local=False, ttl=ttl) as held:
        finished = supervise(
            argv,
            cwd=workspace.cwd,
            env={**os.environ, **held.environment},
            log=None,
            keep=held.keep,
            cancelled=held.lost,
            stdout=stdout,
        )
        if finished.exit_code in (126, 127) and not finished.seconds:
            problem = "was not found" if finished.exit_code == 127 else "is not executable"
            workspace.progress.note(f"{argv[0]} {problem}. For a shell line, use: -- sh -c 'LINE'")
        elif finished.exit_code:
            held.failure = f"its command exited {finished.exit_code}"
    return finished.exit_code, held.leases


def recover_granted(client: Client, leases: list[Lease]) -> list[Lease]:
    """Recovers the resources of newly granted leases. If that fails, it releases them all."""
    if not (any(lease.recovery for lease in leases) or _time_to_stop(leases)):
        return leases
    held = HeldLeases()
    held.leases = leases
    try:
        with ExitStack() as stack:
            held.renewal = stack.enter_context(Renewal(client, leases))
            _lend(client.workspace, held, [], stack)
            _recover(client, held)
    except BaseException:
        with suppress(GateError):
            _release(client, held)
        raise
    return held.leases


@contextmanager
def _renewed(client: Client, held: HeldLeases) -> Iterator[None]:
    """Renews the leases while the context lasts, and then releases them."""
    try:
        with Renewal(client, held.leases) as held.renewal:
            yield
    except BaseException as error:
        # These three are raised instead of running a command, so they leave nothing half done.
        if not isinstance(error, Invalid | Refused | Unavailable):
            held.failure = held.failure or ("an error" if isinstance(error, Exception) else "interrupted")
        with suppress(GateError):
            _release(client, held)
        raise
    why = held.renewal.why_lost()
    try:
        _release(client, held)
    except LockRefused as refusal:
        why = why or refusal.message
    except Unavailable as error:
        client.workspace.progress.note(f"The lease is left to expire. {error.message}")
    if why:
        raise LockRefused(
            RefusalReason.LOST,
            f"The lease on {some(lease.resource for lease in held.leases)} was lost while in use. {why}",
            "Check what the command left behind, then run it again.",
        )


def _release(client: Client, held: HeldLeases) -> None:
    """Releases the leases one by one, so that the loss of one does not strand the rest."""
    refusal = None
    for lease in held.leases:
        try:
            client.ask(Release([lease.resource], lease.owner, new_operation(), lease.fence, held.failure))
        except LockRefused as error:
            refusal = error
    if refusal:
        raise refusal


def _lend(workspace: Workspace, held: HeldLeases, borrowed: list[nesting.Loan], stack: ExitStack) -> None:
    """Sets the variables by which the command, and any epicgate inside it, knows its leases."""
    loans: list[nesting.Loan | Lease] = [*borrowed, *held.leases]
    fences = {loan.resource: loan.fence for loan in loans}
    held.environment = {
        "EPICGATE_FENCE": str(max(fences.values(), default="")),
        "EPICGATE_FENCES": json.dumps(fences),
        **({"EPICGATE_LOCK_OWNER": held.leases[0].owner} if held.leases else {}),
        **stack.enter_context(nesting.lending(workspace, loans)),
    }


def _recover(client: Client, held: HeldLeases) -> None:
    """Recovers each resource under its new lease, so that nobody meets one half recovered."""
    workspace = client.workspace
    if seconds := _time_to_stop(held.leases):
        workspace.progress.note("Waiting for the last holder's command to stop.")
        workspace.pause(seconds)
    for index, lease in enumerate(held.leases):
        if not lease.recovery:
            continue
        warning = f"{lease.resource} may be half changed: {lease.recovery}."
        if not _is_in_repository(workspace):
            workspace.progress.note(warning)  # the need stays, for someone who has the epic.toml
            continue
        resource = workspace.config.resources.get(lease.resource)
        if resource and resource.recover:
            _run_recovery(workspace, lease, held, resource.recover, resource.timeout)
        elif resource or not lease.attended:
            workspace.progress.note(f"{warning} It has no `recover` command.")
        [held.leases[index]] = client.ask(Recovered([lease.resource], lease.owner, lease.fence))


def _time_to_stop(leases: list[Lease]) -> float:
    """Returns how long the last holder may still be running, by the store's clock and not ours."""
    return min(STOPS_WITHIN, max([0, *(lease.usable_at - lease.acquired_at for lease in leases)]))


def _is_in_repository(workspace: Workspace) -> bool:
    try:
        return bool(workspace.repo.root)
    except GateError:
        return False


def _run_recovery(workspace: Workspace, lease: Lease, held: HeldLeases, run: Run, timeout: float) -> None:
    purpose, variables = f"Recovering {lease.resource}", {"EPICGATE_RESOURCE": lease.resource}
    command = ConfiguredCommand(Toolchain(workspace), run, purpose, timeout, env=variables)
    log = workspace.state.shared("leases", f"recover-{lease.fence}-{new_operation()[:6]}.log")
    workspace.progress.note(f"{purpose}: {lease.recovery}.")
    result = command.execute(f"recover {lease.resource}", log, held.permit)
    if not result.passed:
        raise result.error(
            f"{lease.resource} still needs recovery: its `recover` command {result.ending}.",
            f"Read {log}, mend the cause and ask again.",
        )
