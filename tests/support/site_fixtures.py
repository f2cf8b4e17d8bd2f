"""Real Node toolchains, and a private installed copy of examples/site for each test."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SITE = ROOT / "examples" / "site"
TOOLS = ROOT / ".tools"
CACHE = TOOLS / "site"

PACKAGES = (".", "Maintain/Spacetime/spacetimedb")
PACKAGE_FILES = ("pnpm-lock.yaml", "pnpm-workspace.yaml", *(f"{p}/package.json" for p in PACKAGES))
PNPM_STATE = "node_modules/.pnpm-workspace-state-v1.json"

# Taken at import: tests get their own HOME, which has no registry or proxy settings.
REAL_ENVIRONMENT = dict(os.environ)

SITE_ENVIRONMENT = {
    "ASTRO_TELEMETRY_DISABLED": "1",
    "DO_NOT_TRACK": "1",
    # The default store is under HOME, and pnpm downloads everything again when it moves.
    "pnpm_config_store_dir": str(CACHE / "store"),
}


@pytest.fixture(scope="session")
def node_bin() -> Path:
    """The folder holding a good `node` and `pnpm`."""
    return _tool_folder("node")


@pytest.fixture(scope="session")
def old_node_bin() -> Path:
    """The folder holding a `node` just too old for Astro, and no `pnpm`."""
    return _tool_folder("old-node")


@pytest.fixture
def site_folder(
    node_bin: Path,
    tmp_path_factory: pytest.TempPathFactory,
    monkeypatch: pytest.MonkeyPatch,
) -> Iterator[Path]:
    """An installed copy of examples/site, not yet a git repository. PATH is left alone.

    Installed code is hard-linked: unlink such a file before writing to it. Each
    package.json, .bin script and pnpm record is a true copy, and safe to edit.
    """
    for name, value in SITE_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)

    site = tmp_path_factory.mktemp("site").resolve()
    copy_site(site, node_bin)
    yield site
    # pytest keeps old temporary folders, and this is 14,000 files.
    shutil.rmtree(site / "node_modules", ignore_errors=True)


def copy_site(site: Path, node_bin: Path) -> None:
    """Fills a folder with the installed example. The benchmarks use it too."""
    installed = _shared_install(node_bin)
    shutil.copytree(SITE, site, ignore=_leftovers, dirs_exist_ok=True)
    for package in PACKAGES:
        modules = Path(package, "node_modules")
        _link_tree(str(installed / modules), str(site / modules))

    # pnpm records where it installed, and anywhere else `pnpm exec` would install again.
    old, new = (json.dumps(str(p), ensure_ascii=False)[1:-1] for p in (installed, site))
    state = site / PNPM_STATE
    state.write_text(state.read_text("utf-8").replace(old, new), "utf-8")


def _tool_folder(name: str) -> Path:
    folder = TOOLS / name / "node_modules" / ".bin"
    if not (folder / "node").exists():
        pytest.fail(f"{folder} has no node: run scripts/setup", pytrace=False)
    return folder


def _shared_install(node_bin: Path) -> Path:
    """Installs the packages once, however many processes ask at the same time."""
    digest = hashlib.sha256(str(CACHE).encode())
    for file in (*(SITE / name for name in PACKAGE_FILES), TOOLS / "node" / "package.json"):
        digest.update(file.read_bytes())
    folder = CACHE / digest.hexdigest()[:16]

    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            _install(folder, node_bin, lock.fileno())
            (folder / "ready").touch()
    return folder


def _install(folder: Path, node_bin: Path, lock: int) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for name in PACKAGE_FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SITE / name, folder / name)
    path = f"{node_bin}{os.pathsep}{REAL_ENVIRONMENT.get('PATH', os.defpath)}"
    result = subprocess.run(
        [node_bin / "pnpm", "install", "--frozen-lockfile"],
        cwd=folder,
        env={**REAL_ENVIRONMENT, **SITE_ENVIRONMENT, "PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
        pass_fds=[lock],  # If pytest is killed, the lock lasts as long as the install.
    )
    if result.returncode != 0:
        pytest.fail(f"pnpm install failed:\n{result.stdout}{result.stderr}", pytrace=False)


def _leftovers(folder: str, names: list[str]) -> set[str]:
    """What trying the example in place leaves behind. Only the top Target is output."""
    unwanted = {"node_modules", "__pycache__", ".astro", "dist"}
    if Path(folder) == SITE:
        unwanted.add("Target")
    return unwanted.intersection(names)


def _link_tree(source: str, target: str) -> None:
    """`cp -al`, on any system, except that files likely to be edited are copied."""
    os.mkdir(target)
    editable = source.endswith(("/node_modules", "/.bin", "/.pnpm"))
    with os.scandir(source) as entries:
        for entry in entries:
            destination = f"{target}/{entry.name}"
            if entry.is_symlink():
                os.symlink(os.readlink(entry.path), destination)
            elif entry.is_dir():
                _link_tree(entry.path, destination)
            elif editable or entry.name == "package.json":
                shutil.copy2(entry.path, destination)
            else:
                try:
                    os.link(entry.path, destination)
                except OSError:  # The temporary folder is on another file system.
                    shutil.copy2(entry.path, destination)
