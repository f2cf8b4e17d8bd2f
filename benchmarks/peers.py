"""The other tools, as scripts/bench installs them. Each is started in the cheapest way that it allows."""

import json
import os
from collections.abc import Mapping
from typing import NamedTuple

from benchmarks.harness import ROOT, Sandbox

FOLDER = ROOT / ".tools/peers"
MODULES = FOLDER / "node_modules"
CACHES = ".turbo/\n.nx/\n.wireit/\n"  # for .gitignore


class Task(NamedTuple):
    command: str
    inputs: tuple[str, ...] = ()  # none: every file
    outputs: tuple[str, ...] = ()


def versions() -> str:
    found = json.loads((FOLDER / "package.json").read_text())["dependencies"]
    found["prek"] = next(FOLDER.glob("python/prek-*.dist-info")).stem.partition("-")[2]
    return ", ".join(f"{name} {version}" for name, version in found.items())


def turbo(box: Sandbox, tasks: Mapping[str, Task]) -> tuple[str, ...]:
    """Each of these functions configures the repository, and returns the words before a task's name."""
    _add_to_package(box, scripts={name: task.command for name, task in tasks.items()})
    settings = {
        name: {"outputs": task.outputs, **({"inputs": task.inputs} if task.inputs else {})}
        for name, task in tasks.items()
    }
    box.write(
        {
            "turbo.json": {
                # The lockfile names pnpm. A packageManager field would make pnpm ask its registry.
                "dangerouslyDisablePackageManagerCheck": True,
                "noUpdateNotifier": True,
                "remoteCache": {"enabled": False},
                "globalPassThroughEnv": ["DO_NOT_TRACK", "ASTRO_TELEMETRY_DISABLED", "pnpm_config_*"],
                "tasks": settings,
            }
        }
    )
    if not (box.root / "pnpm-lock.yaml").exists():
        box.write({"pnpm-lock.yaml": "lockfileVersion: '9.0'\n\nimporters:\n  .: {}\n"})
    box.env["TURBO_TELEMETRY_DISABLED"] = "1"
    # The binary itself, without npm's wrapper in Node. `turbo run` has no daemon.
    return str(next(MODULES.glob("@turbo/*/bin/turbo"))), "run"


def vite_task(box: Sandbox, tasks: Mapping[str, Task]) -> tuple[str, ...]:
    """It traces what a task reads, so it takes no inputs."""
    _add_to_package(box, scripts={name: task.command for name, task in tasks.items()})
    return str(MODULES / ".bin/vp"), "run", "--cache"


def nx(box: Sandbox, tasks: Mapping[str, Task]) -> tuple[str, ...]:
    targets = {
        name: {
            "command": task.command,
            "cache": True,
            "inputs": [f"{{projectRoot}}/{glob}" for glob in task.inputs or ["**/*"]],
            "outputs": [f"{{projectRoot}}/{glob}" for glob in task.outputs],
        }
        for name, task in tasks.items()
    }
    _add_to_package(box, nx={"targets": targets})
    box.write({"nx.json": {"analytics": False, "neverConnectToCloud": True}})
    (box.root / "node_modules").mkdir(exist_ok=True)
    (box.root / "node_modules/nx").symlink_to(MODULES / "nx")
    box.env |= {"NX_DAEMON": "false", "NX_NO_CLOUD": "true", "NX_ISOLATE_PLUGINS": "false"}
    return str(MODULES / ".bin/nx"), "run"


def wireit(box: Sandbox, tasks: Mapping[str, Task]) -> tuple[str, ...]:
    settings = {
        name: {"command": task.command, "files": task.inputs or ["**"], "output": task.outputs}
        for name, task in tasks.items()
    }
    _add_to_package(box, scripts=dict.fromkeys(tasks, "wireit"), wireit=settings)
    box.env["PATH"] += f"{os.pathsep}{MODULES / '.bin'}"
    box.env["WIREIT_CACHE"] = "local"
    return "node", "--run"


def prek(box: Sandbox, tasks: Mapping[str, Task]) -> tuple[str, ...]:
    hooks = [
        {"id": name, "name": name, "entry": task.command, "language": "system"}
        for name, task in tasks.items()
    ]
    box.write({".pre-commit-config.yaml": {"repos": [{"repo": "local", "hooks": hooks}]}})
    return str(FOLDER / "python/bin/prek"), "run"


def _add_to_package(box: Sandbox, **sections: Mapping[str, object]) -> None:
    file = box.root / "package.json"
    package = json.loads(file.read_text()) if file.exists() else {"name": "bench", "private": True}
    box.write({file.name: package | {key: {**package.get(key, {}), **new} for key, new in sections.items()}})
