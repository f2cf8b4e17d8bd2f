"""Ten times the files, the cards, the history or the observed reads"""

import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial

from benchmarks import trees
from benchmarks.harness import Cost, Sandbox, at_once, ms, sandbox, take_turns
from benchmarks.table import Row, Target

Commands = Mapping[str, Callable[[], Cost]]


def measure(quick: bool) -> list[Row]:
    sizes = {
        "files": (_files, 5_000),
        "cards": (_cards, 100),
        "events and runs": (_history, 10_000),
        "observed reads": (_reads, 3_000),
    }
    return [
        row
        for noun, (build, size) in sizes.items()
        for row in _compare(noun, build, size // 5 if quick else size, rounds=1 if quick else 3)
    ]


def _compare(noun: str, build: Callable[[Sandbox, int], Commands], size: int, rounds: int) -> list[Row]:
    """The command that grows most stands for all."""
    with sandbox() as small, sandbox() as large:
        few, many = build(small, size), build(large, 10 * size)
        costs = take_turns(rounds, {**few, **{f"10x {name}": side for name, side in many.items()}})

    def worst(what: str, of: Callable[[Cost], float], shown: Callable[[float], str]) -> Row:
        pairs = {name: (of(costs[name].median), of(costs[f"10x {name}"].median)) for name in few}
        name, (before, after) = max(pairs.items(), key=lambda pair: pair[1][1] / pair[1][0])
        detail = f"{name}: {shown(before)} to {shown(after)}"
        return Row(
            f"{what}, {size:,} to {10 * size:,} {noun}",
            after / before,
            "times",
            Target("at most", 10),
            detail,
        )

    return [
        worst("Time", lambda cost: cost.wall, ms),
        worst("Memory", lambda cost: cost.memory, "{:.0f} MB".format),
    ]


def _files(box: Sandbox, files: int) -> Commands:
    trees.fill(box, files)
    return {
        "`narrow`, when it runs": partial(trees.narrow_runs, box),
        "`narrow`, cached": partial(trees.narrow_cached, box),
        **_plain(box, "boundary", "verify"),
    }


def _cards(box: Sandbox, cards: int) -> Commands:
    """A twentieth of them are claimed."""
    trees.fill(box, 1_000)
    board = [{"id": f"c{n}", "body": "Work.", "owns": [trees.source(n)]} for n in range(cards)]
    box.write({"../cards.json": board})
    box.run("epicgate", "card.import", "../cards.json")
    at_once(lambda n: box.run("epicgate", "card.claim", f"c{n}"), cards // 20)
    return {
        "`narrow --card`": partial(trees.narrow_runs, box, "--card", "c0"),
        **_plain(box, "status", "card.list", "waves"),
    }


def _history(box: Sandbox, rows: int) -> Commands:
    """The records of a real `narrow`, repeated: making each for real would take hours."""
    trees.fill(box, 1_000)
    box.run("epicgate", "start", "long")
    box.run("epicgate", "narrow")
    with closing(sqlite3.connect(box.root / ".git/epicgate/state.db")) as db, db:
        for table, real in (("runs", "true"), ("events", "kind IN ('narrow', 'check.run')")):
            columns = ", ".join(
                each[1] for each in db.execute(f"PRAGMA table_info({table})") if each[1] != "id"
            )
            records = db.execute(f"SELECT {columns} FROM {table} WHERE {real}").fetchall()
            marks = ", ".join("?" * len(records[0]))
            db.executemany(
                f"INSERT INTO {table} ({columns}) VALUES ({marks})", records * (rows // len(records))
            )
    return {
        "`narrow`, when it runs": partial(trees.narrow_runs, box),
        "`narrow`, cached": partial(trees.narrow_cached, box),
        **_plain(box, "status", "log"),
    }


def _reads(box: Sandbox, files: int) -> Commands:
    """The check opens that many ignored files, as one that loads its packages does."""
    trees.fill(box, 1_000)
    box.write({f"vendor/{trees.source(n)}": f"{n}\n" for n in range(files)})
    box.append(".gitignore", "vendor/\n")
    box.write({"epic.toml": trees.CONFIG.replace("true", "find vendor -type f -exec cat {} + >/dev/null")})

    def runs() -> Cost:
        box.append(f"vendor/{trees.source(0)}", "// edited\n")  # only observing can show this edit
        return box.cost("inv", "narrow", "--json", says='"source": "ran"')

    return {
        "`narrow`, when it runs": runs,
        "`narrow`, cached": partial(trees.narrow_cached, box),
        **_plain(box, "boundary", "verify"),
    }


def _plain(box: Sandbox, *commands: str) -> Commands:
    return {f"`{command}`": partial(box.cost, "inv", command) for command in commands}
