"""`waves` on 100 and 1,000 cards"""

import json
import random
from collections.abc import Callable

from benchmarks.harness import ms, sandbox, take_turns
from benchmarks.table import Row, Target
from epicgate.epic.waves.overlaps import overlapping
from epicgate.epic.waves.schedule import SchedulingProblem

Card = dict[str, list[str]]


def separate(n: int, size: int, rng: random.Random) -> Card:
    return {"owns": [f"src/module{n}/", f"tests/module{n}/**/*.ts"]}


def tangled(n: int, size: int, rng: random.Random) -> Card:
    """Shared folders, wildcards, an order, and a few tools that allow one user."""
    area = f"src/area{rng.randrange(size // 10)}"
    shared = [f"{area}/", f"{area}/**/*.ts", f"{area}/*.css", f"{area}/lib/part{n}.ts", f"{area}/lib/"]
    return {
        "owns": [rng.choice(shared), f"docs/page{rng.randrange(size // 2)}.md"],
        "after": [f"c{rng.randrange(n)}" for _ in range(rng.randrange(3)) if n],
        "needs": [f"tool{rng.randrange(5)}"] if rng.random() < 0.05 else [],
    }


def wildcards(n: int, size: int, rng: random.Random) -> Card:
    """No folder tells these apart."""
    return {"owns": [f"src/**/feature{n}_*.ts", f"**/page{n}.md"]}


def contended(n: int, size: int, rng: random.Random) -> Card:
    """Every pair overlaps."""
    return {"owns": ["src/**/*.ts", f"src/module{n}/"]}


BOARDS = {
    "Separate folders": separate,
    "Shared folders, an order and five tools": tangled,
    "Wildcards under one root": wildcards,
    "Every pair overlaps": contended,
}


def measure(quick: bool) -> list[Row]:
    rows = []
    for name, shape in BOARDS.items():
        (few, _), (many, plan) = (_plan(shape, size, rounds=1 if quick else 5) for size in (100, 1000))
        rows.append(
            Row(f"{name}, 1,000 cards", many, "s", Target("under", 2), f"{plan}; 100 cards {ms(few)}")
        )
    return rows


def _plan(shape: Callable[[int, int, random.Random], Card], size: int, rounds: int) -> tuple[float, str]:
    """The seconds that the whole command takes, and how short its plan is."""
    rng = random.Random(1)
    cards = [shape(n, size, rng) for n in range(size)]
    with sandbox() as box:
        box.write({"cards.json": [{"id": f"c{n}", **card} for n, card in enumerate(cards)]})
        box.run("epicgate", "card.import", "cards.json")
        cost = take_turns(rounds, {"waves": lambda: box.cost("epicgate", "waves", "--json")})["waves"]
        waves = json.loads(box.run("epicgate", "waves", "--json"))["waves"]
    return cost.median.wall, f"waves: {len(waves):,}, lower bound: {_lower_bound(cards):,}"


def _lower_bound(cards: list[Card]) -> int:
    # A tool clashes exactly as a file of its name would.
    claims = [[*card["owns"], *(f"{tool}.lock" for tool in card.get("needs", []))] for card in cards]
    after = [sum({1 << int(name[1:]) for name in card.get("after", [])}) for card in cards]
    return SchedulingProblem(overlapping(claims, lambda _: False), after).floor(
        (1 << len(cards)) - 1, tries=200
    )
