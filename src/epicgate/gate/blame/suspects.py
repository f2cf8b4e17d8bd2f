"""Guesses which change to try first. A guess only orders the experiments, and never decides a verdict."""

import os
import re
from collections.abc import Iterable

from epicgate.checks import logs
from epicgate.epic.work import card_digest, owned
from epicgate.gate.blame.faults import FaultStore
from epicgate.gate.blame.survey import Group, TreeSurvey
from epicgate.state.workspace import Workspace
from epicgate.tree.content import content_at

_MOST_READ = 1_000_000


def likeliest_first(workspace: Workspace, survey: TreeSurvey, log: str | None) -> list[Group]:
    """Orders the changes by the failure's log, and by what is known of their cards."""
    errors, output = paths_in(first_errors(workspace, log)), paths_in(output_of(workspace, log))
    faults = FaultStore(workspace).open()
    broken, named = {key for fault in faults for key in fault.members}, {fault.card for fault in faults}

    def innocence(group: Group) -> tuple[bool, ...]:
        card = group.card
        has_passed = bool(card and card.proven == card_digest(workspace, card, survey.live))
        # A worker who has not asked about these bytes may be half-way through them.
        has_asked = bool(card and content_at(workspace.repo, card.latest) == owned(card, survey.live))
        return (
            group.key not in broken,
            not mentioned(group.changes, errors),
            not mentioned(group.changes, output),
            not (card and card.id in named),
            has_passed,
            has_asked,
        )

    return sorted(survey.groups, key=innocence)


def paths_in(lines: Iterable[str]) -> set[str]:
    """Returns each word of the output that could be a path."""
    return {word.removeprefix("./") for line in lines for word in re.findall(r"[\w@+./\[\]-]*\w", line)}


def mentioned(files: Iterable[str], words: set[str]) -> list[str]:
    """Returns the files that the words name, from the root, from a folder inside it or from outside."""
    by_name: dict[str, list[str]] = {}
    for word in words:
        by_name.setdefault(os.path.basename(word), []).append(f"/{word}")
    return [
        path
        for path in files
        if any(
            f"/{path}".endswith(w) or w.endswith(f"/{path}") for w in by_name.get(os.path.basename(path), ())
        )
    ]


def first_errors(workspace: Workspace, log: str | None) -> list[str]:
    return logs.failing_lines(os.path.join(workspace.repo.root, log)) if log else []


def output_of(workspace: Workspace, log: str | None) -> list[str]:
    """Returns a log's lines, less the command that it begins with."""
    try:
        with open(os.path.join(workspace.repo.root, log or ""), errors="replace") as file:
            return file.read(_MOST_READ).split("\n")[1:]
    except OSError:
        return []
