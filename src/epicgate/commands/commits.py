"""Declares commit, repair and hold."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from epicgate.commands.answer import Answer
from epicgate.commands.spec import CardOption, Help, Paths, Worker
from epicgate.epic.access import chosen_card, open_board
from epicgate.epic.commits.commit import commit_paths
from epicgate.epic.commits.plan import CommitRequest
from epicgate.epic.commits.repair import repair_index, set_state_aside
from epicgate.epic.lifecycle import lift_hold, place_hold
from epicgate.errors import Invalid
from epicgate.gate.blame.faults import fault_notices
from epicgate.gate.caller import calling_card
from epicgate.gate.narrow.news import import_notices
from epicgate.output.text import Line, Spelling, Styled, capped, dim, next_line, warnings
from epicgate.state.workspace import Workspace
from epicgate.wording import count, some

_HOOK_LINES = 20

IndexWait = Annotated[float | None, Help("How long to wait for the index. Default: 100.", "SECONDS", "30")]


class CommitAnswer(Answer):
    commit: str
    files: list[str]
    card: str | None
    dirty: list[str]  # files that already differ from the commit
    warnings: list[str]
    hook_output: str
    added: Sequence[str] = ()  # what a hook added, if the commit was taken back for that

    def render(self, spell: Spelling) -> list[Line]:
        card = f" for card {self.card}" if self.card else ""
        dirty = f"The working tree already differs from the commit in {some(map(spell.typed, self.dirty))}."
        return [
            *map(dim, self.hook_output.splitlines()[-_HOOK_LINES:]),
            [Styled("Committed", "green"), f" {count(len(self.files), 'file')}{card} as {self.commit[:10]}"],
            *capped([f"  {spell.typed(path)}" for path in self.files]),
            *warnings([*self.warnings, dirty] if self.dirty else self.warnings),
        ]


class RepairAnswer(Answer):
    repaired: bool
    notes: Sequence[str] = ()
    damage: str | None = None
    kept: str | None = None  # where the damaged index or state now is
    unstaged: Mapping[str, str | None]
    maybe_unstaged: Sequence[str] = ()
    _of_state: bool = False

    def render(self, spell: Spelling) -> list[Line]:
        if self._of_state:
            return [
                "Started an empty state: no epic, cards, holds, leases, receipts or seal.",
                f"What was left of the damaged one is kept as {self.kept}",
                "No working file was touched, and the snapshots are still there.",
                next_line(spell.line("start", "NAME")),
            ]
        return [*self.notes] if self.repaired else [*self.notes, "The index is sound, and was left as it is."]


class HoldAnswer(Answer):
    hold: str | None
    lifted: str | None = None  # the reason of the hold that has ended

    def render(self, spell: Spelling) -> list[Line]:
        if self.hold is None:
            return ["There was no hold." if self.lifted is None else f"Lifted the hold: {self.lifted}"]
        return [
            f"On hold: {self.hold}",
            "No commit or claim begins until it is lifted.",
            next_line(spell.line("hold", "--lift")),
        ]


def commit(
    workspace: Workspace,
    *,
    message: Annotated[str, Help("The commit message.", "TEXT", "Parse Atom feeds", short="-m")],
    card: CardOption = None,
    worker: Worker = None,
    path: Paths = (),
    wait: IndexWait = None,
    allow_split: Annotated[bool, Help("Commit what looks like part of a rename or folder move.")] = False,
) -> CommitAnswer:
    """Commit exactly these paths, or the card's.

    What others have staged or edited stays as it is. The repository's hooks and signing apply, and a card's
    commit gets an Epic-Card trailer.
    """
    # A variable left over from a finished epic must not stop a plain commit.
    card = chosen_card(workspace, card) if card or open_board(workspace) else None
    card = card or (None if path else calling_card(workspace, "commit"))
    if not message.strip():
        raise Invalid("The commit message is empty.", "Say what changed: --message TEXT")
    if not path and not card:
        raise Invalid(
            "commit was given no paths and no card, and it never commits everything.",
            f"Name your files: {workspace.line('commit', '--message', message, '--path', 'FILE')}",
        )
    request = CommitRequest(message, card, worker, list(map(workspace.path, path)), wait, allow_split)
    made = commit_paths(workspace, request)
    if card and (board := open_board(workspace)):
        made.warnings.extend(import_notices(workspace, board, board.card(card)))
        made.warnings.extend(fault_notices(workspace, card))
    return CommitAnswer(**made._asdict())


def repair(
    workspace: Workspace,
    *,
    state: Annotated[bool, Help("Set a damaged state aside and start an empty one.")] = False,
    wait: IndexWait = None,
) -> RepairAnswer:
    """Rebuild a damaged index from HEAD.

    It keeps the damaged one, touches no working file, and says what staging was lost. It also clears a stale
    index.lock. A sound index is left alone.
    """
    if state:
        return RepairAnswer(repaired=True, kept=set_state_aside(workspace), unstaged={}, _of_state=True)
    rebuilt, notes = repair_index(workspace, wait)
    if rebuilt is None:
        return RepairAnswer(repaired=False, notes=notes, unstaged={})
    return RepairAnswer(repaired=True, notes=notes, **rebuilt._asdict())


def hold(
    workspace: Workspace,
    *,
    reason: Annotated[str | None, Help("Why. Every refusal shows it.", "TEXT", "Rebasing onto main")] = None,
    lift: Annotated[bool, Help("End the hold.")] = False,
) -> HoldAnswer:
    """Stop every commit and claim, or lift that hold."""
    if lift and reason is None:
        return HoldAnswer(hold=None, lifted=lift_hold(workspace))
    if lift or not reason or not reason.strip():
        raise Invalid(
            "hold takes either a reason or --lift.",
            f"Run {workspace.line('hold', '--reason', 'TEXT')}, or {workspace.line('hold', '--lift')}",
        )
    place_hold(workspace, reason)
    return HoldAnswer(hold=reason)
