"""Tests what only the HTTP service has: tokens, roles, limits, TLS and lost replies."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import pytest

from epicgate.errors import Refused
from epicgate.locks import client, tokens
from epicgate.locks.model import Unreachable
from epicgate.locks.remote import RemoteLocks
from epicgate.locks.requests import Acquire, Release
from support.lock_servers import Server
from support.manual import section
from support.project import wait_for

A = {"resources": ["a"]}


def test_every_lock_route_needs_a_token(served):
    status, document = served.http("/openapi.json")
    assert status == 200 and served.http("/health") == (200, {"status": "ok"})
    routes = {path: methods for path, methods in document["paths"].items() if path != "/health"}
    assert {f"/locks/{verb}" for verb in ("acquire", "renew", "release", "offer", "accept")} < routes.keys()
    for path, methods in routes.items():
        for token in (None, "egt_wrong"):
            assert served.http(path, "{not even JSON" if "post" in methods else None, token)[0] == 401


def test_roles(served):
    ann, bob, reader, boss = map(served.token, ("ann", "bob", "reader", "boss"))
    assert served.http("/locks/acquire", A, ann)[1]["locks"][0]["owner"] == "ann"
    for path, body, token, status in (
        ("/locks", None, reader, 200),
        ("/locks/acquire", {"resources": ["b"]}, reader, 403),
        ("/locks/acquire", A, bob, 409),
        ("/locks/release", A, bob, 409),
        ("/locks/release", A, boss, 409),
        ("/locks/release", {**A, "owner": "ann"}, bob, 403),
        ("/locks/break", {**A, "reason": "mine now"}, bob, 403),
        ("/locks/break", A, boss, 422),
        ("/locks/break", {**A, "reason": "stuck"}, boss, 200),
    ):
        assert served.http(path, body, token)[0] == status, (path, body)
    assert [event.data.get("reason") for event in served.events()].count("forbidden") == 3


def test_the_manuals_examples_beside_the_server_show_each_lease_and_event_once(served, project):
    page = section("locks")
    for first, owners in (("lock.acquire --resource db", "ann ann bob ann bob"), ("curl", "bob")):
        example = re.search(rf"(?ms)^(epicgate )?{first} .*?(?=^```)", page)[0].replace("\\\n", "")
        for line, owner in zip(example.splitlines(), owners.split(), strict=True):
            env = {"EPICGATE_LOCKS_URL": served.url, "EPICGATE_TOKEN": served.token(owner)}
            project.shell(line, env=env)
    assert [lease["owner"] for lease in project.ask("lock.list", env=env)["locks"]] == ["bob"]
    assert [event["kind"] for event in project.ask("log", env=env)["events"]].count("lock.accepted") == 1


def test_bad_bodies_are_refused_and_change_nothing(served):
    token = served.token("ann")
    for body, status in (
        ("{", 422),
        (b"\xff\xfe\xfd", 422),
        ("[" * 20_000, 422),
        ('{"resources": ["\\ud800"]}', 422),
        ('{"resources": ["a"], "\\ud800": 1}', 422),
        ('{"resources": ["a"], "ttl": NaN}', 422),
        ({"resources": "a"}, 422),
        ({**A, "ttl": 1e9}, 422),
        ({**A, "wait": 1e9}, 422),
        ({**A, "witnessed": True}, 422),
        ({**A, "operation": "x" * 140_000}, 413),
    ):
        got, answer = served.http("/locks/acquire", body, token)
        assert got == status and answer["error"]["next"], body
    assert served.holders() == {}


def test_tokens_expire_rotate_and_are_revoked(served, project):
    def works(token):
        return served.http("/locks", None, token)[0] == 200

    first = project.run("token.issue", "ann").out.strip()
    assert "token.rotate ann" in project.run("token.issue", "ann", code=4).err
    second = project.ask("token.rotate", "ann")["token"]
    assert works(first) and works(second)
    third, _ = tokens.rotate(served.direct_locks, "ann", 0, None)
    assert [works(token) for token in (first, second, third)] == [False, False, True]
    assert [each["owner"] for each in project.ask("token.list")["tokens"]] == ["ann"]
    fourth, _ = tokens.rotate(served.direct_locks, "ann", 60, None)
    project.run("token.revoke", "ann")
    assert not works(third) and not works(fourth)
    brief, _ = tokens.issue(served.direct_locks, "ann", "worker", 0.001, "")
    wait_for(lambda: not works(brief))
    stored = (project / ".git/epicgate/state.db").read_bytes()
    assert not any(token[4:].encode() in stored for token in (first, second, third, fourth, brief))


def test_waiting_clients_do_not_starve_the_others(served):
    """There are more waiters than the server has threads. The last is revoked while it waits."""
    served.acquire("ann", "a")
    with ThreadPoolExecutor(50) as pool:
        waits = [
            pool.submit(served.http, "/locks/acquire", {**A, "wait": 600}, served.token(f"w{number % 2}"))
            for number in range(50)
        ]
        wait_for(lambda: len(served.overview().waiting) == 50)
        assert served.acquire("bob", "b") and served.release("bob", "b")
        assert not any(wait.done() for wait in waits)
        for owner in ("w0", "w1"):
            tokens.revoke(served.direct_locks, owner)
        assert {wait.result()[0] for wait in waits} == {401}


def test_a_plain_request_waits_for_its_turn(served):
    served.acquire("ann", "a")
    assert served.http("/locks/acquire", {**A, "wait": 0.05}, served.token("bob"))[0] == 409
    with ThreadPoolExecutor(1) as pool:
        wait = pool.submit(served.http, "/locks/acquire", {**A, "wait": 600}, served.token("bob"))
        wait_for(lambda: served.overview().waiting)
        served.release("ann", "a")
        assert wait.result()[1]["locks"][0]["owner"] == "bob"


@pytest.fixture
def lossy(served, workspace, monkeypatch):
    """Acts as a client whose requests arrive, but whose replies are lost when `lose(path)` says so."""
    monkeypatch.setenv("EPICGATE_LOCKS_URL", served.url)
    monkeypatch.setenv("EPICGATE_TOKEN", served.token("ann"))
    with client.Client(workspace) as asking:

        def exchange(method, path, body):
            reply = RemoteLocks._exchange(asking.locks, method, path, body)
            if asking.lose(path):
                raise Unreachable("The reply was lost.", "")
            return reply

        asking.locks._exchange = exchange
        yield asking


def test_a_lost_reply_never_grants_twice(served, lossy):
    losses = iter([True, True, False, True, False])
    lossy.lose = lambda path: next(losses)
    [lease] = lossy.acquire(Acquire(["a"], "ann", "take"))
    assert lossy.ask(Release(["a"], "ann", "give", lease.fence))
    assert [event.kind for event in served.events()] == ["lock.granted", "lock.released"]


def test_a_client_that_gives_up_strands_nothing(served, lossy, monkeypatch):
    monkeypatch.setattr(client, "RETRY_FOR", 0.05)
    lossy.lose = lambda path: True
    with pytest.raises(Unreachable):
        lossy.acquire(Acquire(["a"], "ann", "take"))
    assert served.holders() == {} and len(served.events()) == 2
    lossy.lose = lambda path: False
    with pytest.raises(Refused, match="belongs to ann"):
        lossy.acquire(Acquire(["a"], "bob", "as another"))


def test_it_listens_beyond_loopback_only_with_tls_or_a_proxy(project):
    assert "--behind-proxy" in project.run("serve", "--host", "0.0.0.0", "--port", 0, code=2).err
    assert "certificate" in project.run("serve", "--tls-cert", "README.md", "--port", 0, code=2).err


def test_tls_from_end_to_end(project):
    cert, key = project.outside / "cert.pem", project.outside / "key.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=locks -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    token = project.run("token.issue", "ann").out.strip()
    with Server(project.root, {}, "--tls-cert", cert, "--tls-key", key) as server:
        env = {"EPICGATE_LOCKS_URL": server.url, "EPICGATE_TOKEN": token}
        run = ("lock.run", "--resource", "a", "--", "sh", "-c", "echo $EPICGATE_LOCK_OWNER")
        assert "not trusted" in project.run(*run, env=env, code=3).err
        env["SSL_CERT_FILE"] = str(cert)
        assert project.run(*run, env=env, cwd="..").out == "ann\n", "a client needs no repository"
        assert "does not accept" in project.run("lock.list", env={**env, "EPICGATE_TOKEN": "x"}, code=3).err
        assert "already in use" in project.run("serve", "--port", server.port, code=3).err
        assert token not in server.kill()


def test_schemathesis_finds_no_server_error(on_postgres, key, served, project):
    if version("schemathesis").startswith("3."):  # what goes with the oldest FastAPI that we allow
        hook_takes = "context, case"
        options = ("--experimental=openapi-3.1", "--hypothesis-max-examples=25", "--request-timeout=120000")
        options += ("--hypothesis-suppress-health-check=all", "--hypothesis-deadline=None")
    else:
        hook_takes = "context, case, kwargs"
        options = ("--phases=examples,coverage,fuzzing", "--max-examples=25", "--request-timeout=120")
        options += ("--suppress-health-check=all",)
    # The limit on a wait is minutes, and the fuzzer's own leases would make it wait.
    (project.outside / "hooks.py").write_text(
        "import schemathesis\n\n"
        "@schemathesis.hook\n"
        f"def before_call({hook_takes}):\n"
        "    if isinstance(case.body, dict) and type(case.body.get('wait')) in (int, float):\n"
        "        case.body['wait'] = 0.01 if 0 < case.body['wait'] <= 600 else case.body['wait']\n"
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    project.run(
        *("run", f"{served.url}/openapi.json", "--checks", checks, *options),
        *("--header", f"Authorization: Bearer {served.token('boss')}"),
        program="schemathesis",
        cwd="..",
        env={"SCHEMATHESIS_HOOKS": "hooks", "PYTHONPATH": os.fspath(project.outside)},
    )
    assert "lock.granted" in {event.kind for event in served.events()}, "it never got past the middleware"
