"""Writes annotations and the step summary for GitHub Actions.

The runner reads commands on standard error too, which leaves standard output to --json.
"""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from itertools import islice

from epicgate.checks.outcomes import Outcome
from epicgate.documents.failure import failure_text, headline
from epicgate.documents.markdown import block, text
from epicgate.documents.summary import deferred_list, proofs_grid, steps_grid
from epicgate.documents.words import printable
from epicgate.errors import GateError
from epicgate.gate.boundary.run import BoundaryResult
from epicgate.report.checks import BAD
from epicgate.state.workspace import Workspace
from epicgate.system.secrets import masker

_MOST_PLACES = 8  # GitHub shows ten errors a step
_LOG_CHARACTERS = 1 << 20
_SUMMARY_BYTES = 900_000  # over 1 MiB, GitHub drops the whole summary
# `a.ts(3,7): error`, `a.py:3:7: E501`, `a.astro:3:7 - error`, `--> a.rs:3:7`, and prettier's `[warn] a.md`.
_PLACE = re.compile(
    r"\s*(?:--> )?([^:]{1,300}?)(?:\((\d+),(\d+)\):|:(\d+)(?::(\d+))?(?:[: ]|$))|\[warn\] (.+)"
)


def publish(workspace: Workspace, result: BoundaryResult) -> None:
    failures = [check for check in result.checks if check.status in BAD]
    for check in failures:
        _annotate("error", failure_text(workspace, check), title=headline(check))
    places = ((check, *found) for check in failures for found in _places(workspace, check))
    for check, message, place in islice(places, _MOST_PLACES):
        _annotate("error", message, title=check.label, **place)
    unproven = [proof for proof in result.restores if not proof.ok]
    for proof in unproven:
        message = f"{proof.path} is not as in {proof.source}: {proof.problem}"
        _annotate("error", message, title="Restore proof", file=proof.path)
    for each in result.deferred:
        if each.chosen:
            _annotate("warning", each.reason, title=f"{each.check} is deferred")
    if not (result.sealed or failures or unproven):
        _annotate("error", result.unsealed_because, title="Not sealed")

    said = "**Sealed.**" if result.sealed else f"**Not sealed:** {text(result.unsealed_because)}."
    parts = [[said], steps_grid(result.checks), deferred_list(result.deferred), proofs_grid(result.restores)]
    parts += [[f"### {text(headline(c))}", "", *block(failure_text(workspace, c))] for c in failures]
    _summarise(parts)


def publish_error(error: GateError) -> None:
    _annotate("error", f"{error.message}\n{error.next_step}", title="The boundary did not run")
    _summarise([["**Not sealed:** the boundary did not run."], block(f"{error.message}\n{error.next_step}")])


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
    listed = ",".join(
        f"{name}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    with contextlib.suppress(OSError):
        print(f"::{level} {listed}::{_escaped(message)}", file=sys.stderr, flush=True)


def _escaped(value: str) -> str:
    return printable(masker()(value)).replace("%", "%25").replace("\n", "%0A")


def _summarise(parts: list[list[str]]) -> None:
    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    whole = "\n\n".join("\n".join(part) for part in [["## epicgate boundary"], *parts] if part)
    kept = printable(masker()(whole)).encode()[:_SUMMARY_BYTES].decode(errors="ignore")
    try:
        with open(path, "a", encoding="utf-8") as file:
            file.write(f"{kept}\n\n")
    except OSError as error:  # the verdict matters more than its summary
        _annotate("warning", f"{path}: {error.strerror}", title="No step summary")
