"""The guard, with 16 active cards"""

import json
import sys
from collections.abc import Callable
from functools import partial
from itertools import count

from benchmarks.harness import ROOT, Cost, Sandbox, ms, sandbox, take_turns
from benchmarks.table import Row, Target

CARDS = 16
FILES = 10  # that the card has edited
TEXT = "export const line = 'of an ordinary source file';\n" * 400

# Each case: the tool, its input, and the exit code that shows that the guard did its work.
CASES = {
    "A harmless command": ("Bash", {"command": "cd Source && git log --oneline | head -5"}, 0),
    "A refused command": ("Bash", {"command": "timeout 300 pnpm install"}, 2),
    "An edit of another's file": ("Edit", {"file_path": f"cards/{CARDS - 1}/file.ts"}, 2),
}
# Each call that is measured both before and after: the tool, its input, and the file that it changes.
WRITES = {
    "an edit of its own file": ("Edit", {"file_path": "cards/0/0.ts"}, "cards/0/0.ts"),
    "an edit of a shared file": ("Edit", {"file_path": "CHANGES.md"}, "CHANGES.md"),
    "a script that rewrites its file": ("Bash", {"command": "node tools/fix.js"}, "cards/0/1.ts"),
}


def measure(quick: bool) -> list[Row]:
    with sandbox() as box, sandbox() as unplanned:
        guard = partial(_guard, box, "one")

        def around(tool: str, given: dict[str, str], path: str, when: str) -> Cost:
            before = guard(tool, given, 0)
            box.write({path: f"{TEXT}// {next(edits)}\n"})
            after = guard(tool, given, 0, "Post")
            return before if when == "Before" else after

        edits = count()
        box.write(
            {name: (ROOT / "examples/site" / name).read_text() for name in ("epic.toml", "package.json")}
        )
        box.write({"epic.toml": (box.root / "epic.toml").read_text() + '[shared]\npaths = ["CHANGES.md"]\n'})
        box.commit()
        for number in range(CARDS):
            box.run("epicgate", "card.add", f"c{number}", "--body", "Work.", "--owns", f"cards/{number}/")
            if number == 0:
                guard("Bash", {"command": "epicgate card.claim c0"}, 0)
            box.run("epicgate", "card.claim", f"c{number}")
        sides = {name: partial(guard, *case) for name, case in CASES.items()}
        for path in (f"cards/0/{number}.ts" for number in range(FILES)):
            around("Edit", {"file_path": path}, path, "Before")
        for name, write in WRITES.items():
            sides |= {f"{when} {name}": partial(around, *write, when) for when in ("Before", "After")}
        sides |= _among_automatic_cards(unplanned)
        costs = take_turns(
            10 if quick else 30, {"python": partial(box.cost, sys.executable, "-c", "pass"), **sides}
        )
        saved = len(list((box.root / ".git/epicgate-history/objects").glob("??/*")))
        assert saved >= next(edits), "the hook did not save every edit"
    python = costs.pop("python")
    return [
        Row(
            f"{name}, over `python -c pass`",
            cost.over(python).cpu,
            "times",
            Target("at most", 4),
            f"{ms(cost.median.cpu)} of CPU against {ms(python.median.cpu)}",
        )
        for name, cost in costs.items()
    ]


def _among_automatic_cards(box: Sandbox) -> dict[str, Callable[[], Cost]]:
    """Returns the calls of a second agent, in a tree where the first has edited a file."""
    box.write({"epic.toml": "[guard]\nautomatic = true\n", "a.ts": TEXT, "b.ts": TEXT})
    box.commit()
    for session, path in (("one", "a.ts"), ("two", "b.ts")):
        _guard(box, session, "Edit", {"file_path": path}, 0)
        box.append(path, "// more\n")
        _guard(box, session, "Edit", {"file_path": path}, 0, "Post")
    guard = partial(_guard, box, "two")
    return {
        "With no cards, a harmless command": partial(guard, "Bash", {"command": "git log | head -5"}, 0),
        "With no cards, a refused stash": partial(guard, "Bash", {"command": "git stash"}, 2),
        "With no cards, a refused overwrite": partial(
            guard, "Write", {"file_path": "a.ts", "content": ""}, 2
        ),
    }


def _guard(
    box: Sandbox, session: str, tool: str, given: dict[str, str], code: int, when: str = "Pre"
) -> Cost:
    event = {"session_id": session, "cwd": str(box.root), "tool_name": tool, "tool_input": given}
    event["hook_event_name"] = f"{when}ToolUse"
    return box.cost("epicgate", "guard", "claude", stdin=json.dumps(event), code=code)
