"""Keeps a checker running between narrows, and asks it in place of the cold command.

To start one, the check's own command runs with a hook, so that it works behind any launcher. The hook stops
the tool and prints `SERVE` and {"argv", "cwd", "env"}: how to start the server. That gets a listening socket
as descriptor 3, and the socket's path as EPICGATE_SOCKET. For each connection it reads the job's
arguments, writes its process id, checks, and writes {"passed", "megabytes"}, each as one line of JSON. It
ends when it has been idle for EPICGATE_IDLE seconds, or when its socket is removed.
"""

import json
import math
import os
import select
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from hashlib import sha256
from typing import Any

from epicgate.checks.jobs import PreparedJob
from epicgate.checks.outcomes import Outcome, Source, Status
from epicgate.checks.slots import permit_for
from epicgate.ecosystems.protocol import Ecosystem
from epicgate.state.workspace import Workspace
from epicgate.system.asking import NoAnswer, ask
from epicgate.system.filelock import FileLock
from epicgate.tree.content import FILE, Content, digest, only
from epicgate.tree.files import remove_tree, replace_file

_IDLE_SECONDS = 600  # also how long a server that failed is not tried again
_MOST_MEGABYTES = 2048  # for all of one user's servers together
_PROSE = (".md", ".mdx", ".rst", ".adoc")
_SERVE = b"epicgate-serve "
_FILES = "epicgate-files"  # in the command that starts a server, it stands for each job's arguments


class WarmChecker:
    """The server of one check in one working tree. All workers share it."""

    def __init__(self, workspace: Workspace, prepared: PreparedJob, keeper: Ecosystem) -> None:
        self._workspace = workspace
        self._prepared = prepared
        self._keeper = keeper
        name = _short(workspace.repo.root) + _short(prepared.job.name)
        self._path = os.path.join(workspace.scratch("warm"), name)  # of its socket; removing that ends it

    def passes(self, content: Content) -> Outcome | None:
        """Returns a pass on the tree with this content, or None: then the cold command has to run.

        Only the server knows which files it depends on, so it is asked even about a tree that has passed.
        """
        workspace, job, call = self._workspace, self._prepared.job, self._prepared.call
        version, served_before = self._version(content), _notes(self._path).get("served", 0)
        files = digest(only(content, workspace.config.selecting([job.name]).select(content)))
        outcome = self._prepared.unrun(Status.PASSED, "by a warm checker")._replace(exit_code=0)
        with FileLock(f"{self._path}.lock") as turn:
            workspace.wait_until(turn.take, f"Waiting for a sibling's run of {job.label}.")
            notes = _notes(self._path)
            if notes.get("version", version) != version:
                # A start costs more than a cold run, and settings that have just changed often change again.
                remove_tree(self._path)
                self._keep({"version": version})
                return None
            # One answer may have been under way when we came. Any later one has seen our files.
            if notes.get("passed") == call and notes["served"] > served_before + 1:
                return outcome._replace(source=Source.SHARED)
            if time.time() - notes.get("failed_at", 0) < _IDLE_SECONDS:
                return None
            served = notes.get("served", 0) if os.path.exists(self._path) else 0
            repeated = served and (notes.get("passed"), notes.get("files")) == (call, files)
            slot = nullcontext() if repeated else permit_for(workspace, job)  # it answers that from memory
            with slot, workspace.progress.running(job.label):
                began = time.monotonic()
                passed, megabytes = self._check(is_running=served > 0)
            notes = {"version": version, "megabytes": megabytes, "served": served + 1}
            if megabytes > _MOST_MEGABYTES:
                remove_tree(self._path)
                if served < 2:  # as in a sandbox that ends it with each command: starting it only costs time
                    notes["failed_at"] = time.time()
            self._keep(notes | {"passed": passed and call, "files": files})
        _keep_to_cap(workspace)
        source, seconds = Source.CACHED if repeated else Source.RAN, round(time.monotonic() - began, 2)
        return outcome._replace(source=source, seconds=seconds) if passed else None

    def _version(self, content: Content) -> str:
        """Returns a text that changes whenever the server has to start afresh."""
        job, settings = self._prepared.job, {}
        if job.files:  # a linter's plugins may remember which files exist, and take any other for settings
            sources = self._workspace.config.selecting([job.name])
            settings = {
                path: "" if sources.matches(path) or path.endswith(_PROSE) else entry
                for path, entry in content.items()
            }
        settings |= only(content, job.check.config.select(content))
        # The context covers the check's definition and the installed packages.
        return digest({**settings, "": digest(self._prepared.context)})

    def _keep(self, notes: dict[str, Any]) -> None:
        replace_file(f"{self._path}.json", FILE, json.dumps(notes).encode())

    def _check(self, *, is_running: bool) -> tuple[bool, float]:
        """Returns whether the tree passes, and the server's memory: infinite if it gave no answer."""
        try:
            if not is_running:
                self._start()
            answer = self._ask(time.monotonic() + self._prepared.job.check.timeout)
            return answer["passed"] is True, float(answer["megabytes"])
        except (OSError, ValueError, LookupError, NoAnswer, subprocess.SubprocessError):
            return False, math.inf

    def _start(self) -> None:
        job, check, command = self._prepared.job, self._prepared.job.check, self._prepared.command
        cwd, env = self._workspace.repo.absolute(check.cwd), command.environment()
        hooked = env | self._keeper.warm_hook(env)
        said = ask(command.argv([_FILES] if job.files else []), cwd, hooked, seconds=check.timeout).stdout
        order = json.loads(said.rpartition(_SERVE)[2].partition(b"\n")[0])
        remove_tree(self._path)
        with socket.socket(socket.AF_UNIX) as listener:
            self._at_socket(listener.bind)
            os.chmod(self._path, 0o600)
            listener.listen()
            env = order["env"] | {"EPICGATE_SOCKET": self._path, "EPICGATE_IDLE": str(_IDLE_SECONDS)}
            # The shell ends at once, so that the server is no child of a program that uses our API.
            detached = 'exec 3<&0; "$@" </dev/null >/dev/null 2>&1 &'
            argv = ["/bin/sh", "-c", detached, "epicgate", *order["argv"]]
            subprocess.run(
                argv, cwd=order["cwd"], env=env, stdin=listener.fileno(), start_new_session=True, check=True
            )

    def _ask(self, deadline: float) -> Any:
        said = b""
        with socket.socket(socket.AF_UNIX) as server:
            self._at_socket(server.connect)
            server.settimeout(self._prepared.job.check.timeout)
            server.sendall(json.dumps(self._prepared.job.arguments()).encode() + b"\n")
            while said.count(b"\n") < 2:
                self._workspace.pause(0)  # raises if we were interrupted
                if time.monotonic() > deadline:
                    os.kill(int(said), signal.SIGKILL)
                    raise TimeoutError
                if select.select([server], [], [], 0.1)[0]:
                    if not (more := server.recv(4096)):
                        raise ConnectionResetError
                    said += more
        return json.loads(said.split(b"\n")[1])

    def _at_socket(self, action: Callable[[str], None]) -> None:
        """Binds or connects. A socket's address is short, and only Linux has a way around that."""
        if len(os.fsencode(self._path)) < 100 or os.environ.get("EPICGATE_PORTABLE"):
            return action(self._path)
        folder, name = os.path.split(self._path)
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            return action(f"/proc/self/fd/{descriptor}/{name}")
        finally:
            os.close(descriptor)


def end_warm_checkers(workspace: Workspace) -> None:
    """Ends the servers of this working tree."""
    folder = workspace.scratch("warm")
    for name in os.listdir(folder):
        if name.startswith(_short(workspace.repo.root)) and not name.endswith(".lock"):
            remove_tree(os.path.join(folder, name))


def _keep_to_cap(workspace: Workspace) -> None:
    """Ends the servers that were used longest ago, until the rest fit."""
    folder, used = workspace.scratch("warm"), []
    for path in (os.path.join(folder, name) for name in os.listdir(folder) if "." not in name):
        with suppress(OSError):
            used.append((os.path.getmtime(f"{path}.json"), path))
    total = 0
    for _, path in sorted(used, reverse=True):
        total += _notes(path).get("megabytes", 0)
        if total > _MOST_MEGABYTES:
            remove_tree(path)


def _notes(path: str) -> dict[str, Any]:
    try:
        with open(f"{path}.json") as file:
            return dict(json.load(file))
    except (OSError, ValueError):
        return {}


def _short(text: str) -> str:
    return sha256(os.fsencode(text)).hexdigest()[:8]
