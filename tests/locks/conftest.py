import contextlib
import http.client
import json
import os
import shutil
import socket
import threading

import pytest

from epicgate.locks import stores, tokens
from epicgate.locks.remote import RemoteLocks
from epicgate.locks.requests import Acquire, Release, new_operation
from epicgate.state.events import Event
from epicgate.state.workspace import Workspace
from support.lock_servers import Postgres, postgres_folder


def require(found, name):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


@pytest.fixture
def taskwarrior():
    require(shutil.which("task"), "Taskwarrior")


@pytest.fixture(scope="session")
def postgres():
    require(postgres_folder(), "PostgreSQL")
    with Postgres(fsync=False) as server:
        yield server


@pytest.fixture
def on_postgres(postgres, monkeypatch):
    """Points this process and its children at a project of their own in the database."""
    monkeypatch.setenv("EPICGATE_LOCKS_URL", postgres.url)
    monkeypatch.setenv("EPICGATE_LOCKS_PROJECT", new_operation())
    return postgres


@pytest.fixture
def key(monkeypatch):
    monkeypatch.setenv("EPICGATE_LOCKS_KEY", os.urandom(32).hex())
    return os.environ["EPICGATE_LOCKS_KEY"]


@pytest.fixture
def workspace(project):
    return Workspace(str(project.root))


class Direct:
    """Sends requests straight to a store, as any owner."""

    def __init__(self, direct_locks):
        self.direct_locks = direct_locks

    def locks(self, owner):
        return self.direct_locks

    def send(self, request):
        return self.locks(request.owner).send(request)

    def acquire(self, owner, *resources, operation=None, **terms):
        return self.send(Acquire(resources, owner, operation or new_operation(), **terms))

    def release(self, owner, *resources, **terms):
        return self.send(Release(resources, owner, new_operation(), **terms))

    def overview(self):
        return self.locks("reader").overview()

    def holders(self):
        return {lease.resource: lease.owner for lease in self.overview().locks}

    def events(self):
        events = []
        while page := self.locks("reader").history(events[-1].id if events else 0):
            events += [Event(n, e.at, "", None, e.kind, None, None, e.message, e.data) for n, e in page]
        return [event for event in events if event.kind.startswith("lock.")]


class Served(Direct):
    """Sends requests through HTTP. Owners named `boss` and `reader` get those roles."""

    def __init__(self, direct_locks, port):
        super().__init__(direct_locks)
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.clients, self._tokens = {}, {}

    def token(self, owner):
        if owner not in self._tokens:
            role = {"boss": "coordinator", "reader": "auditor"}.get(owner, "worker")
            self._tokens[owner] = tokens.issue(self.direct_locks, owner, role, 3600, "")[0]
        return self._tokens[owner]

    def locks(self, owner):
        if owner not in self.clients:
            self.clients[owner] = RemoteLocks(self.url, self.token(owner))
        return self.clients[owner]

    def http(self, path, body=None, token=None):
        """Returns the status and the JSON of one plain request."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=180)) as link:
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            data = json.dumps(body) if isinstance(body, dict) else body
            link.request("GET" if body is None else "POST", path, data, headers)
            response = link.getresponse()
            return response.status, json.loads(response.read())


@pytest.fixture
def direct(workspace):
    """Opens whichever store the environment names by now."""
    with contextlib.closing(stores.open_direct(workspace)) as direct_locks:
        yield Direct(direct_locks)


@pytest.fixture
def served(direct):
    """Runs the real app and uvicorn in a thread, which starts far quicker than a process."""
    import uvicorn

    from epicgate.locks.service.app import create_app
    from epicgate.locks.service.middleware import ImpatientProtocol

    config = uvicorn.Config(
        create_app(direct.direct_locks), http=ImpatientProtocol, lifespan="off", ws="none", log_config=None
    )
    server = uvicorn.Server(config)
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen(128)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        world = Served(direct.direct_locks, listener.getsockname()[1])
        yield world
        for client in world.clients.values():
            client.close()
        server.should_exit = server.force_exit = True
        thread.join()


@pytest.fixture(params=["sqlite", "sqlite-encrypted", "postgres", "http-postgres-encrypted"])
def world(request):
    for word, fixture in (("postgres", "on_postgres"), ("encrypted", "key")):
        if word in request.param:
            request.getfixturevalue(fixture)
    return request.getfixturevalue("served" if "http" in request.param else "direct")
