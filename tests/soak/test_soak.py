"""The short soak, and proof that each of its assertions can fail. The long one is benchmarks/soak.py."""

import os
import subprocess

import pytest

from epicgate.system.filelock import FileLock
from soak import promises
from soak.fleet import WORKERS, run_epic
from soak.world import KILLED, Green, World


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as made:
        yield made


def test_32_workers_keep_every_promise_while_their_commands_are_killed(world):
    run_epic(world, seed=int(os.environ.get("SOAK_SEED", 1)), number=1, rounds=1)
    assert {promise: found for promise, found in promises.breaches(world).items() if found} == {}
    tally = world.tally()
    assert sum(times for (_, code), times in tally.items() if code == KILLED) >= 5
    assert len(list(promises.card_commits(world))) >= WORKERS // 4
    assert "escalation.resolve" in {event["kind"] for event in world.run("log").fields["events"]}


def breaches(promise, world, *args):
    return "\n".join(promise(world, *args))


def commit_all(world, message="Change"):
    world.git("add", "-A")
    world.git("commit", "-qm", message)


def test_a_lost_edit_is_seen_on_disk_in_head_and_in_history(world):
    assert not breaches(promises.no_edit_is_lost, world)
    world.append("src/first.txt", "second")
    assert "in HEAD" in breaches(promises.no_edit_is_lost, world)
    commit_all(world)
    world.git("revert", "--no-edit", "HEAD")
    assert "on disk" in breaches(promises.no_edit_is_lost, world)
    world.git("revert", "--no-edit", "HEAD")
    assert breaches(promises.no_edit_is_lost, world).endswith("removed 'second'")


def test_a_commit_with_anothers_file_is_seen(world):
    world.owns["a"] = ["src/a/"]
    world.append("src/a/1.txt", "ours")
    commit_all(world, "Work\n\nEpic-Card: a")
    assert not breaches(promises.no_commit_holds_anothers_file, world)
    world.append("src/b/1.txt", "theirs")
    commit_all(world, "Work\n\nEpic-Card: a")
    assert "holds ['src/b/1.txt']" in breaches(promises.no_commit_holds_anothers_file, world)


def test_a_pass_or_a_seal_on_unchecked_bytes_is_seen(world):
    """A step whose `when` leaves out what it reads is skipped, so the seal covers bytes that it never saw."""
    assert world.run("boundary").code == 0
    assert not breaches(promises.no_green_covers_unchecked_bytes, world)
    config = world.root / "epic.toml"
    config.write_text(config.read_text().replace("whole src'", "whole src'\nwhen = ['docs/']"))
    world.append("src/first.txt", "unseen")
    assert world.run("boundary").code == 0
    world.greens.append(Green("a narrow", "whole", [world.written("src/")]))
    found = promises.no_green_covers_unchecked_bytes(world)
    assert [sentence.split()[0] for sentence in found] == ["a", "seal"]


def test_a_process_and_each_kind_of_lock_left_behind_is_seen(world):
    assert not breaches(promises.nothing_is_left_behind, world)
    world.run("lock.acquire", "--resource", "r", "--owner", "gone")
    (world.root / ".git/HEAD.lock").touch()
    with FileLock(str(world.root / ".git/epicgate/a.lock")) as lock:
        assert lock.take()
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=world.env):
            found = breaches(promises.nothing_is_left_behind, world, 0)
    for sign in ("is still running", "a.lock is still locked", "HEAD.lock was left", "still has the lease"):
        assert sign in found


def test_a_state_that_does_not_open_is_seen(world):
    assert not breaches(promises.the_state_always_opens, world)
    (world.root / ".git/epicgate/state.db").write_bytes(b"garbage" * 999)
    found = breaches(promises.the_state_always_opens, world)
    assert "status exited 3" in found and "SQLite says" in found
