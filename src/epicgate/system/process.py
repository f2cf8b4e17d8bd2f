"""Runs one command under a supervisor, and arranges for clean-up if epicgate itself is killed."""

import contextlib
import marshal
import os
import select
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from epicgate.errors import Unavailable
from epicgate.system.secrets import remembered, secrets_in_line

if TYPE_CHECKING:
    from epicgate.system.reads.trace import Trace

MARKER = "EPICGATE_RUN"  # holds one random id for each run that a process descends from
_START = "import sys; sys.path += sys.argv[2:]; from epicgate.system.supervisor import main; main()"


class ProcessResult(NamedTuple):
    exit_code: int  # 128 + N for signal N; 127 if the program was not found
    seconds: float
    timed_out: bool = False
    matched: str | None = None  # the first of `fail_on` that the output held

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.timed_out and self.matched is None


def supervise(
    argv: Sequence[str],
    *,
    cwd: str,
    env: Mapping[str, str],
    log: str | None,
    timeout: float | None = None,
    fail_on: Sequence[str] = (),
    keep: Sequence[int] = (),
    cancelled: Callable[[], bool] = lambda: False,
    stdout: int | None = None,
    stdin: int | None = None,
    trace: "Trace | None" = None,
) -> ProcessResult:
    """Returns, or raises, only once the command and all of its descendants are gone.

    log: the file that output is added to, with standard input closed; None shares our own streams.
    keep: locks' descriptors, held until the descendants are gone even if we are killed first.
    cancelled: asked ten times a second; true stops the command, which then has not passed.
    stdout: with no log, another descriptor for the command's standard output.
    stdin: a descriptor for the command to read, even with a log.
    trace: with a log, this is filled with what the command touched.
    """
    marker, env = marked(env)
    lifeline_end, lifeline = os.pipe()
    answer, answer_end = os.pipe()
    order = {
        "argv": list(argv),
        "cwd": cwd,
        "env": env,
        "marker": marker,
        "secrets": remembered() | secrets_in_line(" ".join(argv)),
        "log": log,
        "timeout": timeout,
        "fail_on": list(fail_on),
        "keep": list(keep),
        "answer": answer_end,
        "observe": trace and trace.root,
    }
    said = b""  # the id of the command's process group in 8 bytes, then the result
    with open(answer, "rb", buffering=0) as answers, open(lifeline, "wb") as orders:
        try:
            supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _START, str(lifeline_end), *filter(None, sys.path)],
                pass_fds=(lifeline_end, answer_end, *keep),
                start_new_session=True,
                stdin=subprocess.DEVNULL if log and stdin is None else stdin,
                stdout=subprocess.DEVNULL if log else stdout,
                stderr=subprocess.DEVNULL if log else None,
            )
        finally:
            os.close(lifeline_end)
            os.close(answer_end)
        try:
            message = marshal.dumps(order)
            orders.write(len(message).to_bytes(8) + message)
            orders.flush()
            said = answers.read(8)
            while not select.select([answers], [], [], 0.1)[0] and not cancelled():
                pass
        finally:
            with contextlib.suppress(BrokenPipeError):
                orders.close()
            said += answers.read()
            supervisor.wait()
            if not said[8:]:
                from epicgate.system.family import Family

                Family(group=int.from_bytes(said), session=supervisor.pid, marker=marker).end()
    if not said[8:]:
        raise Unavailable(
            f"The process that supervised {argv[0]} died, so its result is unknown.", "Run it again."
        )
    result = marshal.loads(said[8:])
    if trace:
        trace.add(result.pop("trace", {"gap": "seccomp gave no listener, as under another tracer"}))
    return ProcessResult(**result)


def marked(env: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Returns a new marker, and the environment with it. Every process of the run inherits that."""
    marker = os.urandom(8).hex()
    return marker, {**env, MARKER: f"{env.get(MARKER, '')}/{marker}"}


class DeathWatcher:
    """Runs epicgate with these arguments if this process dies, even by `kill -9`, before `cancel`.

    A shell waits for a pipe to close. Whoever inherits `fd`, the pipe's writing end, keeps it waiting.
    """

    def __init__(self, arguments: Sequence[str], cwd: str, module: str = "epicgate") -> None:
        command = [sys.executable, "-P", "-m", module, *arguments]
        read_end, self.fd = os.pipe()
        with open(read_end, "rb") as pipe:
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", 'read -r _ || exec "$@"', "epicgate", *command],
                cwd=cwd,
                stdin=pipe,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def cancel(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(self.fd, b"\n")
        os.close(self.fd)
        self._shell.wait()
