"""Shows the outcomes of checks, and the checks that are deferred."""

import os
import shlex
from collections.abc import Mapping

from epicgate.checks.outcomes import Outcome, Since, Source, Status, failure_lines
from epicgate.gate.deferred import Deferred
from epicgate.output.text import Cell, Line, Spelling, dim, heading, status, table
from epicgate.wording import on_one_line

BAD = (Status.FAILED, Status.TIMEOUT, Status.UNAVAILABLE, Status.STALE)
Excerpts = Mapping[str, list[str]]  # the lines that show a failure, by the path of its log

_LONGEST_COMMAND = 600
_MOST_QUIET_ROWS = 20  # checks that passed; every other one is always shown
_SOURCES: dict[str, str] = {Source.CACHED: "cached", Source.SHARED: "shared a sibling's run"}


def check_lines(spell: Spelling, outcomes: list[Outcome], excerpts: Excerpts) -> list[Line]:
    quiet = [each for each in outcomes if each.status in (Status.PASSED, Status.NOT_RUN)][_MOST_QUIET_ROWS:]
    hidden = set(map(id, quiet))
    shown = [each for each in outcomes if id(each) not in hidden]
    rows: list[list[Cell]] = [[status(each.status), each.label, _remark(each)] for each in shown]
    lines: list[Line] = []
    for row, outcome in zip(table(rows), shown, strict=True):
        lines += [row, *_details(spell, outcome, excerpts)]
    return [*lines, dim(f"  and {len(quiet)} more (--json lists all)")] if quiet else lines


def deferred_lines(spell: Spelling, deferred: list[Deferred]) -> list[Line]:
    if not deferred:
        return []
    plain = [each.check for each in deferred if each.reason == "a boundary step"]
    rows: list[list[Cell]] = [[each.check, each.reason] for each in deferred if each.check not in plain]
    title = heading(f"Deferred until `{spell.line('boundary')}`:")
    return [[title, f" {', '.join(plain)}"] if plain else title, *table(rows)]


def _remark(outcome: Outcome) -> str:
    took = (
        f"{outcome.seconds:.1f} s" if outcome.source == Source.RAN else _SOURCES.get(outcome.source or "", "")
    )
    reason = outcome.reason.partition("\n")[0]
    if outcome.status == Status.PLANNED:
        return reason
    counts = str(outcome.tests) if outcome.tests and not outcome.ran_no_test else ""
    return ", ".join(filter(None, [took, counts, "" if outcome.status == Status.PASSED_ALONE else reason]))


def _details(spell: Spelling, outcome: Outcome, excerpts: Excerpts) -> list[Line]:
    lines: list[Line] = [f"    | {line}" for line in outcome.reason.split("\n")[1:]]
    # A pass does not show its command; --plan and --json do.
    if outcome.status == Status.PLANNED or (outcome.source and outcome.status in (*BAD, Status.PASSED_ALONE)):
        root = spell.typed("")
        command = outcome.command if root == "." else f"cd {shlex.quote(root)} && {outcome.command}"
        if len(command) > _LONGEST_COMMAND:
            command = f"{command[:_LONGEST_COMMAND]} ... (--json has it all)"
        lines.append(dim(f"    $ {on_one_line(command)}"))
    # A type checker's own lines say more than ours, unless some of its errors are old. A sibling's errors
    # were shown as progress, and would bury the pass.
    has_old = any(each.since != Since.EPIC for each in outcome.failures)
    if has_old or (outcome.failures and outcome.tests and outcome.status != Status.PASSED_ALONE):
        lines += [f"    | {line}" for line in failure_lines(outcome.failures)]
    elif outcome.log and outcome.status in (Status.FAILED, Status.TIMEOUT, Status.UNAVAILABLE):
        lines += [f"    | {line}" for line in excerpts[outcome.log]]
    if outcome.log and outcome.status in (*BAD, Status.PASSED_ALONE):
        lines.append(f"    log: {outcome.log if os.path.isabs(outcome.log) else spell.typed(outcome.log)}")
    if outcome.blame:
        lines.append(["    ", heading(f"blame: {outcome.blame.verdict}"), f": {outcome.blame.reason}."])
        if outcome.status == Status.PASSED_ALONE:
            lines.append("    The shared tree still fails this check. That is not yours to mend.")
        if outcome.blame.escalate:
            lines.append(f"    Report it: {outcome.blame.escalate}")
    return lines


def headline(outcome: Outcome) -> str:
    reason = outcome.reason.partition("\n")[0]
    return f"{outcome.label}: {outcome.status}{f' ({reason})' if reason else ''}"


def failure_text(outcome: Outcome, excerpts: Excerpts) -> str:
    """Describes a failed check for a place where its log is out of reach, such as CI."""
    said = excerpts.get(outcome.log or "", [])
    return "\n".join(filter(None, [outcome.reason, f"$ {outcome.command[:_LONGEST_COMMAND]}", *said]))
