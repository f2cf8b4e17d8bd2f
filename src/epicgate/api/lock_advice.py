"""Builds the command lines that lock.* suggest as the next step."""

from collections.abc import Sequence
from typing import Any

from epicgate.locks.model import Lease, LockRefused, RefusalReason
from epicgate.locks.requests import Acquire
from epicgate.state.workspace import Workspace


def resource_flags(resources: Sequence[str]) -> list[str]:
    return [word for name in resources for word in ("--resource", name)]


def holder_line(workspace: Workspace, verb: str, leases: list[Lease]) -> str:
    """Returns the line with which the holder renews or releases these leases."""
    held = resource_flags([lease.resource for lease in leases])
    return workspace.line(f"lock.{verb}", *held, "--owner", leases[0].owner, "--fence", str(leases[0].fence))


def after_refused_acquire(
    workspace: Workspace, request: Acquire, refusal: LockRefused, operation: str | None
) -> str:
    holders: Any = refusal.fields["locks"]
    wanted = [lease for lease in holders if lease.resource in request.resources]
    if own := [lease for lease in wanted if lease.owner == request.owner and not lease.attended]:
        return f"You hold it already. To extend it: {holder_line(workspace, 'renew', own[:1])}"
    if refusal.reason == RefusalReason.DEADLOCK:
        return refusal.next_step
    terms = ["--owner", request.owner, "--ttl", f"{request.ttl:g}"]
    terms += ["--operation", operation] if operation else []
    return wait_longer(workspace, "acquire", request.resources, request.wait, *terms)


def wait_longer(workspace: Workspace, verb: str, resources: Sequence[str], waited: float, *rest: str) -> str:
    longer = f"{max(60, 2 * waited):g}"
    line = workspace.line(f"lock.{verb}", *resource_flags(resources), "--wait", longer, *rest)
    return f"Wait in line: {line}"
