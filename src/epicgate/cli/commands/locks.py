"""Declares lock.*, which leases the tools that allow one user at a time."""

import json
from typing import Any

from epicgate.cli.spec import Flag, HelpGroup, command
from epicgate.errors import Invalid
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace

RESOURCES = Flag("--resource", "R", "The resource; any name.", "migrations", repeats=True, required=True)
OWNER = Flag("--owner", "O", "Who holds the lease.", "agent-2", required=True)
FENCE = Flag("--fence", "N", "Refuse unless the lease still has this fence.", "7", kind="integer")
NEW_TTL = Flag("--ttl", "SECONDS", "How long it lasts from now. Default: as before.", "600", kind="seconds")
OPERATION = Flag("--operation", "ID", "Makes a retry safe: the same id gets the same answer.", "deploy-41")


@command(
    "lock.acquire",
    HelpGroup.LOCKS,
    RESOURCES,
    OWNER,
    Flag("--ttl", "SECONDS", "How long the lease lasts. Default: 300.", "600", kind="seconds"),
    Flag("--wait", "SECONDS", "How long to wait in line. Default: 0.", "60", kind="seconds"),
    OPERATION,
)
def acquire(workspace: Workspace, **flags: Any) -> Reply:
    """Take leases on resources, all or none.

    Waiters are served in order. A wait that would be a deadlock is refused at once.
    For the length of one command, use lock.run.
    """
    from epicgate.api.lock_advice import holder_line
    from epicgate.api.locks import lock_acquire
    from epicgate.report.locks import leases_reply

    answer = lock_acquire(workspace, **flags)
    release = holder_line(workspace, "release", answer.locks)
    return leases_reply("Acquired", answer, f"When you are done: {release}")


@command("lock.renew", HelpGroup.LOCKS, RESOURCES, OWNER, FENCE, NEW_TTL)
def renew(workspace: Workspace, **flags: Any) -> Reply:
    """Extend leases that you hold."""
    from epicgate.api.locks import lock_renew
    from epicgate.report.locks import leases_reply

    return leases_reply("Renewed", lock_renew(workspace, **flags))


@command(
    "lock.release",
    HelpGroup.LOCKS,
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
def release(workspace: Workspace, **flags: Any) -> Reply:
    """Give back leases that you hold."""
    from epicgate.api.locks import lock_release
    from epicgate.report.locks import ended_reply

    return ended_reply("Released", lock_release(workspace, **flags))


@command(
    "lock.offer",
    HelpGroup.LOCKS,
    RESOURCES,
    OWNER,
    Flag("--to", "O", "Who may accept it.", "agent-3", required=True),
    Flag("--context", "JSON", "The state of the task, for whoever accepts.", '{"step": 3}'),
    FENCE,
)
def offer(workspace: Workspace, **flags: Any) -> Reply:
    """Offer leases to another owner.

    They stay yours until lock.accept. A new offer replaces the last.
    """
    from epicgate.api.lock_advice import resource_flags
    from epicgate.api.locks import lock_offer
    from epicgate.report.locks import leases_reply

    try:
        flags["context"] = json.loads(flags.get("context", "null"))
    except (ValueError, RecursionError) as error:
        raise Invalid(
            f"--context is not JSON: {error}.", """For example: --context '{"step": 3}'"""
        ) from None
    answer = lock_offer(workspace, **flags)
    line = workspace.line("lock.accept", *resource_flags(flags["resource"]), "--owner", flags["to"])
    return leases_reply("Offered", answer, f"{flags['to']} takes it over with: {line}")


@command("lock.accept", HelpGroup.LOCKS, RESOURCES, OWNER, NEW_TTL, OPERATION)
def accept(workspace: Workspace, **flags: Any) -> Reply:
    """Take over leases that were offered to you.

    They move in one step, with a new fence, and are never free in between.
    """
    from epicgate.api.lock_advice import holder_line
    from epicgate.api.locks import lock_accept
    from epicgate.report.locks import leases_reply

    answer = lock_accept(workspace, **flags)
    release = holder_line(workspace, "release", answer.locks)
    return leases_reply("Accepted", answer, f"When you are done: {release}")


@command(
    "lock.break",
    HelpGroup.LOCKS,
    RESOURCES,
    Flag("--reason", "TEXT", "Why; it goes in the log.", "agent-2 is gone", required=True),
    FENCE,
)
def break_lease(workspace: Workspace, **flags: Any) -> Reply:
    """End someone else's leases, with a reason.

    For the coordinator. The resources then need recovery, and a command that runs under them is stopped.
    """
    from epicgate.api.locks import lock_break
    from epicgate.report.locks import ended_reply

    return ended_reply("Broke", lock_break(workspace, **flags))


@command(
    "lock.run",
    HelpGroup.LOCKS,
    RESOURCES,
    Flag("--wait", "SECONDS", "How long to wait in line. Default: 60.", "600", kind="seconds"),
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
def run(workspace: Workspace, **flags: Any) -> Reply:
    """Run a command while holding leases.

    The command gets EPICGATE_FENCE, and is stopped if a lease is lost or lock.run is killed.
    Its exit code is passed on. With --json, its output goes to standard error.
    """
    from epicgate.api.locks import lock_run

    return Reply(lock_run(workspace, **flags))


@command("lock.list", HelpGroup.LOCKS)
def list_locks(workspace: Workspace, **flags: Any) -> Reply:
    """Show who holds what, and who is waiting."""
    from epicgate.api.locks import lock_list
    from epicgate.report.locks import lock_list_reply

    return lock_list_reply(lock_list(workspace, **flags))
