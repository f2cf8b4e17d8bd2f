"""Remembers of each agent its task, the files that it has read, and whether its session has ended."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from epicgate.agents.events import HookEvent, Moment, recorded_task, repo_at
from epicgate.errors import GateError
from epicgate.guard.context import GuardContext

_LONGEST_TITLE = 72
_KEPT_SECONDS = 30 * 86_400


def note_event(event: HookEvent) -> None:
    """Notes an event that writes no file. It never refuses, whatever is wrong with the state."""
    repo = repo_at(event.read[0] if event.read else event.cwd)
    with suppress(GateError):
        context = repo and GuardContext(repo, event.agent, event.cwd)
        if context and event.read:
            note_reads(context, event.read)
        elif context and context.makes_cards:
            _note_session(context, event)


def title_for(context: GuardContext, event: HookEvent) -> str:
    """Returns the agent's task as one short line, or nothing if it is not known."""
    if event.is_sub_agent:
        _take_handed_task(context)
    row = context.db.row("SELECT task FROM agents WHERE worktree = ? AND agent = ?", *_key(context))
    recorded = recorded_task(event) if event.is_sub_agent else ""
    return _one_line(context, recorded) or (row["task"] if row else "")


def has_ended(context: GuardContext, agent: str) -> bool:
    sql = "SELECT 1 FROM agents WHERE worktree = ? AND agent = ? AND ended"
    return context.db.row(sql, context.repo.worktree, f"{agent.rpartition('/')[0]}/") is not None


def has_company(context: GuardContext) -> bool:
    """Says whether another session was given a task within a day, and has not ended."""
    sql = (
        "SELECT 1 FROM agents WHERE worktree = ? AND agent LIKE '%/' AND agent != ? AND NOT ended AND at > ?"
    )
    session = f"{context.agent.rpartition('/')[0]}/"
    return context.db.row(sql, context.repo.worktree, session, time.time() - 86_400) is not None


def note_reads(context: GuardContext, files: Iterable[str]) -> None:
    """Notes that the agent is about to read these files, given by absolute paths, as they are now."""
    if not context.has_epic:
        return
    paths = [path for file in files if (path := context.repo.relative(os.path.realpath(file), ""))]
    for path, versions in context.log.versions(paths).items():
        if versions and versions[-1].id > last_read(context, path):
            values = (context.board.epic.id, context.agent, path, versions[-1].id)
            context.db.write("INSERT OR REPLACE INTO agent_reads VALUES (?, ?, ?, ?)", *values)


def last_read(context: GuardContext, path: str) -> int:
    """Returns the id of the file's newest version that the agent has read, or 0."""
    sql = "SELECT version FROM agent_reads WHERE epic = ? AND agent = ? AND path = ?"
    row = context.db.row(sql, context.board.epic.id, context.agent, path)
    return row["version"] if row else 0


def _note_session(context: GuardContext, event: HookEvent) -> None:
    if event.moment is Moment.START:
        _take_handed_task(context)
    elif event.moment is Moment.END and context.db.exists():
        _store(context, context.agent, "", ended=True)
    elif event.task:
        agent = context.agent if event.moment is Moment.PROMPT else _handed_out(context)
        _store(context, agent, _one_line(context, event.task))


def _store(context: GuardContext, agent: str, task: str, ended: bool = False) -> None:
    db, worktree, now = context.db, context.repo.worktree, time.time()
    with db.transaction():
        if agent == context.agent:  # a task that was handed out and never taken goes with the turn
            replaced = (worktree, agent, _handed_out(context) if agent.endswith("/") else agent)
            db.write("DELETE FROM agents WHERE worktree = ? AND agent IN (?, ?)", *replaced)
            db.write("DELETE FROM agents WHERE at < ?", now - _KEPT_SECONDS)
        db.write("INSERT INTO agents VALUES (?, ?, ?, ?, ?)", worktree, agent, task, ended, now)


def _take_handed_task(context: GuardContext) -> None:
    """Gives a new sub-agent the oldest task that its session has handed out. No event links the two."""
    context.db.write(
        "UPDATE agents SET agent = ?2 WHERE rowid = "
        "(SELECT min(rowid) FROM agents WHERE worktree = ?1 AND agent = ?3) "
        "AND NOT EXISTS (SELECT 1 FROM agents WHERE worktree = ?1 AND agent = ?2)",
        *_key(context),
        _handed_out(context),
    )


def _key(context: GuardContext) -> tuple[str, str]:
    return context.repo.worktree, context.agent


def _handed_out(context: GuardContext) -> str:
    return f"{context.agent.rpartition('/')[0]}/?"


def _one_line(context: GuardContext, task: str) -> str:
    """Masks before it cuts, since half of a secret would no longer be recognised."""
    from epicgate.system.secrets import masker, remember_dotenv

    remember_dotenv(context.repo.root, os.listdir(context.repo.root))
    first = masker()(task.strip().partition("\n")[0][:10_000])
    line = " ".join("".join(each if each.isprintable() else " " for each in first).split())
    return line if len(line) <= _LONGEST_TITLE else f"{line[: _LONGEST_TITLE - 3].rstrip()}..."
