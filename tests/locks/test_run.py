"""Tests that lock.run and holding() keep a lease for exactly the life of a command."""

import json
import random
import signal
import subprocess
import threading

import psutil
import pytest

from epicgate.checks.leases import holding
from epicgate.locks.model import LockRefused
from epicgate.locks.overview import overlaps
from epicgate.locks.requests import Break, Offer
from support.project import wait_for

RUN = ("lock.run", "--resource", "a", "--wait", "600")
# Deaf to TERM, so that it outlives a killed lock.run for as long as any command can.
STUBBORN = "trap '' TERM; echo $$ > ../pid.new; mv ../pid.new ../pid; while :; do sleep 0.1; done"


def start_stubborn(project, *flags):
    running = project.start(*RUN, *flags, "--", "sh", "-c", STUBBORN)
    wait_for((project.outside / "pid").exists)
    return running, psutil.Process(int((project.outside / "pid").read_text()))


def is_dead(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(params=["sqlite", "postgres", "http"])
def anywhere(request, monkeypatch):
    """Gives a store that child processes use too."""
    if request.param == "postgres":
        request.getfixturevalue("on_postgres")
    if request.param != "http":
        return request.getfixturevalue("direct")
    served = request.getfixturevalue("served")
    monkeypatch.setenv("EPICGATE_LOCKS_URL", served.url)
    monkeypatch.setenv("EPICGATE_TOKEN", served.token("ann"))
    return served


def test_the_command_gets_its_arguments_streams_folder_and_fence(project):
    project.write("sub/in", "fed\n")
    script = 'cat; echo "$1|$EPICGATE_FENCE|${PWD##*/}"; exit 7'
    with open(project / "sub/in") as fed:
        done = project.inv(*RUN, "--", "sh", "-c", script, "sh", "a  $b --json", cwd="sub", stdin=fed, code=7)
    assert done.out == "fed\na  $b --json|1|sub\n"
    done = project.run(*RUN, "--json", "--", "echo", "aside")
    assert done.json["locks"][0]["fence"] == 2 and "aside" in done.err
    assert "was not found" in project.run(*RUN, "--", "no such program", code=127).err
    assert "empty name" in project.run(*RUN, "--", "", code=2).err
    assert project.ask("lock.list")["notices"] == []


def test_kill_9_frees_the_lease_but_only_once_the_command_is_dead(project, anywhere):
    running, command = start_stubborn(project, "--ttl", 3600)
    running.process.kill()
    wait_for(lambda: not anywhere.holders())
    assert is_dead(command)
    assert "needs recovery" in anywhere.overview().notices[0]
    assert list(project.root.glob(".git/epicgate/leases/*")) == []


def test_a_lost_lease_stops_the_command(project, anywhere):
    running, command = start_stubborn(project)
    first = anywhere.overview().locks[0].expires_at
    wait_for(lambda: anywhere.overview().locks[0].expires_at > first)
    anywhere.send(Break(["a"], "boss", "break", "stuck"))
    assert "was lost" in running.finish(4).err and is_dead(command)


@pytest.mark.parametrize("how", ["break", "handoff"])
def test_the_next_holder_waits_for_a_command_whose_lease_was_taken(project, direct, how):
    running, command = start_stubborn(project, "--owner", "ann")
    if how == "break":
        direct.send(Break(["a"], "boss", "break", "stuck"))
        project.run(*RUN, "--", "true")
    else:
        direct.send(Offer(["a"], "ann", "offer", "bob"))
        project.run("lock.accept", "--resource", "a", "--owner", "bob")
    assert is_dead(command)
    running.finish(4)


def test_a_silent_store_stops_the_command(project, on_postgres, direct):
    assert "could expire" in project.run(*RUN, "--ttl", 3, "--", "true", code=2).err
    running, command = start_stubborn(project, "--ttl", 4)
    with direct.direct_locks.store.writing() as rows:  # no renewal gets its turn
        rows._connection.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        wait_for(lambda: is_dead(command))
    running.finish(4)


def test_a_suspended_holder_keeps_a_local_lease(project, direct):
    running, command = start_stubborn(project, "--ttl", 0.05)
    with direct.direct_locks.transaction() as transaction:  # so that it is not stopped inside a transaction
        running.process.send_signal(signal.SIGSTOP)
        first = transaction.leases["a"].expires_at
    wait_for(lambda: direct.overview().locks[0].expires_at > first + 0.2)
    running.process.terminate()
    running.process.send_signal(signal.SIGCONT)
    running.finish(143)
    assert is_dead(command) and direct.holders() == {}


def test_nested_commands_borrow_the_lease_and_take_turns(project, anywhere):
    alone = "mkdir ../busy && sleep 0.3 && rmdir ../busy && echo $EPICGATE_FENCE"
    inner = f"epicgate lock.run --resource a -- sh -c '{alone}'"
    done = project.run(*RUN, "--", "sh", "-c", f"echo $EPICGATE_FENCE; {inner} & {inner}; wait")
    assert len(done.out.split()) == 3 and len(set(done.out.split())) == 1
    assert [event.kind for event in anywhere.events()] == ["lock.granted", "lock.released"]


def test_a_client_with_no_repository_leaves_recovery_to_one_that_has(project, on_postgres, direct):
    direct.acquire("ann", "a")
    direct.release("ann", "a", failed="crashed")
    assert "half changed" in project.run(*RUN, "--", "true", cwd="..").err
    assert direct.overview().notices


def test_a_loan_ends_with_its_lease(project, direct):
    stale = project.run(*RUN, "--", "sh", "-c", 'echo "$EPICGATE_HELD"').out
    direct.acquire("bob", "a")
    env = {"EPICGATE_HELD": stale}
    refused = project.run("lock.run", "--resource", "a", "--wait", 0, "--", "echo", "a b", env=env, code=4)
    direct.release("bob", "a")
    assert project.shell(refused.err.partition("in line: ")[2]).out == "a b\n"


def test_nested_runs_in_opposite_orders_are_a_deadlock(project):
    def nested(outer, inner):
        script = f"touch ../{outer}; until [ -e ../{inner} ]; do sleep 0.02; done; "
        script += f"epicgate lock.run --resource {inner} --wait 600 -- true"
        return project.start("lock.run", "--resource", outer, "--", "sh", "-c", script)

    results = [running.finish() for running in (nested("a", "b"), nested("b", "a"))]
    assert sorted((result.code, "deadlock" in result.err) for result in results) == [(0, False), (4, True)]


def test_a_checks_lock_is_the_local_lease_whatever_the_url(project, direct, monkeypatch):
    project.configure('[checks.one]\nrun = "touch ../ran"\nlock = "a"\n[boundary]\nsteps = ["one"]')
    direct.acquire("ann", "a")
    boundary = project.start("boundary", env={"EPICGATE_LOCKS_URL": "not even a URL"})
    wait_for(lambda: direct.overview().waiting or boundary.process.poll() is not None)
    assert not (project.outside / "ran").exists()
    direct.release("ann", "a")
    boundary.finish(0)
    assert (project.outside / "ran").exists()


def test_a_loss_that_nobody_noticed_in_time_is_still_no_success(workspace, direct):
    with (
        pytest.raises(LockRefused, match="was lost"),
        holding(workspace, "ab", owner="ann", wait=0, local=True),
    ):
        direct.send(Break(["a"], "boss", "break", "stuck"))
    assert direct.holders() == {}


def test_a_wait_in_a_thread_ends_with_the_command(workspace, direct):
    direct.acquire("ann", "a")
    ended = []

    def wait():
        try:
            with holding(workspace, ["a"], owner="bob", wait=None, local=True):
                ended.append("granted")
        except KeyboardInterrupt:
            ended.append("interrupted")

    thread = threading.Thread(target=wait)
    thread.start()
    wait_for(lambda: direct.overview().waiting)
    workspace.stopping.set()
    thread.join()
    assert ended == ["interrupted"] and direct.overview().waiting == []


@pytest.mark.slow
def test_32_processes_under_random_kills_never_overlap(project, direct, workspace):
    """Each rewrites the counter slowly, ignoring TERM, so that an early grant would lose an update."""
    script = """
        trap '' TERM
        echo $EPICGATE_FENCE >> ../trace; old=$(cat ../counter); sleep 0.1
        echo "$old $EPICGATE_FENCE" > ../next; mv ../next ../counter; echo $EPICGATE_FENCE >> ../trace
    """
    (project.outside / "counter").touch()
    chance, runs, fences, queued = random.Random(1), {}, set(), set()
    direct.acquire("starter", "a", ttl=3600)

    def start():
        owner = f"run-{len(runs)}"
        runs[owner] = project.start(*RUN, "--json", "--owner", owner, "--", "sh", "-c", script)

    for _ in range(32):
        start()
    wait_for(lambda: queued.update(each.owner for each in direct.overview().waiting) or len(queued) == 32)
    direct.release("starter", "a")

    def kill_some():
        alive = [run.process for run in runs.values() if run.process.poll() is None]
        for lease in direct.overview().locks:
            if lease.fence not in fences and alive and chance.random() < 0.4:
                chance.choice([runs[lease.owner].process] * 2 + [chance.choice(alive)]).kill()
                if len(runs) < 48:
                    start()
                    return False
            fences.add(lease.fence)
        return not alive

    wait_for(kill_some)
    results = [run.finish() for run in runs.values()]
    assert {result.code for result in results} == {0, -signal.SIGKILL}
    assert direct.holders() == {}
    trace = [int(fence) for fence in (project.outside / "trace").read_text().split()]
    counted = {int(fence) for fence in (project.outside / "counter").read_text().split()}
    assert trace == sorted(trace)
    assert counted >= {result.json["locks"][0]["fence"] for result in results if result.code == 0}
    assert overlaps(workspace.events.read(kind="lock.*")) == []


def test_five_taskwarrior_writers_lose_nothing(project, taskwarrior, monkeypatch):
    (project.outside / "taskrc").write_text("confirmation=off\nverbose=nothing\n")
    monkeypatch.setenv("TASKRC", str(project.outside / "taskrc"))
    monkeypatch.setenv("TASKDATA", str(project.outside / "tasks"))
    subprocess.run(["task", "add", "Shared"], check=True)
    edit = "for i in 1 2 3 4 5; do task 1 modify +w$0r${1}e$i || exit; done"
    loop = 'for n in 1 2 3; do epicgate lock.run --resource task --wait 600 -- sh -c "$1" $0 $n || exit; done'
    for writer in [project.start("-c", loop, number, edit, program="sh") for number in range(5)]:
        writer.finish(0)
    [task] = json.loads(subprocess.check_output(["task", "export"]))
    assert len(set(task["tags"])) == 5 * 3 * 5
