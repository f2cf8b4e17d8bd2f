"""Judges one event against the epic of each working tree that it reaches."""

import os
from collections.abc import Iterator
from contextlib import suppress

from epicgate.agents.events import HookEvent, repo_at
from epicgate.config.source import FILE_NAME
from epicgate.errors import GateError, Refused, Unavailable
from epicgate.guard import refusals
from epicgate.guard.context import GuardContext
from epicgate.guard.effects import (
    EDIT,
    FORMAT,
    INSTALL,
    REMOVE,
    RESTORE,
    REVERT,
    SNAPSHOTS,
    STAGE,
    Effect,
    Hazard,
    Write,
)
from epicgate.guard.saving import may_write, save_edits
from epicgate.shell.calls import Call

Act = tuple[Call | None, list[Effect]]  # an editing tool makes no call

_TOO_DEEP = Hazard("is nested too deeply to be checked", "Split it into simpler commands.")
_WHOLE_TREE = {
    STAGE: Hazard("would stage every agent's work", "Commit your own files alone: {commit}"),
    FORMAT: Hazard("would rewrite every agent's files", "Give the formatter your own files by name."),
    REVERT: Hazard(
        "would destroy every agent's uncommitted work", "Put back files of your own by name: {restore}"
    ),
}
_PACKAGES = ("/node_modules", "/node_modules/.bin", "/node_modules/.pnpm", "/.venv")
_TREE = Hazard("may delete any agent's work", "Delete files of your own by name: rm FILE")
_INDEX = Hazard("would lose what every agent has staged", "If the index is damaged, run: epicgate repair")
_STATE = Hazard("would damage the record of every agent's work", "If the state is broken, run: {repair}")


def judge(event: HookEvent) -> None:
    """Raises Refused, or returns and leaves the call to the agent's own permission rules."""
    if event.after:
        return
    acts = acts_of(event)
    for context, here in _contexts(event, acts):
        try:
            if context.has_epic:
                _judge_acts(context, acts, here)
                _save(context, acts, after=False)
        except Refused as refusal:
            _record(context, refusal)
            raise
        except Exception as error:
            from epicgate.epic.damage import damage_in

            if not (damage := error if isinstance(error, Unavailable) else damage_in(context.db)):
                raise
            if any(_is_write(context, call, each, here) for call, effects in acts for each in effects):
                raise Refused(
                    f"Nothing may be written while the owners of files are unknown. {damage.message}",
                    damage.next_step,
                ) from damage


def save_after(event: HookEvent) -> None:
    """Saves what a call has just written."""
    acts = acts_of(event)
    for context, _ in _contexts(event, acts):
        if context.has_epic:
            _save(context, acts, after=True)


def _contexts(event: HookEvent, acts: list[Act]) -> Iterator[tuple[GuardContext, set[str]]]:
    """Yields each working tree that the event reaches, with those of its folders that lie in it."""
    places = [event.cwd, *(call.cwd for call, _ in acts if call)]
    places += [
        os.path.dirname(each.path) for _, effects in acts for each in effects if isinstance(each, Write)
    ]
    repos = {place: repo_at(place) for place in dict.fromkeys(places)}
    for repo in {repo.root: repo for repo in repos.values() if repo}.values():
        here = {place for place, found in repos.items() if found and found.root == repo.root}
        yield GuardContext(repo, event.agent, event.cwd), here


def _save(context: GuardContext, acts: list[Act], after: bool) -> None:
    writes = [each for _, effects in acts for each in effects if isinstance(each, Write)]
    named = {path for each in writes if each.how not in (STAGE, RESTORE) for path in _in_tree(context, each)}
    by_program = any(call and may_write(call) for call, _ in acts)
    # In `sed -i ... FILE && pytest`, anyone may wipe the file before the line ends.
    lingers = any(call and may_write(call) and not effects for call, effects in acts)
    exposed = lingers and not any(call and "commit" in call.words for call, _ in acts)
    edits = (each for each in writes if exposed and each.how == EDIT)
    save_edits(
        context, sorted(named), by_program, after, {p for each in edits for p in _in_tree(context, each)}
    )


def acts_of(event: HookEvent) -> list[Act]:
    """Lists the calls that the event's tool makes, each with what it does to the tree."""
    acts: list[Act] = [
        (None, [Write(os.path.normpath(os.path.join(event.cwd, path)), how) for path in paths])
        for paths, how in ((event.edited, EDIT), (event.deleted, REMOVE))
    ]
    return acts + (_shell_acts(event) if event.command else [])


def _shell_acts(event: HookEvent) -> list[Act]:
    from epicgate.ecosystems.commands import launch
    from epicgate.guard.programs import effects_of
    from epicgate.shell.reader import read_calls

    try:
        return [(call, effects_of(call)) for call in read_calls(event.command, event.cwd, launch, live=True)]
    except RecursionError:
        return [(Call((event.command,), event.cwd), [_TOO_DEEP])]


def _judge_acts(context: GuardContext, acts: list[Act], here: set[str]) -> None:
    calls = [call for call, _ in acts if call]
    for call, effects in acts:
        for effect in effects:
            if call and isinstance(effect, Hazard) and call.cwd in here:
                raise refusals.harmful(context, call, effect)
        _judge_writes(context, call, [effect for effect in effects if isinstance(effect, Write)])
    if calls:
        _judge_commands(context, calls, here)
    ours = [call for call in calls if call.program == "epicgate" and not call.wraps and call.cwd in here]
    for call in ours:
        from epicgate.guard.roles import judge_task

        judge_task(context, call)
    for call in ours:  # last, since a line that is refused claims nothing
        context.holders.note_call(call)


def _judge_writes(context: GuardContext, call: Call | None, writes: list[Write]) -> None:
    paths: dict[str, list[str]] = {}
    for write in writes:
        if call and write.how == REMOVE and (hazard := _removal(context, os.path.realpath(write.path))):
            raise refusals.harmful(context, call, hazard)
        for path in _in_tree(context, write):
            if call and not path and write.how in _WHOLE_TREE:
                raise refusals.harmful(context, call, _WHOLE_TREE[write.how])
            if call and write.how == REMOVE and f"/{path}".endswith(_PACKAGES):
                raise refusals.harmful(context, call, INSTALL)
            if path != FILE_NAME or context.valid_config:  # anyone may mend it, at any time
                paths.setdefault(write.how, []).append(path)
    for how, listed in paths.items():
        from epicgate.guard.files import judge_files

        judge_files(context, listed, how)


def _removal(context: GuardContext, path: str) -> Hazard | None:
    """Returns the hazard in removing the path, if it holds what all cards need, such as the state."""
    repo = context.repo
    needed = (
        (repo.root, _TREE),
        (context.state.database, _STATE),
        (os.path.join(repo.common_dir, "objects"), SNAPSHOTS),
        (os.path.join(repo.common_dir, "refs"), SNAPSHOTS),
        *((os.path.join(repo.history, name), SNAPSHOTS) for name in ("objects", "private", "refs")),
        (os.path.join(repo.git_dir, "index"), _INDEX),
    )
    return next((hazard for held, hazard in needed if _holds(path, held)), None)


def _judge_commands(context: GuardContext, calls: list[Call], here: set[str]) -> None:
    from epicgate.guard.matching import ConfiguredCommands

    commands = ConfiguredCommands(context.config, context.repo.root)
    for call in calls:
        for line in commands.matching("deny", call):
            raise refusals.denied(context, call, line)
        for name in commands.matching("resource", call):
            if name not in call.locks:
                raise refusals.unlocked(context, call, name)
        if call.cwd in here and commands.matching("install", call):
            raise refusals.harmful(context, call, INSTALL)
        for name in commands.matching("boundary", call) if call.cwd in here else ():
            raise refusals.boundary_only(context, call, name)


def _in_tree(context: GuardContext, write: Write) -> list[str]:
    """Returns the written paths from the repository root. An edit changes both a link and its target."""
    names = [write.path, os.path.realpath(write.path)] if write.how in (EDIT, FORMAT) else [write.path]
    paths = [context.repo.relative(name, "") for name in names if not _holds(context.state.path, name)]
    return [path for path in dict.fromkeys(paths) if path is not None and path.split("/")[0] != ".git"]


def _holds(folder: str, path: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def _is_write(context: GuardContext, call: Call | None, effect: Effect, here: set[str]) -> bool:
    """Says whether the effect must wait until damaged state is mended.

    What mends it need not wait: `repair`, putting back a copy, or naming another folder in epic.toml.
    """
    if isinstance(effect, Hazard):
        return call is not None and call.cwd in here
    return any(path != FILE_NAME for path in _in_tree(context, effect))


def _record(context: GuardContext, refusal: Refused) -> None:
    from epicgate.state.events import EventLog

    with suppress(GateError):  # the refusal matters more than its record
        card = context.card.id if context.card else None
        log = EventLog(context.db, context.repo.worktree)
        log.record("refused", refusal.message, card=card, tag=refusal.tag, command="guard")
