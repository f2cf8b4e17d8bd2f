"""Runs the engine of mypy's daemon, in the project's own Python, as checks/warm.py describes."""

from __future__ import annotations

import json
import os
import resource
import select
import socket
import sys
import time
from contextlib import suppress
from importlib import import_module
from typing import Any


class Checker:
    def __init__(self, arguments: list[str]) -> None:
        self._arguments = [word for word in arguments if word != "--no-incremental"]
        self._server = self._new_server()
        self._checked_at = 0

    def passes(self) -> bool:
        self._distrust_recent_files()
        self._checked_at = time.time_ns() - 2 * 10**9  # some file systems round their times
        answer = self._run()
        if "restart" in answer:  # its settings have changed
            self._server = self._new_server()
            answer = self._run()
        return bool(answer["status"] == 0)

    def _new_server(self) -> Any:
        daemon = import_module("mypy.dmypy_server")
        options = daemon.process_start_options(self._arguments, True)
        chosen = options.local_partial_types
        server = daemon.Server(options, "")
        # The daemon of mypy 1 turns this on, and would then always fail a project that `mypy` passes.
        server.options.local_partial_types = chosen
        return server

    def _run(self) -> Any:
        request = {"version": import_module("mypy.version").__version__, "args": self._arguments}
        return self._server.run_command(
            "run", dict(request, export_types=False, is_tty=False, terminal_width=80)
        )

    def _distrust_recent_files(self) -> None:
        """The daemon takes a file for unchanged if its size is, and its mtime to the second."""
        watcher: Any = getattr(self._server, "fswatcher", None)
        for path, data in watcher.dump_file_data().items() if watcher else ():
            with suppress(OSError):
                if os.stat(path).st_ctime_ns >= self._checked_at:
                    watcher.set_file_data(path, data._replace(st_mtime=-1.0))


def serve() -> None:
    listener, path = socket.socket(fileno=3), os.environ["EPICGATE_SOCKET"]
    born, used, checker = os.stat(path).st_ctime_ns, time.monotonic(), Checker(sys.argv[1:])
    while os.stat(path).st_ctime_ns == born:
        if select.select([listener], [], [], 1)[0]:
            with listener.accept()[0] as asker, suppress(ConnectionError):
                asker.recv(4096)  # the arguments, of which it has none
                asker.sendall(b"%d\n" % os.getpid())
                passed = checker.passes()
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
                megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
                asker.sendall(json.dumps({"passed": passed, "megabytes": megabytes}).encode() + b"\n")
            used = time.monotonic()
        elif time.monotonic() - used > float(os.environ["EPICGATE_IDLE"]) or not os.path.isdir(os.getcwd()):
            os.unlink(path)


if __name__ == "__main__":
    del sys.path[0]
    try:
        serve()
    finally:
        os._exit(0)  # freeing mypy's objects would take seconds
