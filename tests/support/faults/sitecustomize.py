"""With this folder on PYTHONPATH, a real epicgate process meets the fault that its environment names."""

import os
import signal
import sys
import threading
import time

STEPS = ("subprocess.Popen", "os.rename", "os.link", "os.remove", "sqlite3.connect")


def kill_after(steps, seconds, whom):
    """kill -9, `seconds` after that many steps. By the clock alone, most would die while Python starts."""
    left = int(steps)
    # A group only if it is this process's own, as an agent's command has.
    target = -os.getpid() if whom == "group" else os.getpid()

    def count(event, _):
        nonlocal left
        if event in STEPS and (left := left - 1) == 0:
            timer = threading.Timer(float(seconds), os.kill, (target, signal.SIGKILL))
            timer.daemon = True
            timer.start()

    sys.addaudithook(count)


def shift_clock(file):
    """By the seconds in `file`, which may change while the process runs. Files' times stay true."""
    true_ns = time.time_ns

    def shifted_ns():
        with open(file) as shift:
            return true_ns() + int(shift.read() or 0) * 10**9

    time.time_ns, time.time = shifted_ns, lambda: shifted_ns() / 1e9


if order := os.environ.pop("FAULT_KILL", None):  # not for its children
    kill_after(*order.split())
if file := os.environ.get("FAULT_CLOCK"):
    shift_clock(file)
