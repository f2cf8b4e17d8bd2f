"""Writes what agents read, a block in AGENTS.md and a skill, from epic.toml."""

import re
from collections.abc import Iterable

from epicgate.config.commands import display
from epicgate.config.model import Config
from epicgate.errors import Invalid

BEGIN = "<!-- epicgate:begin (written from epic.toml by `epicgate init --agent`) -->"
END = "<!-- epicgate:end -->"

_WITHOUT_A_CARD = """\
**If you were given no card, just work:** your edits are tracked, and when you stop, your own change is \
checked. Leave other agents' lines and failures to them. `epicgate narrow` checks your change sooner, and \
`epicgate commit -m "MESSAGE"` commits your lines alone. All that follows is for planned cards."""

_ROLES = """\
Several agents share this working tree. In a planned epic (`epicgate status`), you are either a \
**worker**, who holds one card and leaves the paths of other cards alone, or the **coordinator**, who adds \
the cards and runs `epicgate boundary` once, when all are done."""

_WORKER = """\
1. `epicgate card.claim ID` takes the card, and `epicgate brief ID` says what it is and what it owns.
2. `epicgate narrow --card ID` checks your change. A pass never means that the epic is green: say what it \
deferred.
3. `epicgate card.done ID` hands the card back. Do not commit: the coordinator's `epicgate ship` does that."""

_WHEN_NEEDED = """\
- `epicgate narrow --card ID --check NAME` also runs a check that your files do not select.
- `epicgate alone --card ID -- COMMAND` runs one test, say, without the other cards' edits.
- `epicgate install --add PACKAGE --reason "TEXT"` adds a dependency.
- `epicgate card.recover ID` puts your work back, if you are told that it was lost."""

_ESCALATE = """\
Escalate when you need a file that another card owns, or when its decision contradicts yours. Do not \
overwrite or revert its work. Finish all that does not depend on it, run \
`epicgate escalate --card ID --against OTHER --path FILE`, then stop."""

_SKILL_HEAD = """\
---
name: epicgate
description: Work on a card or coordinate an epic in a git working tree that several agents share. Use \
before you check, commit, install or undo anything here, and when the epicgate guard refuses a command.
---"""

_COORDINATOR = """\
1. `epicgate start NAME` opens the epic and installs, once.
2. `epicgate card.add ID --body "TEXT" --owns GLOB` adds each card, and `epicgate waves` says which can run \
together.
3. Give each worker the text of `epicgate brief ID`. Let it claim the card itself: that is how the guard \
learns who holds what. Give it no worktree of its own.
4. `epicgate resolve ESCALATION --keep CARD --reason "TEXT"` settles a conflict, and `--both` keeps both.
5. `epicgate boundary` runs every step and seals the tree. Any later edit breaks the seal.
6. `epicgate finish` closes the epic. Call it green only if `epicgate verify` exits 0.

`epicgate dispatch --agent NAME` does steps 3 and 5 for you: it starts a worker for each card, and runs the \
boundary. Add `--plan` to see what it would start."""

_EXITS = """\
- 1: a check failed. `epicgate blame CHECK` says whether the failure is yours.
- 3: a tool is missing or too old. Report it; do not change code or install anything. But if the message \
says that a sandbox keeps `.git` read-only, ask for approval to run the same command outside it.
- 4: refused. The message names the way on.
- 5: nothing failed, but the tree is not sealed, or files moved under the check."""


def with_block(text: str, config: Config) -> str:
    parts = [
        "## Sharing this tree",
        _roles(config),
        "A worker runs:",
        _WORKER,
        "And when needed:",
        _WHEN_NEEDED,
    ]
    parts += [*_shared(config), "Do not:", _never(config), _ESCALATE]
    block = "\n\n".join([BEGIN, *parts, END])
    marks = list(re.finditer(r"(?m)^<!-- epicgate:(begin|end)\b.*-->", text))
    if not marks:
        return appended(text, block)
    if [mark[1] for mark in marks] != ["begin", "end"]:
        raise Invalid(
            "AGENTS.md must have one epicgate:begin comment and, after it, one epicgate:end.",
            "Remove what is left of that block, then run the command again.",
        )
    return text[: marks[0].start()] + block + text[marks[1].end() :]


def appended(text: str, paragraph: str) -> str:
    gap = "" if not text or text.endswith("\n\n") else "\n" if text.endswith("\n") else "\n\n"
    return f"{text}{gap}{paragraph}\n"


def skill(config: Config) -> str:
    sections = {
        "As a worker": "\n\n".join([_WORKER, "When needed:", _WHEN_NEEDED, *_shared(config), _ESCALATE]),
        "What not to do": _never(config),
        "What gets checked": _checks(config),
        "As the coordinator": _COORDINATOR,
        "Exit codes": _EXITS,
    }
    body = [f"## {title}\n\n{text}" for title, text in sections.items()]
    return "\n\n".join([_SKILL_HEAD, "# epicgate", _roles(config), *body]) + "\n"


def _roles(config: Config) -> str:
    return f"{_WITHOUT_A_CARD}\n\n{_ROLES}" if config.guard.automatic else _ROLES


def _shared(config: Config) -> list[str]:
    patterns = _codes(config.shared.paths.patterns)
    return (
        [f"Any card may edit its own lines of {patterns}. Read such a file just before."] if patterns else []
    )


def _never(config: Config) -> str:
    rules = ["Run a package manager's install. Use `epicgate install`, which waits for everyone's checks."]
    if heavy := [display(config.checks[name].run) for name in config.boundary_only]:
        rules.append(f"Run what belongs to the boundary: {_codes(heavy)}.")
    if config.guard.deny:
        rules.append(f"Run {_codes(config.guard.deny)}.")
    for name, resource in config.resources.items():
        if resource.commands:
            locked = _code(f"epicgate lock.run --resource {name} -- COMMAND")
            dumped = f" Read what {_code(f'epicgate dump {name}')} wrote first." if resource.dump else ""
            rules.append(f"Run {_codes(resource.commands)} except under {locked}.{dumped}")
    rules.append(
        "Run `git commit`, `git add -A`, `git stash`, `git reset --hard` or `git clean`, switch branch, "
        "delete `index.lock`, or format the whole tree. Each takes or destroys others' work."
    )
    if config.protected:
        patterns = [pattern for pattern in config.protected.patterns if not pattern.startswith("!")]
        rules.append(f"Edit generated files or storage: {_codes(patterns)}.")
    rules.append("Edit another card's files, or edit anything while the boundary runs.")
    return "\n".join(f"- {rule}" for rule in rules)


def _checks(config: Config) -> str:
    lines = [
        f"{_codes(change.paths.patterns)}: {_codes(change.run) or 'nothing until the boundary'}."
        for change in config.changes.values()
    ]
    lines.append(f"The boundary: {_codes(config.boundary.steps) or 'no steps yet'}.")
    return "\n".join(f"- {line}" for line in lines)


def _codes(texts: Iterable[str]) -> str:
    return ", ".join(map(_code, dict.fromkeys(texts)))


def _code(text: str) -> str:
    """Returns a Markdown code span on one line, whatever the text holds."""
    text = " ".join(text.split())
    fence = next("`" * n for n in range(1, len(text) + 2) if "`" * n not in re.findall("`+", text))
    pad = " " if text.startswith("`") or text.endswith("`") else ""
    return f"{fence}{pad}{text}{pad}{fence}"
