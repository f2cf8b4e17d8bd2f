"""Gives each edit a card, and keeps agents with automatic cards off each other's lines."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from epicgate.agents.events import HookEvent
from epicgate.config.globs import escape
from epicgate.config.source import FILE_NAME
from epicgate.errors import GateError, Refused, Unavailable
from epicgate.guard.context import GuardContext
from epicgate.guard.effects import REVERT, STAGE, Harm, Write, holds
from epicgate.guard.sessions import has_company, has_ended, last_read, title_for
from epicgate.state.records import Board, Card, CardStatus, named_card
from epicgate.wording import some


def take_card(context: GuardContext, event: HookEvent, paths: list[str], reopen: bool) -> None:
    """Gives the agent a card if it has none, and is about to edit a file that git does not ignore.

    With no such file, `reopen` still opens again a card that the agent has.
    """
    if not (paths or (reopen and context.has_epic)) or not context.makes_cards:
        return
    if (context.has_epic and context.card) or named_card(context.config.epic.card_env):
        return
    if (reopen and context.has_epic and context.automatic_card) or _not_ignored(context, paths):
        from epicgate.gate.automatic import open_card

        try:
            open_card(context.workspace, context.agent, event.program, title_for(context, event))
        except Unavailable as error:  # unlike damaged state, this is no reason to refuse the edit
            raise GateError(f"No card was made for this edit. {error.message}", error.next_step) from error
        context.reload()


def join_card(context: GuardContext, paths: list[str]) -> None:
    """Adds to the agent's planned card each file that it has just edited, and no other card claims."""
    card = context.card if paths else None
    if card is None or card.agent or card.status != CardStatus.ACTIVE:
        return
    free = [path for path in paths if not card.globs.matches(path) and not context.board.shared.matches(path)]
    others = [other for other in context.board.cards() if other.status != CardStatus.DROPPED] if free else []
    files = [
        path
        for path, versions in context.log.versions(free).items()
        if {author for each in versions for author in each.authors} == {card.id}
        if path != FILE_NAME and not any(other.globs.matches(path) for other in others)
    ]
    if joining := _not_ignored(context, files):
        from epicgate.epic.cards import Fields, amend

        board = Board(context.workspace.db, context.board.epic)
        with suppress(Refused):  # another card has just taken it
            amend(context.workspace, board, card.id, Fields(), tuple(map(escape, joining)))


def _not_ignored(context: GuardContext, paths: list[str]) -> list[str]:
    if not paths:
        return []
    names = b"\0".join(map(os.fsencode, paths))
    listed = context.repo.attempt("check-ignore", "-z", "--stdin", stdin=names).stdout
    return sorted(set(paths).difference(map(os.fsdecode, listed.split(b"\0"))))


def refuse(context: GuardContext, refusal: Refused, harm: Harm = Harm.DISTURBS) -> None:
    """Raises the refusal, unless all cards are automatic and no other agent's work would be harmed."""
    if harm is Harm.ALWAYS or not context.only_automatic:
        raise refusal
    if harmed := _harmed_by(context, harm):
        files = some(sorted({path for paths in harmed.values() for path in paths}), 3)
        refusal.message += f" The uncommitted work of {named(harmed)} is in {files}."
        raise refusal


def _harmed_by(context: GuardContext, harm: Harm) -> dict[Card, list[str]]:
    """Returns the other agents' cards that a command would harm, with their uncommitted files.

    Work that is handed over can be committed and built on, but never destroyed: that of a session that has
    ended, and that of this agent's own sub-agents once they have passed.
    """

    def is_handed_over(card: Card) -> bool:
        reported = card.status == CardStatus.DONE and str(card.agent).startswith(context.agent)
        return (reported and context.agent.endswith("/")) or has_ended(context, str(card.agent))

    work = context.others_work.items()
    return {card: paths for card, paths in work if harm is Harm.DESTROYS or not is_handed_over(card)}


def judge_lines(context: GuardContext, write: Write, path: str) -> None:
    """Raises Refused if the write to `path`, a file or a folder, would take lines from another agent."""
    if write.how in (REVERT, STAGE):
        if any(_foreign_versions(context, path)):
            _judge_uncommitted(context, [path], write.how)
        if write.how == REVERT and context.only_automatic and (context.others_work or has_company(context)):
            _judge_unclaimed(context, path)
    elif write.content is not None:
        for file in dict(unread_versions(context, path)):
            _judge_overwrite(context, file, write.content if file == path else b"")


def unstashes_cleanly(context: GuardContext) -> bool:
    """Says whether the stash can leave no conflict. git itself refuses to overwrite uncommitted work."""
    diffs = (
        context.repo.attempt("diff", "--name-only", "--no-renames", "-z", "stash^", tip, "--")
        for tip in ("stash", "HEAD")
    )
    stashed, committed = (set(each.stdout.split(b"\0")[:-1]) for each in diffs)
    return stashed.isdisjoint(committed)


def judge_staged(context: GuardContext) -> None:
    """Raises Refused if a plain `git commit` would take a file that holds another agent's lines."""
    if _harmed_by(context, Harm.DISTURBS):
        staged = context.repo.records("diff", "--cached", "--name-only", "--no-renames", "-z")
        _judge_uncommitted(context, staged, STAGE)


def unread_versions(context: GuardContext, path: str) -> Iterator[tuple[str, int]]:
    """Yields each file at or below `path` with a version by another card that this agent has not read."""
    for file, version in _foreign_versions(context, path):
        if version > last_read(context, file):
            yield file, version


def named(cards: Iterable[Card]) -> str:
    return some((f"{card.id} ({card.title})" if card.title != card.id else card.id for card in cards), 3)


def _foreign_versions(context: GuardContext, path: str) -> Iterator[tuple[str, int]]:
    files = [path]
    if not os.path.isfile(context.repo.absolute(path)):
        files = [each for each in context.log.paths() if holds(path, each)]
    for file, versions in context.log.versions(files).items():
        authors = {author for version in versions for author in version.authors}
        rivals = {author for author in authors if _is_rival(context, author)}
        if ids := [version.id for version in versions if rivals.intersection(version.authors)]:
            yield file, ids[-1]


def _is_rival(context: GuardContext, card_id: str) -> bool:
    """Says whether the card is another's, and ownership does not already keep the two apart."""
    card, mine = context.board.card(card_id), context.card
    if card.agent == context.agent or (mine and mine.id == card_id) or card.status == CardStatus.DROPPED:
        return False
    return bool(card.agent) or (context.makes_cards and (mine is None or bool(mine.agent)))


def _judge_overwrite(context: GuardContext, path: str, content: bytes) -> None:
    seen, overwritten = last_read(context, path), context.history.overwritten(path, content)
    if unread := [
        card for card, version in overwritten.items() if version > seen and _is_rival(context, card)
    ]:
        raise Refused(
            f"This would overwrite lines of {path} that you have not read. They are the work of card "
            f"{named(map(context.board.card, unread))}.",
            f"Read {context.typed(path)} again, then make your change and keep theirs.",
        )


def _judge_uncommitted(context: GuardContext, paths: list[str], how: str) -> None:
    for card, files in _harmed_by(context, Harm.DESTROYS if how == REVERT else Harm.DISTURBS).items():
        if held := [file for file in files if any(holds(path, file) for path in paths)]:
            mine = ["--card", context.automatic_card.id] if context.automatic_card else ["--path", "FILE"]
            commit = f"Commit your own lines alone: {context.line('commit', *mine, '-m', 'MESSAGE')}"
            raise Refused(
                f"Card {named([card])} has uncommitted lines in {some(held)}.",
                commit if how == STAGE else "Take back your own lines by editing them, and leave theirs.",
            )


def _judge_unclaimed(context: GuardContext, path: str) -> None:
    """What no card was seen to write may be the work of another agent's script, and nobody would miss it."""
    from epicgate.tree.changes import changed_from
    from epicgate.tree.content import only

    history, head = context.history, context.history.recorder.committed
    files = [each for each in history.unclaimed() if holds(path, each) and each in head]
    if held := changed_from(history.workspace.scanner, only(history.present, files), only(head, files)):
        paths = (word for each in held[:10] for word in ("--path", context.typed(each)))
        restore = context.line("restore", "--source", "HEAD", *paths)
        raise Refused(
            f"Nobody was seen to write the changes in {some(held)}, so they may be another agent's.",
            f"Only if they are yours, use the command that keeps a copy: {restore}",
        )
