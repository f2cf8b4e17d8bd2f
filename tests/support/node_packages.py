"""Lends real Node packages to a test's project."""

import fcntl
import json
import os
import subprocess

import pytest

from epicgate.state.workspace import Workspace
from support.site_fixtures import REAL_ENVIRONMENT, TOOLS

PACKAGES = {
    "prettier2": "npm:prettier@2.8.8",
    "prettier3": "npm:prettier@3.10.3",
    "typescript": "6.0.3",
}
RUNNERS = {"jest": "30.5.2", "vitest": "5.1.2", "@vitest/coverage-v8": "5.1.2"}


@pytest.fixture(scope="session")
def packages():
    """A node_modules folder with both prettiers and TypeScript: far cheaper to lend than the whole site."""
    return installed("setup-packages", PACKAGES)


def installed(name, wanted):
    """Installs the packages once for all runs, and returns their node_modules folder."""
    folder = TOOLS / name
    folder.mkdir(exist_ok=True)
    manifest, ready = json.dumps({"dependencies": wanted}), folder / "ready"
    with (folder / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ready.exists() or ready.read_text() != manifest:
            (folder / "package.json").write_text(manifest)
            install = ["npm", "install", "--no-audit", "--no-fund", "--no-bin-links"]
            subprocess.run(install, cwd=folder, env=REAL_ENVIRONMENT, check=True, timeout=300)
            ready.write_text(manifest)
    return folder / "node_modules"


@pytest.fixture
def with_node(node_bin, monkeypatch):
    monkeypatch.setenv("PATH", str(node_bin), prepend=os.pathsep)


@pytest.fixture
def lend(project, packages, with_node):
    """Installs one of PACKAGES in the project, by a link."""

    def link(package):
        manifest = json.loads((packages / package / "package.json").read_text())
        name, programs = manifest["name"], manifest["bin"]
        (project / "node_modules/.bin").mkdir(parents=True, exist_ok=True)
        (project / "node_modules" / name).symlink_to(packages / package)
        for program, path in ({name: programs} if isinstance(programs, str) else programs).items():
            (packages / package / path).chmod(0o755)
            (project / "node_modules/.bin" / program).symlink_to(f"../{name}/{path}")
        project.write(".git/info/exclude", "node_modules/\n")

    return link


@pytest.fixture
def workspace(project):
    """Makes a fresh view of the project."""
    return lambda: Workspace(str(project.root))
