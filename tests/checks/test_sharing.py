import random

import pytest

from support.cues import Probe, statuses, wait_until_it_says
from support.project import wait_for

WAITING = "Waiting for a sibling's run"


def ask(project, name, text=None):
    if text:
        project.write(f"src/{name}.txt", f"{text}\n")
    return project.start("narrow", "--json", f"src/{name}.txt")


def result(running, code=0):
    check = running.finish(code).json["checks"][0]
    return check["status"], check["source"]


def test_a_burst_of_fresh_edits_costs_two_runs(project):
    probe = Probe(project)
    probe.hold(1)
    first = ask(project, "a", "first")
    probe.wait_for_run(1)
    others = [ask(project, f"w{number}", f"edit{number}") for number in range(7)]
    for running in others:
        wait_until_it_says(running, WAITING)
    probe.release(1)

    assert result(first) == ("passed", "ran")  # the siblings' edits do not make it stale
    assert sorted(map(result, others)) == [("passed", "ran")] + [("passed", "shared")] * 6
    assert probe.runs == [["first", "b"], ["first", "b", *(f"edit{number}" for number in range(7))]]


@pytest.mark.parametrize(("text", "status", "code"), [("fine", "passed", 0), ("BAD", "failed", 1)])
def test_a_worker_joins_a_run_that_began_after_its_edit(project, text, status, code):
    probe = Probe(project, "isolate = false")
    project.write("src/b.txt", f"{text}\n")
    probe.hold(1)
    first = ask(project, "a")
    probe.wait_for_run(1)
    second = ask(project, "b")
    wait_until_it_says(second, WAITING)
    probe.release(1)
    assert (result(first, code), result(second, code)) == ((status, "ran"), (status, "shared"))
    assert len(probe.runs) == 1


def test_a_later_edit_never_gets_the_earlier_pass(project):
    probe = Probe(project)
    probe.hold(1)
    first = ask(project, "a")
    probe.wait_for_run(1)
    second = ask(project, "b", "BAD")
    wait_until_it_says(second, WAITING)
    probe.release(1)
    assert (result(first), result(second, 1)) == (("passed", "ran"), ("failed", "ran"))


def test_a_waiter_takes_over_from_a_dead_runner(project):
    probe = Probe(project)
    probe.hold(1)
    first = ask(project, "a")
    probe.wait_for_run(1)
    second = ask(project, "b")
    wait_until_it_says(second, WAITING)
    first.process.kill()
    assert result(second) == ("passed", "ran")


@pytest.mark.parametrize(("edits", "code", "status"), [(1, 0, "passed"), (2, 5, "stale")])
def test_the_workers_own_files_moving_gets_one_retry(project, edits, code, status):
    probe = Probe(project)
    probe.hold(*range(1, edits + 1))
    running = ask(project, "a")
    for number in range(1, edits + 1):
        probe.wait_for_run(number)
        project.write("src/a.txt", f"edit{number}\n")
        probe.release(number)
    assert result(running, code)[0] == status
    assert len(probe.runs) == 2


def test_a_new_file_of_the_card_counts_as_its_files_moving(project):
    probe = Probe(project)
    project.claim("mine", "src/")
    project.write("src/a.txt")
    probe.hold(1)
    running = project.start("narrow", "--json", "--card", "mine")
    probe.wait_for_run(1)
    project.write("src/late.txt", "BAD\n")
    probe.release(1)
    assert result(running, 1) == ("failed", "ran")


BOTH_PASSED = [("one", "passed"), ("two", "passed")]


def pair(run, keys=""):
    checks = "".join(f"[checks.{name}]\nrun = '{run}'\ntimeout = 60\n{keys}\n" for name in ("one", "two"))
    return checks + "[changes.all]\npaths = ['**']\nrun = ['one', 'two']"


def test_different_checks_run_side_by_side(project):
    meet = "touch ../$EPICGATE_CHECK; until test -e ../one -a -e ../two; do sleep 0.02; done"
    project.configure(pair(meet))
    assert statuses(project.ask("narrow", "README.md", env={"EPICGATE_JOBS": "2"})) == BOTH_PASSED


@pytest.mark.parametrize(("keys", "jobs"), [("lock = 'astro'", "2"), ("", "1")])
def test_a_shared_lock_or_a_full_machine_keeps_checks_apart(project, keys, jobs):
    project.configure(pair("mkdir ../busy && sleep 0.3 && rmdir ../busy", keys))
    assert statuses(project.ask("narrow", "README.md", env={"EPICGATE_JOBS": jobs})) == BOTH_PASSED


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.slow
def test_no_pass_is_ever_reported_for_bytes_that_no_run_saw(project, seed):
    """Edits, reverts, requests and kills, interleaved while runs are held and released."""
    probe, dice = Probe(project), random.Random(seed)
    workers = ["a", "b", "c"]
    history = {name: [f"{name}0"] for name in workers}
    asking, held, passes = {}, set(range(1, 200)), 0
    probe.hold(*held)

    def write(name, text):
        (project.outside / "partial").write_text(f"{text}\n")
        history[name].append(text)
        (project.outside / "partial").rename(project / f"src/{name}.txt")

    def judge(name):
        nonlocal passes
        running, since = asking.pop(name)
        if running.finish().code == 0:
            passes += 1
            sound = {word for run in probe.runs if not any("BAD" in each for each in run) for word in run}
            assert sound & set(history[name][since:]), (name, history[name][since:], probe.runs)

    def release_started():
        for number in sorted(held & set(range(len(probe.runs) + 1))):
            held.remove(number)
            probe.release(number)

    for name in workers:
        write(name, f"{name}0")
    for turn in range(45):
        name, action = (
            dice.choice(workers),
            dice.choice(["edit", "revert", "ask", "ask", "kill", "let", "let"]),
        )
        if action == "edit":
            write(name, f"{name}{turn}{'BAD' * (dice.random() < 0.2)}")
        elif action == "revert":
            write(name, dice.choice(history[name]))
        elif action == "ask" and name not in asking:
            asking[name] = (ask(project, name), len(history[name]) - 1)
        elif action == "kill" and name in asking:
            asking[name][0].process.kill()
        elif action == "let":
            wait_for(
                lambda: (
                    len(probe.runs) in held or all(r.process.poll() is not None for r, _ in asking.values())
                )
            )
            release_started()
        for name in [name for name, (running, _) in asking.items() if running.process.poll() is not None]:
            judge(name)
    for number in held:
        probe.release(number)
    for name in list(asking):
        judge(name)
    for name in workers:
        write(name, f"{name}0")
    asking["a"] = (ask(project, "a"), len(history["a"]) - 1)
    judge("a")
    assert passes


@pytest.mark.parametrize(
    ("scope", "undone"), [(["--card", "mine"], "src/b.txt"), (["src/"], "src/new.txt"), ([], "src/b.txt")]
)
def test_taking_an_edit_back_is_a_change_that_the_running_check_did_not_see(project, scope, undone):
    probe = Probe(project, "isolate = false")
    if "--card" in scope:
        project.claim("mine", "src/")
    project.write("src/a.txt", "kept\n")
    project.write(undone, "BAD\n")
    probe.hold(1)
    first = ask(project, "a")
    probe.wait_for_run(1)
    (project / undone).unlink()
    project.git("checkout", "--", "src/b.txt")
    second = project.start("narrow", "--json", *scope)
    wait_until_it_says(second, WAITING)
    probe.release(1)
    first.finish()
    assert result(second) == ("passed", "ran")


def test_an_edit_during_a_check_that_may_rewrite_it_is_neither_joined_nor_cached(project):
    probe = Probe(project, "writes = ['src/']")
    probe.hold(1)
    first = ask(project, "a")
    probe.wait_for_run(1)
    second = ask(project, "b", "BAD")
    wait_until_it_says(second, WAITING)
    probe.release(1)
    assert (result(first), result(second, 1)) == (("passed", "ran"), ("failed", "ran"))
