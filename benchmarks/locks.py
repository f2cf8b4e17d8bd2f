"""Grants a second for each store of leases

Each client is a process that acquires and releases in a loop. PostgreSQL is a throwaway server on loopback
with fsync on. The stores take turns, round by round, so that the machine's noise falls on all of them.
"""

import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any, NamedTuple
from unittest import mock

from benchmarks.harness import sandbox
from benchmarks.table import Row, Target
from epicgate.locks import stores, tokens
from epicgate.locks.client import Client
from epicgate.locks.requests import Acquire, Release, new_operation
from epicgate.state.workspace import Workspace
from support.lock_servers import Postgres, Server, postgres_folder

# The name, the number of clients, and whether they all want one resource.
LOADS = (("1 client", 1, False), ("8 clients", 8, False), ("8 clients, 1 resource", 8, True))


class Store(NamedTuple):
    name: str
    variables: list[dict[str, str]]  # for each client
    beneath: str | None = None  # the same transactions without the service


def measure(quick: bool) -> list[Row]:
    rounds, seconds = (1, 0.5) if quick else (3, 1.0)
    rows = []
    with sandbox() as box, mock.patch.dict(os.environ, box.env, clear=True), ExitStack() as stack:
        folder = str(box.root)
        everywhere = list(_stores(folder, stack))
        for load, clients, contended in LOADS[1:2] if quick else LOADS:
            runs: dict[str, list[tuple[float, list[float]]]] = {store.name: [] for store in everywhere}
            for _ in range(rounds):
                for store in everywhere:
                    runs[store.name].append(_round(folder, store, clients, contended, seconds))
            rates = {name: statistics.median(rate for rate, _ in each) for name, each in runs.items()}
            for store in everywhere:
                waits = sorted(1000 * wait for _, each in runs[store.name] for wait in each)
                what, rate = f"{store.name}: {load}", rates[store.name]
                detail = f"p50 {statistics.median(waits):.1f} ms, p99 {waits[int(0.99 * len(waits))]:.1f} ms"
                if store.beneath:
                    share, detail = rate / rates[store.beneath], f"{rate:,.0f} a second; {detail}"
                    rows.append(Row(what, share, "of direct", Target("at least", 0.2), detail))
                else:
                    rows.append(Row(what, round(rate), "a second", None, detail))
        freed, slowest = max((_freed_after_kill(folder, store), store.name) for store in everywhere)
    return [*rows, Row("A killed `lock.run` frees its lease", freed, "s", None, f"the slowest: {slowest}")]


def _stores(folder: str, stack: ExitStack) -> Iterator[Store]:
    databases = {"sqlite": {}}
    if postgres_folder():
        url = stack.enter_context(Postgres(fsync=True)).url
        databases["postgres"] = {stores.URL: url, stores.PROJECT: "plain"}
        encrypted = {stores.URL: url, stores.PROJECT: "encrypted", "EPICGATE_LOCKS_KEY": os.urandom(32).hex()}
        yield Store("postgres, encrypted", [encrypted] * 8)
    for name, variables in databases.items():
        yield Store(name, [variables] * 8)
        with mock.patch.dict(os.environ, variables), closing(stores.open_direct(Workspace(folder))) as locks:
            secrets = [tokens.issue(locks, f"client-{n}", tokens.Role.WORKER, 3600, "")[0] for n in range(8)]
            server = stack.enter_context(Server(folder, {}))
        yield Store(
            f"http on {name}", [{stores.URL: server.url, stores.TOKEN: each} for each in secrets], name
        )


def _round(
    folder: str, store: Store, clients: int, contended: bool, seconds: float
) -> tuple[float, list[float]]:
    context = multiprocessing.get_context("fork")
    cue, results = context.Barrier(clients), context.Queue()
    processes = [
        context.Process(target=_client, args=(folder, store, number, contended, seconds, cue, results))
        for number in range(clients)
    ]
    for process in processes:
        process.start()
    answers = [results.get(timeout=120) for _ in processes]
    for process in processes:
        process.join()
    waits = [wait for _, each in answers for wait in each]
    return len(waits) / max(elapsed for elapsed, _ in answers), waits


def _client(
    folder: str, store: Store, number: int, contended: bool, seconds: float, cue: Any, results: Any
) -> None:
    owner, resources, waits = f"client-{number}", ["one" if contended else f"own-{number}"], []
    with mock.patch.dict(os.environ, store.variables[number]), Client(Workspace(folder)) as client:
        client.overview()  # connects
        cue.wait()
        began = time.perf_counter()
        while (asked := time.perf_counter()) - began < seconds:
            client.acquire(Acquire(resources, owner, new_operation(), wait=60))
            waits.append(time.perf_counter() - asked)
            client.ask(Release(resources, owner, new_operation()))
        results.put((time.perf_counter() - began, waits))


def _freed_after_kill(folder: str, store: Store) -> float:
    """The worst case: the command ignores TERM, so it lasts until the KILL a second later."""
    command = ["lock.run", "--resource", "killed", "--", "sh", "-c", "trap '' TERM; echo; exec sleep 60"]
    with (
        mock.patch.dict(os.environ, store.variables[0]),
        subprocess.Popen(
            [sys.executable, "-m", "epicgate", *command], cwd=folder, stdout=subprocess.PIPE
        ) as run,
        closing(stores.open_locks(Workspace(folder))) as locks,
    ):
        assert run.stdout and run.stdout.readline()
        run.kill()
        began = time.perf_counter()
        while locks.overview().locks:
            time.sleep(0.02)
        return time.perf_counter() - began
