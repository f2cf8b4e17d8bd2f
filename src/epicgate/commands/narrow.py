"""Declares narrow, and card.done, which rests on it."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from epicgate.checks.logs import read_excerpts
from epicgate.checks.outcomes import Outcome, Status, Verdict
from epicgate.commands.answer import Answer
from epicgate.commands.spec import CardId, CardOption, Force, Help, Paths, Plan, Worker
from epicgate.epic.access import require_board
from epicgate.errors import Exit
from epicgate.gate.blame.faults import fault_notices
from epicgate.gate.deferred import Deferred, DeferredStore
from epicgate.gate.judge.records import Objection
from epicgate.gate.narrow import run
from epicgate.gate.narrow.news import unowned_notices
from epicgate.gate.narrow.plan import FileAccount, FileStatus
from epicgate.output.checks import BAD, Excerpts, check_lines
from epicgate.output.text import (
    Cell,
    Line,
    Spelling,
    Styled,
    capped,
    heading,
    next_line,
    status,
    table,
    warnings,
)
from epicgate.state.records import Card, CardStatus
from epicgate.state.workspace import Workspace
from epicgate.wording import count, some


class _CheckedChange(Answer):
    """What narrow and card.done both answer."""

    files: list[FileAccount]
    checks: list[Outcome]
    deferred: list[Deferred]
    warnings: list[str]
    _excerpts: Excerpts

    def _file_lines(self, card: str | None, plan: bool) -> list[Line]:
        title = "narrow --plan" if plan else "narrow"
        if card:
            title += f" (card {card})"
        tally = Counter(file.status for file in self.files)
        words = {FileStatus.CHECKED: "to check"} if plan else {}
        parts = "".join(f", {number} {words.get(name, name)}" for name, number in sorted(tally.items()))
        first: Line = [heading(f"{title}: {count(len(self.files), 'file')}"), parts]
        if plan:
            rows: list[list[Cell]] = [
                [f.path, ", ".join(f.types) or "-", ", ".join(f.checks) or status(f.status), f.reason]
                for f in self.files
            ]
            return [first, *capped(table(rows), 200)]
        rows = [[status(f.status), f.path, f.reason] for f in self.files if f.status != FileStatus.CHECKED]
        return [first, *capped(table(rows))]

    def _check_lines(self, spell: Spelling) -> list[Line]:
        lines = [*check_lines(spell, self.checks, self._excerpts), *warnings(self.warnings)]
        if stale := [each.label for each in self.checks if each.status == Status.STALE]:
            lines.append(f"Your files kept changing under {some(stale)}. Finish the edit, then run it again.")
        elif self.exit_code == Exit.INCOMPLETE:
            lines.append("--strict: give each unmapped file a [changes.NAME] in epic.toml.")
        return [*lines, self._left_line(spell)]

    def _left_line(self, spell: Spelling) -> Line:
        """Says what only the boundary will check. Each check's own row has the reason."""
        if not self.deferred:
            return Styled("The epic is not yet validated: only the boundary can do that.", "yellow")
        passed = {each.name for each in self.checks if each.status == Status.PASSED}
        left = ", ".join(f"all of {d.check}" if d.check in passed else d.check for d in self.deferred)
        return Styled(f"The epic is not yet validated. Left for `{spell.line('boundary')}`: {left}", "yellow")


class NarrowAnswer(_CheckedChange):
    card: str | None
    next: str  # empty if nothing would help
    _plan: bool

    def render(self, spell: Spelling) -> list[Line]:
        lines = [*self._file_lines(self.card, self._plan), *self._check_lines(spell)]
        return [*lines, next_line(self.next)] if self.next else lines


class DoneAnswer(_CheckedChange):
    """`files` and `checks` are empty if narrow had already passed on these bytes."""

    card: Card
    silenced: Sequence[Objection] = ()  # if those stopped it
    _narrowed: bool

    def render(self, spell: Spelling) -> list[Line]:
        card = self.card
        lines: list[Line] = ["narrow has already passed on these bytes."]
        if self._narrowed:
            lines = self._file_lines(card.id, plan=False)
        lines += self._check_lines(spell)
        if card.status == CardStatus.DONE:
            return [*lines, f"Card {card.id} is done."]
        defer = [word for each in self.checks if each.status in BAD for word in ("--defer", each.name)]
        worker = ["--worker", card.worker] if card.taken_over and card.worker else []
        line = spell.line("card.done", card.id, *worker, *defer, "--reason", "TEXT")
        return [*lines, f"Card {card.id} is not done. Mend that, or if it cannot pass here: {line}"]


def narrow(
    workspace: Workspace,
    *,
    card: CardOption = None,
    path: Paths = (),
    base: Annotated[str | None, Help("Also count what differs from this commit.", "REF", "main")] = None,
    check: Annotated[Sequence[str], Help("Also run this check, whole.", "NAME", "test")] = (),
    plan: Plan = False,
    strict: Annotated[bool, Help("Exit 5 if a file matches no change type.")] = False,
    force: Force = False,
) -> NarrowAnswer:
    """Run the smallest checks that prove your own change.

    The change is the paths given; or else the card's files that differ from when it was claimed; or else all
    that is not committed. Exit 0 never means that the epic is green: only the boundary can say that.
    """
    scope = run.scope_of(workspace, card, list(path), base)
    result = run.narrow(workspace, scope, plan=plan, strict=strict, force=force, also=list(check))
    given = {"--card": [card], "--base": [base], "--check": check, "--path": path}
    again = [word for flag, values in given.items() for value in values if value for word in (flag, value)]
    return NarrowAnswer(
        card=result.scope.card.id if result.scope.card else None,
        files=result.files,
        checks=result.checks,
        deferred=result.deferred,
        warnings=result.warnings,
        next="" if plan or result.missing else _next_step(workspace, result, again),
        exit_code=result.exit,
        error=result.missing,
        _excerpts=read_excerpts(workspace, result.checks),
        _plan=plan,
    )


def card_done(
    workspace: Workspace,
    id: CardId,
    *,
    worker: Worker = None,
    defer: Annotated[
        Sequence[str], Help("Hand a check that cannot pass here to the boundary.", "CHECK", "module")
    ] = (),
    accept_rules: Annotated[bool, Help("Accept the silenced tests that it lists. Not for workers.")] = False,
    reason: Annotated[
        str | None, Help("Why it is deferred, or accepted.", "TEXT", "needs the schema card")
    ] = None,
    stuck: Annotated[
        str | None,
        Help("Say instead that a test cannot be made to pass.", "TEXT", "test_fee contradicts the card"),
    ] = None,
) -> DoneAnswer:
    """Close a card whose narrow checks pass on its files. If they fail, the card stays active."""
    from epicgate.epic.losses import closing_warnings
    from epicgate.gate.judge.consent import give_up
    from epicgate.gate.narrow.card_done import finish_card

    if stuck is not None:
        give_up(workspace, id, worker, stuck)
    card, result = finish_card(workspace, id, worker, list(defer), reason, accept_rules)
    closing = closing_warnings(workspace, card, narrowed=result is not None)
    if result is None:
        closing += unowned_notices(workspace, require_board(workspace), card, workspace.scanner.scan())
        return DoneAnswer(
            card=card,
            files=[],
            checks=[],
            deferred=DeferredStore(workspace).checks(),
            warnings=[*closing, *fault_notices(workspace, card.id)],
            _excerpts={},
            _narrowed=False,
        )
    return DoneAnswer(
        card=card,
        files=result.files,
        checks=result.checks,
        deferred=result.deferred,
        warnings=[*result.warnings, *closing],
        exit_code=result.exit,
        error=result.missing,
        _excerpts=read_excerpts(workspace, result.checks),
        _narrowed=True,
    )


def _next_step(spell: Spelling, result: run.NarrowResult, flags: list[str]) -> str:
    """Says what to do after this narrow. `flags` ask for the same one again."""
    again, card = spell.line("narrow", *flags), result.scope.card
    bad = [each for each in result.checks if each.status in BAD and each.status != Status.STALE]
    whole_card = card and card.status == CardStatus.ACTIVE and not result.scope.paths
    done = spell.line("card.done", card.id) if card and whole_card else None
    if not bad:
        passed = result.exit == Exit.OK and result.files
        return f"when the work is complete: {done}" if done and passed else ""
    if done and all(each.blame and each.blame.verdict == Verdict.BASELINE for each in bad):
        deferred = " ".join(dict.fromkeys(f"--defer {each.name}" for each in bad))
        return f"if none of those errors is your own: {done} {deferred} --reason 'it failed before this card'"
    if escalate := next((each.blame.escalate for each in bad if each.blame and each.blame.escalate), None):
        return escalate
    if bad[0].status == Status.UNAVAILABLE:
        return f"your change is not the cause; see what is missing: {spell.line('doctor')}"
    if bad[0].status == Status.TIMEOUT:
        return f"mend what hangs, or raise checks.{bad[0].name}.timeout in epic.toml, then: {again}"
    return f"mend it, then: {again}"
