"""What the history costs: beside one huge file, to save and recover it, and after many saves"""

import os
from unittest import mock

import epicgate
from benchmarks.harness import Cost, Rounds, sandbox
from benchmarks.table import Row, Target

CONFIG = '[checks.trivial]\nrun = "true"\n[changes.all]\npaths = ["data/"]\nrun = ["trivial"]\n'
MEMORY = Target("under", 150)
ROUNDS = 5  # of one more save, and the `status` after it


def measure(quick: bool) -> list[Row]:
    return [*huge_file(256 if quick else 2048), *many_saves(30 if quick else 300)]


def huge_file(megabytes: int) -> list[Row]:
    with sandbox() as box:
        box.write({"epic.toml": CONFIG, "data/README": "Dumps\n"})
        box.commit()
        dump = box.root / "data/dump.sql"
        block = os.urandom(1 << 20)  # far larger than zlib's window, so the file does not compress
        with open(dump, "wb") as file:
            file.writelines(block for _ in range(megabytes))
        costs = {"start": box.cost("epicgate", "start", "huge")}
        box.run("epicgate", "card.add", "dump", "--owns", "data/")
        costs["card.claim"] = box.cost("epicgate", "card.claim", "dump")
        box.append("data/dump.sql", "changed")
        checksum = box.run("cksum", str(dump))
        costs["card.done"] = box.cost("epicgate", "card.done", "dump")
        dump.unlink()
        costs["card.recover"] = box.cost("epicgate", "card.recover", "dump")
        if box.run("cksum", str(dump)) != checksum:
            raise RuntimeError("The recovered file differs.")
    return [
        Row(f"Peak memory of `{name}`, with {megabytes:,} MB", cost.memory, "MB", MEMORY, _cpu(cost))
        for name, cost in costs.items()
    ] + [Row("CPU of `start`, for each GB", costs["start"].cpu * 1024 / megabytes, "s", Target("under", 10))]


def many_saves(saves: int) -> list[Row]:
    """Each `status` is the first after a save, so no cache of an earlier one answers for it."""
    with sandbox() as box, mock.patch.dict(os.environ, box.env, clear=True):
        table = "".join(f'entry_{number} = "some generated text"\n' for number in range(60_000))
        box.write({"epic.toml": CONFIG, "data/table.txt": table})
        box.commit()
        gate, costs = epicgate.open(box.root), []
        gate.card_add("table", owns=["data/"])
        gate.card_claim("table")
        for number in range(saves + ROUNDS):
            box.append("data/table.txt", f"more_{number} = 1\n")
            gate.narrow(card="table")
            if not ROUNDS <= number < saves:
                costs.append(box.cost("epicgate", "status"))
    early, late = Rounds(costs[:ROUNDS]).median, Rounds(costs[ROUNDS:]).median
    what = f"`status` after {saves} saves of a 2 MB file"
    return [
        Row(f"Peak memory of {what}", late.memory, "MB", Target("under", 60)),
        Row(
            f"CPU of {what}, over the first", late.cpu / early.cpu, "times", Target("at most", 2), _cpu(late)
        ),
    ]


def _cpu(cost: Cost) -> str:
    return f"{cost.cpu:.2f} s of CPU"
