"""`start` and `card.claim` beside one huge untracked file"""

import os

from benchmarks.harness import sandbox
from benchmarks.table import Row, Target


def measure(quick: bool) -> list[Row]:
    megabytes = 256 if quick else 2048
    with sandbox() as box:
        box.write({"epic.toml": '[checks.trivial]\nrun = "true"\n'})
        box.commit()
        block = os.urandom(1 << 20)  # far larger than zlib's window, so the file does not compress
        with open(box.root / "dump.sql", "wb") as file:
            file.writelines(block for _ in range(megabytes))
        costs = {"start": box.cost("epicgate", "start", "huge")}
        with open(box.root / "dump.sql", "ab") as file:
            file.write(b"changed")
        box.run("epicgate", "card.add", "other", "--owns", "src/")
        costs["card.claim"] = box.cost("epicgate", "card.claim", "other")
    return [
        Row(
            f"Peak memory of `{name}`, with {megabytes:,} MB",
            cost.memory,
            "MB",
            Target("under", 150),
            f"{cost.cpu:.1f} s of CPU",
        )
        for name, cost in costs.items()
    ]
