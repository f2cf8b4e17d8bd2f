"""Runs 32 clients through two servers on one PostgreSQL, while a server dies and the database crashes."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from epicgate.locks import client, tokens
from epicgate.locks.model import Unreachable
from epicgate.locks.overview import overlaps
from epicgate.locks.remote import RemoteLocks
from epicgate.locks.requests import Acquire, Release, Renew, new_operation
from support.lock_servers import PASSWORD, Server
from support.project import PATIENCE, wait_for

RESOURCES = [f"r{number}" for number in range(12)]
GRANTS_BETWEEN_FAULTS = 60

pytestmark = pytest.mark.slow


class Balancer:
    """Sends a retry to the other server, as a load balancer might."""

    def __init__(self, urls, token):
        self.servers = [RemoteLocks(url, token) for url in urls]
        self.failures = 0

    def send(self, request):
        try:
            return self.servers[0].send(request)
        except Unreachable:
            self.failures += 1
            self.servers.reverse()
            raise

    def close(self):
        for server in self.servers:
            server.close()


def test_no_overlap_no_repeated_fence_and_no_lost_grant(on_postgres, key, direct, workspace, monkeypatch):
    monkeypatch.setattr(client, "RETRY_FOR", PATIENCE)
    inside = {name: threading.Lock() for name in RESOURCES}
    acknowledged, stop = [], threading.Event()

    def work(owner, balancer):
        with client.Client(workspace) as asking:
            asking.locks = balancer
            while not stop.is_set():
                names = random.sample(RESOURCES, random.choice([1, 1, 2]))
                leases = asking.acquire(Acquire(names, owner, new_operation(), ttl=3600, wait=PATIENCE))
                assert all(inside[name].acquire(blocking=False) for name in names), "two holders"
                acknowledged.append(leases)
                asking.ask(Renew(names, owner, leases[0].fence))  # refused if the grant was forgotten
                for name in names:
                    inside[name].release()
                asking.ask(Release(names, owner, new_operation(), leases[0].fence))

    def progress():
        goal = len(acknowledged) + GRANTS_BETWEEN_FAULTS
        wait_for(lambda: len(acknowledged) >= goal or [job.result() for job in jobs if job.done()])

    with ExitStack() as stack, ThreadPoolExecutor(32) as pool:
        first, second = (stack.enter_context(Server(workspace.cwd, {})) for _ in range(2))
        balancers = {}
        for number in range(32):
            token, _ = tokens.issue(direct.direct_locks, f"agent-{number}", "worker", 3600, "")
            balancers[f"agent-{number}"] = Balancer(
                [first.url, second.url][:: 1 if number % 2 else -1], token
            )
        [kept] = direct.acquire("bystander", "held throughout", ttl=3600)
        jobs = [pool.submit(work, *each) for each in balancers.items()]
        try:
            progress()
            first.kill()
            progress()
            stack.enter_context(Server(workspace.cwd, {}, port=first.port))
            on_postgres.crash()
            on_postgres.start()
            progress()
        except BaseException:
            workspace.stopping.set()
            raise
        finally:
            stop.set()
        for job in jobs:
            job.result()
        said = second.kill()

    assert "Traceback" not in said and PASSWORD not in said
    assert sum(balancer.failures for balancer in balancers.values()) >= 16, "the faults were not felt"
    assert direct.overview().locks == [kept], "a lease was lost or stranded"
    history = direct.events()
    assert overlaps(history) == []
    recorded = [
        (e.data["resource"], e.data["owner"], e.data["fence"]) for e in history if e.kind == "lock.granted"
    ]
    told = [
        (lease.resource, lease.owner, lease.fence) for leases in [[kept], *acknowledged] for lease in leases
    ]
    assert sorted(recorded) == sorted(told)
    assert len({leases[0].fence for leases in acknowledged}) == len(acknowledged)
