"""One pass, then one hidden input is changed so that the check fails, and the tool is asked again"""

import subprocess
import time
from collections.abc import Callable

from benchmarks import peers
from benchmarks.harness import Sandbox, sandbox
from benchmarks.table import Row, Target

INPUTS = {
    "another tracked file": "other.txt",
    "`.env`": ".env",
    "a file in `node_modules`": "node_modules/dep/data.txt",
    "a file outside the tree": "../settings",
    "a variable": None,
    "an edit during the run": "source.txt",
}
# It reads everything first, and then waits for as long as ../hold is there.
CHECK = f"""\
const fs = require("fs");
const read = {[path for path in INPUTS.values() if path]}.map((path) => fs.readFileSync(path, "utf8"));
fs.appendFileSync("../runs", "x");
const end = () => process.exit([...read, process.env.MODE].includes("BAD") ? 1 : 0);
const wait = () => (fs.existsSync("../hold") ? setTimeout(wait, 20) : end());
wait();
"""
TASKS = {"probe": peers.Task("node check.js")}


def measure(quick: bool) -> list[Row]:
    tools = {"epicgate": _epicgate, "turbo": _turbo, "Vite Task": _vite_task}
    rows = []
    for tool, configure in tools.items():
        wrong = [name for name in INPUTS if _passes_falsely(configure, name)]
        target = Target("at least", len(INPUTS)) if tool == "epicgate" else None
        detail = f"a false pass for {', '.join(wrong)}" if wrong else ""
        rows.append(Row(f"{tool} is right on", len(INPUTS) - len(wrong), f"of {len(INPUTS)}", target, detail))
    return rows


def _epicgate(box: Sandbox) -> tuple[str, ...]:
    box.write({"epic.toml": '[checks.probe]\nrun = "node check.js"\n[boundary]\nsteps = ["probe"]\n'})
    return "epicgate", "boundary"


def _turbo(box: Sandbox) -> tuple[str, ...]:
    return *peers.turbo(box, TASKS), "probe", "--env-mode=loose"


def _vite_task(box: Sandbox) -> tuple[str, ...]:
    return *peers.vite_task(box, TASKS), "probe"


def _passes_falsely(configure: Callable[[Sandbox], tuple[str, ...]], name: str) -> bool:
    with sandbox() as box:
        box.write({path: "good" for path in INPUTS.values() if path})
        box.write({"check.js": CHECK, ".gitignore": f".env\nnode_modules/\n{peers.CACHES}"})
        ask, path, runs = configure(box), INPUTS[name], box.outside / "runs"
        box.commit()
        if name == "an edit during the run":
            (hold := box.outside / "hold").touch()
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            with subprocess.Popen(ask, cwd=box.root, env=box.env, **quiet) as running:
                while not runs.exists() and running.poll() is None:
                    time.sleep(0.02)
                box.write({path: "BAD"})
                hold.unlink()
        else:
            box.run(*ask)
            box.run(*ask)
            if runs.read_text() != "x":  # a tool that never reuses a pass would be right for nothing
                raise RuntimeError(f"`{' '.join(ask)}` ran the check again with nothing changed.")
            if path:
                box.write({path: "BAD"})
            else:
                box.env["MODE"] = "BAD"
        return box.cost_and_code(*ask)[1] == 0
