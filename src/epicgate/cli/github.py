"""Writes annotations and the step summary for GitHub Actions.

The runner reads commands on standard error too, which leaves standard output to --json.
"""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from epicgate.checks.logs import read_excerpts
from epicgate.checks.outcomes import Outcome
from epicgate.commands.boundary import BoundaryAnswer, boundary
from epicgate.errors import GateError
from epicgate.output.checks import BAD, failure_text, headline
from epicgate.output.markdown import block, text
from epicgate.output.summary import deferred_list, proofs_grid, scope_list, steps_grid
from epicgate.output.text import printable
from epicgate.state.workspace import Workspace
from epicgate.system.secrets import masker

# GitHub shows ten annotations of each level for a step, and one error is its own, for the exit code.
_MOST_ANNOTATIONS = 9
_LONGEST_MESSAGE = 4_096
_LONGEST_PROPERTY = 255
_LOG_CHARACTERS = 1 << 20
_SUMMARY_BYTES = 1_000_000  # over 1 MiB, GitHub drops the step's whole summary
_CUT = "\n\n(The rest is left out, since GitHub limits a summary's size.)"
# `a.ts(3,7): error`, `a.py:3:7: E501`, `a.astro:3:7 - error`, `--> a.rs:3:7`, and prettier's `[warn] a.md`.
_PLACE = re.compile(
    r"\s*(?:--> )?([^:]{1,300}?)(?:\((\d+),(\d+)\):|:(\d+)(?::(\d+))?(?:[: ]|$))|\[warn\] (.+)"
)


def run_and_publish(workspace: Workspace, arguments: dict[str, Any]) -> BoundaryAnswer:
    """Runs the boundary, and tells GitHub of its result, or of the error that stopped it."""
    try:
        answer = boundary(workspace, **arguments)
    except GateError as error:
        said = f"{error.message}\n{error.next_step}"
        _annotate("error", said, title="The boundary did not run")
        _summarise([["**Not sealed:** the boundary did not run."], block(said)])
        raise
    _publish(workspace, answer)
    return answer


def _publish(workspace: Workspace, result: BoundaryAnswer) -> None:
    failures = [check for check in result.checks if check.status in BAD]
    excerpts = read_excerpts(workspace, failures)
    unproven = [proof for proof in result.restores if not proof.ok]
    errors = [(failure_text(check, excerpts), {"title": headline(check)}) for check in failures]
    errors += [
        (
            f"{each.path} is not as in {each.source}: {each.problem}",
            {"title": "Restore proof", "file": each.path},
        )
        for each in unproven
    ]
    if not (result.sealed or errors):
        errors.append((result.unsealed_because, {"title": "Not sealed"}))
    places = (
        (message, {"title": check.label, **place})
        for check in failures
        for message, place in _places(workspace, check)
    )
    for message, properties in islice(chain(errors, places), _MOST_ANNOTATIONS):
        _annotate("error", message, **properties)
    for each in [each for each in result.deferred if each.chosen][:_MOST_ANNOTATIONS]:
        _annotate("warning", each.reason, title=f"{each.check} is deferred")

    said = "**Sealed.**" if result.sealed else f"**Not sealed:** {text(result.unsealed_because)}."
    parts = [[said], steps_grid(result.checks), deferred_list(result.deferred), proofs_grid(result.restores)]
    parts.append(scope_list(result.unchecked, result.left_to_ci))
    parts += [[f"### {text(headline(c))}", "", *block(failure_text(c, excerpts))] for c in failures]
    _summarise(parts)


def _places(workspace: Workspace, check: Outcome) -> Iterator[tuple[str, dict[str, str]]]:
    """Finds the lines of a log that point into a file of this tree."""
    repo, lines = workspace.repo, []
    with contextlib.suppress(OSError), open(repo.absolute(check.log or ""), errors="replace") as log:
        lines = log.read(_LOG_CHARACTERS).split("\n")[1:]
    folder = repo.absolute(workspace.config.checks[check.name].cwd)
    for line in dict.fromkeys(lines):
        found = _PLACE.match(line) if "\0" not in line else None
        path = found and repo.relative(found[1] or found[6], folder)
        if found and path and os.path.isfile(repo.absolute(path)):
            place = {"file": path, "line": found[2] or found[4], "col": found[3] or found[5]}
            yield line.strip()[:1000], {name: value for name, value in place.items() if value}


def _annotate(level: str, message: str, **properties: str) -> None:
    escaped = {name: _escaped(value, _LONGEST_PROPERTY) for name, value in properties.items()}
    listed = ",".join(
        f"{name}={value.replace(':', '%3A').replace(',', '%2C')}" for name, value in escaped.items()
    )
    with contextlib.suppress(OSError):
        print(f"::{level} {listed}::{_escaped(message, _LONGEST_MESSAGE)}", file=sys.stderr, flush=True)


def _escaped(value: str, most: int) -> str:
    return printable(masker()(value))[:most].replace("%", "%25").replace("\n", "%0A")


def _summarise(parts: list[list[str]]) -> None:
    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    whole = "\n\n".join("\n".join(part) for part in [["## epicgate boundary"], *parts] if part)
    data = printable(masker()(whole)).encode()
    try:
        with open(path, "ab") as file:
            room = _SUMMARY_BYTES - file.tell()  # earlier commands of the step count too
            if len(data) > room:
                data = data[:room].rpartition(b"\n")[0] + _CUT.encode() if room > 0 else b""
            file.write(data + b"\n\n")
    except OSError as error:  # the verdict matters more than its summary
        _annotate("warning", f"{path}: {error.strerror}", title="No step summary")
