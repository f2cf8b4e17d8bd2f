"""Tests lock.* through the real binary, on the local state."""

import subprocess
import sys

from support.project import wait_for

A = ("--resource", "a")


def expire(direct, resource="a"):
    direct.acquire("gone", resource, ttl=0.001)
    wait_for(lambda: resource not in direct.holders())


def test_printed_lines_carry_a_lease_from_one_owner_to_the_next(project):
    name = "my db; $(x)"
    held = ("--resource", name)
    [lease] = project.inv("lock.acquire", *held, "--owner", "ann", "--ttl", "600", "--json").json["locks"]
    assert (lease["resource"], lease["owner"], lease["fence"]) == (name, "ann", 1)
    refused = project.run("lock.acquire", *held, "--owner", "bob", "--wait", "0.05", code=4)
    assert "held by ann since" in refused.err and "not free within 0.05 s" in refused.err
    project.run("lock.renew", *held, "--owner", "ann", "--fence", 1)
    offered = project.run("lock.offer", *held, "--owner", "ann", "--to", "bob", "--context", '{"step": 3}')
    assert "offered to bob" in project.run("lock.list").out
    accepted = project.shell(offered.out.partition("with: ")[2])
    assert 'Context: {"step": 3}' in accepted.out
    project.shell(accepted.out.partition("done: ")[2])
    assert "fence 3" in project.shell(refused.err.partition("in line: ")[2]).out


def test_bad_input_is_exit_2_and_changes_nothing(project, direct):
    direct.acquire("ann", "a", operation="op")
    for words in (
        ("lock.acquire", "--resource", "b", "--owner", "ann", "--operation", "op"),
        ("lock.acquire", "--resource", "b", "--owner", "ann", "--ttl", "0"),
        ("lock.offer", *A, "--owner", "ann", "--to", "bob", "--context", "{step"),
        ("lock.run", *A),
    ):
        assert project.ask(*words, code=2)["error"]["next"]
    assert direct.holders() == {"a": "ann"}


def test_a_deadlock_is_printed_and_shown_to_the_coordinator(project, direct, workspace):
    direct.acquire("ann", "a")
    direct.acquire("bob", "b")
    ann = project.start("lock.acquire", "--resource", "b", "--owner", "ann", "--wait", 600)
    wait_for(lambda: direct.overview().waiting)
    refused = project.run("lock.acquire", *A, "--owner", "bob", "--wait", 600, code=4)
    assert "bob waits for a, held by ann; ann waits for b, held by bob" in refused.err
    assert "deadlock" in project.run("status").out
    direct.release("bob", "b")
    ann.finish(0)
    assert len([event for event in workspace.events.read() if "deadlock" in event.message]) == 1


def test_waiting_for_ones_own_lease_offers_to_renew_it(project, direct):
    direct.acquire("ann", "a")
    refused = project.run("lock.acquire", *A, "--owner", "ann", "--wait", 600, code=4)
    assert "Renewed" in project.shell(refused.err.partition("extend it: ")[2]).out


def test_a_fence_rises_even_after_a_damaged_state_is_set_aside(project):
    [before] = project.ask("lock.acquire", *A, "--owner", "ann")["locks"]
    project.write(".git/epicgate/state.db", "not a database")
    project.run("repair", "--state")
    assert project.ask("lock.acquire", *A, "--owner", "bob")["locks"][0]["fence"] > before["fence"]


def test_log_shows_the_local_events_when_the_shared_store_is_unusable(project, direct):
    direct.acquire("ann", "a")
    env = {"EPICGATE_LOCKS_URL": "http://127.0.0.1:1", "EPICGATE_TOKEN": ""}  # fails before it connects
    shown = project.run("log", env=env)
    assert "ann holds a" in shown.out and "shared locks are missing" in shown.text
    assert "Held locally" in project.run("status", env=env).out


def test_an_interrupted_wait_leaves_the_queue(project, direct):
    direct.acquire("ann", "a")
    bob = project.start("lock.acquire", *A, "--owner", "bob", "--wait", 600)
    wait_for(lambda: direct.overview().waiting)
    bob.process.terminate()
    bob.finish(143)
    assert direct.overview().waiting == []


def test_worktrees_share_their_leases(project, direct):
    project.git("worktree", "add", "-q", "../other")
    direct.acquire("ann", "a")
    assert (
        project.ask("lock.acquire", *A, "--owner", "bob", cwd="../other", code=4)["locks"][0]["owner"]
        == "ann"
    )


def test_recovery_runs_once_before_the_next_holder(project, direct):
    project.configure('[resources.a]\nrecover = "test -e ../mended && echo $EPICGATE_RESOURCE >> ../trace"')
    use = ("lock.run", *A, "--", "sh", "-c", "echo used >> ../trace")
    expire(direct)
    assert "still needs recovery" in project.run(*use, code=1).err
    project.run("lock.acquire", *A, "--owner", "ann", code=1)
    assert direct.holders() == {} and not (project.outside / "trace").exists()
    (project.outside / "mended").touch()
    project.run(*use)
    project.run("lock.run", *A, "--", "sh", "-c", "echo failed >> ../trace; exit 9", code=9)
    assert project.ask("lock.acquire", *A, "--owner", "ann")["locks"][0]["recovery"] is None
    assert (project.outside / "trace").read_text().split() == ["a", "used", "failed", "a"]


def test_local_locks_import_no_extra(project):
    script = (
        "import sys; from epicgate.cli.argv import run; run('lock.run --resource a -- true'.split());"
        "print({'psycopg', 'fastapi', 'cryptography', 'pydantic', 'ssl', 'psutil'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=project.root, text=True) == "set()\n"


def test_a_missing_extra_is_named(project):
    for module, extra, command, env in (
        ("psycopg", "postgres", "token.list", {"EPICGATE_LOCKS_URL": "postgresql://127.0.0.1/none"}),
        ("cryptography", "encryption", "token.list", {"EPICGATE_LOCKS_KEY": "k" * 32}),
        ("uvicorn", "serve", "serve", {}),
    ):
        script = f"import sys; sys.modules['{module}'] = None; from epicgate.cli.argv import run; "
        script += f"sys.exit(run(['{command}']))"
        assert f"epicgate[{extra}]" in project.run("-c", script, program=sys.executable, env=env, code=3).err
