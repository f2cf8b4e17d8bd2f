"""Judges one event against the epic of each working tree that it reaches."""

import os
from collections.abc import Iterator
from contextlib import suppress

from epicgate.agents.events import HookEvent, repo_at
from epicgate.config.source import FILE_NAME
from epicgate.errors import GateError, Refused, Unavailable
from epicgate.guard import refusals, team
from epicgate.guard.context import GuardContext
from epicgate.guard.effects import (
    EDIT,
    FORMAT,
    INSTALL,
    MAY_EDIT,
    REMOVE,
    RESTORE,
    REVERT,
    SNAPSHOTS,
    STAGE,
    Effect,
    Harm,
    Hazard,
    Write,
    holds,
)
from epicgate.guard.saving import Exposed, may_write, save_edits
from epicgate.guard.sessions import note_reads
from epicgate.history.log import Kind
from epicgate.shell.calls import Call

Act = tuple[Call | None, list[Effect]]  # an editing tool makes no call

_TOO_DEEP = Hazard("is nested too deeply to be checked", "Split it into simpler commands.", Harm.DESTROYS)
_WHOLE_TREE = {
    STAGE: Hazard("would stage every agent's work", "Commit your own files alone: {commit}"),
    FORMAT: Hazard("would rewrite every agent's files", "Give the formatter your own files by name."),
    REVERT: Hazard(
        "would destroy every agent's uncommitted work",
        "Put back files of your own by name: {restore}",
        Harm.DESTROYS,
    ),
}
_TREE = Hazard("may delete any agent's work", "Delete files of your own by name: rm FILE", Harm.ALWAYS)
_INDEX = Hazard("would lose what every agent has staged", "If the index is damaged, run: epicgate repair")
_STATE = Hazard(
    "would damage the record of every agent's work", "If the state is broken, run: {repair}", Harm.ALWAYS
)


def judge(event: HookEvent) -> None:
    """Raises Refused, or returns and leaves the call to the agent's own permission rules."""
    acts = acts_of(event)
    for context, here in _contexts(event, acts):
        try:
            if context.has_epic:
                _judge_acts(context, acts, here)
            team.take_card(context, event, _edited(context, acts), reopen=_takes_back(context, acts, here))
            if context.has_epic:
                _save(context, acts, here, after=False)
                _note_reads(context, acts)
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
    for context, here in _contexts(event, acts):
        if context.has_epic:
            _save(context, acts, here, after=True)
            team.join_card(context, _edited(context, acts))
            if _ours(acts, here):
                context.holders.end_calls()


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


def _written(context: GuardContext, acts: list[Act]) -> list[tuple[Write, str]]:
    """Returns each write in this tree, with its path from the root."""
    writes = (each for _, effects in acts for each in effects if isinstance(each, Write))
    return [(write, path) for write in writes for path in _in_tree(context, write)]


def _edited(context: GuardContext, acts: list[Act]) -> list[str]:
    kinds = (EDIT, MAY_EDIT, REMOVE, FORMAT)
    return [path for write, path in _written(context, acts) if path and write.how in kinds]


def _moves_tree(acts: list[Act], here: set[str]) -> bool:
    """Says whether a git command may change any file, as `stash` and `switch` do."""
    return any(
        isinstance(effect, Hazard) and call.program == "git" and call.words[1] not in ("commit", "pull")
        for call, effects in acts
        if call and call.cwd in here
        for effect in effects
    )


def _takes_back(context: GuardContext, acts: list[Act], here: set[str]) -> bool:
    return _moves_tree(acts, here) or any(write.how == REVERT for write, _ in _written(context, acts))


def _save(context: GuardContext, acts: list[Act], here: set[str], after: bool) -> None:
    written = _written(context, acts)
    named = {path for write, path in written if write.how not in (STAGE, RESTORE)}
    by_program = any(call and may_write(call) for call, _ in acts)
    kind = Kind.EDIT
    if (named or _moves_tree(acts, here)) and context.card and context.card.agent:
        whole = (path for write, path in written if write.content is not None)
        if _moves_tree(acts, here):
            named.add("")
        if _takes_back(context, acts, here):
            kind = Kind.CHECKOUT
        elif not any(any(team.unread_versions(context, path)) for path in whole):
            kind = Kind.DISCARD  # it has seen what it removes, so that is no loss
    save_edits(context, sorted(named), by_program, after, _exposed(context, acts), kind)


def _exposed(context: GuardContext, acts: list[Act]) -> Exposed:
    calls, written = [call for call, _ in acts if call], _written(context, acts)
    # In `sed -i ... FILE && pytest`, anyone may wipe the file before the line ends.
    lingers = any(call and may_write(call) and not effects for call, effects in acts)
    uses_git = any(call.program == "git" for call in calls)
    means_it = uses_git and context.card and context.card.agent
    if calls and (not lingers or means_it or any("commit" in call.words for call in calls)):
        return Exposed(set(), [])
    removed = [path for write, path in written if write.how == REMOVE]
    edited = {
        path
        for write, path in written
        if write.how == EDIT or (write.how == MAY_EDIT and os.path.lexists(write.path))
        if not any(holds(each, path) for each in removed)
    }
    return Exposed(edited, [path for write, path in written if write.how == FORMAT and not uses_git])


def _note_reads(context: GuardContext, acts: list[Act]) -> None:
    if calls := [call for call, _ in acts if call and not call.wraps]:
        from epicgate.guard.file_commands import files_read

        if files := [file for call in calls for file in files_read(call)]:
            note_reads(context, files)


def _ours(acts: list[Act], here: set[str]) -> list[Call]:
    return [
        call
        for call, _ in acts
        if call and call.program == "epicgate" and not call.wraps and call.cwd in here
    ]


def acts_of(event: HookEvent) -> list[Act]:
    """Lists the calls that the event's tool makes, each with what it does to the tree."""
    named = [(path, EDIT, event.replaced.get(path)) for path in event.edited]
    named += [(path, REMOVE, b"") for path in event.deleted]
    writes: list[Effect] = [
        Write(os.path.normpath(os.path.join(event.cwd, path)), how, content) for path, how, content in named
    ]
    return [(None, writes), *(_shell_acts(event) if event.command else [])]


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
                _judge_hazard(context, call, effect)
        _judge_writes(context, call, [effect for effect in effects if isinstance(effect, Write)])
    if calls:
        _judge_commands(context, calls, here)
    for call in (ours := _ours(acts, here)):
        from epicgate.guard.roles import judge_task

        judge_task(context, call)
    for call in ours:  # last, since a line that is refused claims nothing
        context.holders.note_call(call, context.automatic_card)


def _judge_hazard(context: GuardContext, call: Call, hazard: Hazard) -> None:
    from epicgate.guard.git import COMMIT_STAGED, UNSTASH

    if context.only_automatic and hazard is COMMIT_STAGED:
        team.judge_staged(context)
    elif not (context.only_automatic and hazard is UNSTASH and team.unstashes_cleanly(context)):
        team.refuse(context, refusals.harmful(context, call, hazard), hazard.harm)


def _judge_writes(context: GuardContext, call: Call | None, writes: list[Write]) -> None:
    written: list[tuple[Write, str]] = []
    for write in writes:
        if call and write.how == REMOVE and (hazard := _removal(context, write.path)):
            _judge_hazard(context, call, hazard)
        for path in _in_tree(context, write):
            if call and not path and write.how in _WHOLE_TREE:
                _judge_hazard(context, call, _WHOLE_TREE[write.how])
            # Anyone may mend epic.toml, at any time.
            if write.how != MAY_EDIT and (path != FILE_NAME or context.valid_config):
                written.append((write, path))
    for how in dict.fromkeys(write.how for write, _ in written):
        from epicgate.guard.files import judge_files

        judge_files(context, [path for write, path in written if write.how == how], how)
    for write, path in written:
        team.judge_lines(context, write, path)


def _removal(context: GuardContext, typed: str) -> Hazard | None:
    """Returns the hazard in removing the path, if it holds what all cards need, such as the state."""
    from epicgate.ecosystems.commands import is_package_folder

    repo = context.repo
    if is_package_folder(typed) and repo.relative(typed, ""):
        return INSTALL
    path = os.path.realpath(typed)
    needed = (
        (repo.root, _TREE),
        (context.state.database, _STATE),
        (os.path.join(repo.common_dir, "objects"), SNAPSHOTS),
        (os.path.join(repo.common_dir, "refs"), SNAPSHOTS),
        *((os.path.join(repo.history, name), SNAPSHOTS) for name in ("objects", "private", "refs")),
        (os.path.join(repo.git_dir, "index"), _INDEX),
    )
    return next((hazard for held, hazard in needed if holds(path, held)), None)


def _judge_commands(context: GuardContext, calls: list[Call], here: set[str]) -> None:
    from epicgate.guard.matching import ConfiguredCommands

    commands = ConfiguredCommands(context.config, context.repo.root)
    for call in calls:
        for line in commands.matching("deny", call):
            team.refuse(context, refusals.denied(context, call, line))
        for name in commands.matching("resource", call):
            if name not in call.locks:
                team.refuse(context, refusals.unlocked(context, call, name))
        if call.cwd in here and commands.matching("install", call):
            _judge_hazard(context, call, INSTALL)
        for name in (
            commands.matching("boundary", call) if call.cwd in here and not context.only_automatic else ()
        ):
            raise refusals.boundary_only(context, call, name)


def _in_tree(context: GuardContext, write: Write) -> list[str]:
    """Returns the written paths from the repository root. An edit changes both a link and its target."""
    names = [write.path, os.path.realpath(write.path)] if write.how in (EDIT, FORMAT) else [write.path]
    paths = [context.repo.relative(name, "") for name in names if not holds(context.state.path, name)]
    return [path for path in dict.fromkeys(paths) if path is not None and path.split("/")[0] != ".git"]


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
