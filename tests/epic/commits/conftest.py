import os

import pytest

from support.project import wait_for


@pytest.fixture
def hook(project):
    def install(script, name="pre-commit", folder=".git/hooks"):
        project.write(f"{folder}/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    return install


class Cue:
    """`script` stops a hook until the test lets it go on."""

    def __init__(self, folder):
        self._entered, self._go = folder / "entered", folder / "go"
        self.script = f"touch {self._entered}; while [ ! -e {self._go} ]; do sleep 0.02; done"

    def reached(self):
        wait_for(self._entered.exists)

    def release(self):
        self._go.touch()


@pytest.fixture
def cue(project):
    made = Cue(project.outside)
    yield made
    made.release()


@pytest.fixture
def committed(project):
    """The paths that a commit changed."""

    def paths(commit="HEAD"):
        listed = project.git("diff-tree", "-r", "--root", "--no-commit-id", "--name-only", "-z", commit)
        return sorted(filter(None, listed.split("\0")))

    return paths


@pytest.fixture
def events(project):
    from epicgate.state.workspace import Workspace

    return lambda **filters: Workspace(os.fspath(project.root)).events.read(**filters)
