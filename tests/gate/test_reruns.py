import subprocess

import pytest

PORTABLE = {"EPICGATE_PORTABLE": "1"}
EITHER_WAY = pytest.mark.parametrize("env", [{}, PORTABLE], ids=["observed", "portable"])


def configure(project, **runs):
    checks = "".join(f"[checks.{name}]\nrun = '{run}'\ninputs = ['page']\n" for name, run in runs.items())
    project.configure(f"{checks}[boundary]\nsteps = {list(runs)}\n", {"page": "one", ".gitignore": "dist/\n"})
    project.write("dist/page", "old")


def ran(answer):
    return [check["name"] for check in answer["checks"] if check["source"] == "ran"]


@EITHER_WAY
def test_a_step_runs_again_on_what_a_later_one_built(project, env):
    configure(project, types="! grep -q BAD dist/page", build="cat page > dist/page")
    assert ran(project.ask("boundary", env=env)) == ["types", "build", "types"]
    # The same bytes, built again, call for nothing.
    assert ran(project.ask("boundary", "--force", env=env)) == ["types", "build"]
    project.write("page", "BAD")
    project.run("boundary", env=env, code=1)


@EITHER_WAY
def test_a_chain_in_the_wrong_order_is_followed_to_its_end(project, env):
    configure(
        project,
        types="! grep -qs BAD dist/bundle",
        bundle="cat dist/page > dist/bundle",
        build="cat page > dist/page",
    )
    project.write("page", "BAD")
    project.run("boundary", env=env, code=1)


def test_a_step_that_skips_a_file_by_its_time_is_followed_too(project):
    skips = "test dist/checked -nt dist/bundle || { ! grep -q BAD dist/bundle && : > dist/checked; }"
    configure(
        project,
        types=f"cat README.md; {skips}",
        bundle="cat dist/page > dist/bundle",
        build="cat README.md > dist/page",
    )
    project.write("dist/bundle")
    project.run("boundary")
    project.write("README.md", "BAD")
    project.run("boundary", code=1)


def test_steps_that_only_ask_about_each_others_output_settle(project):
    configure(project, one="ls -l dist/two; echo $$ > dist/one", two="ls -l dist/one; echo $$ > dist/two")
    answer = project.ask("boundary")
    assert answer["sealed"] and set(ran(answer)) == {"one", "two"}


def test_a_folder_above_the_tree_that_keeps_changing_costs_no_run(project):
    configure(project, bundle='first=$(ls ..); while [ "$(ls ..)" = "$first" ]; do sleep 0.1; done')
    line = "for n in $(seq 3000); do : > other-$n; sleep 0.1; done"
    with subprocess.Popen(["sh", "-c", line], cwd=project / "..") as neighbour:
        try:
            assert ran(project.ask("boundary")) == ["bundle"]
        finally:
            neighbour.kill()


@pytest.mark.observed
def test_only_the_steps_that_read_it_run_again_and_then_none(project):
    configure(project, lint="cat page", types="cat dist/page", build="cat page > dist/page")
    assert ran(project.ask("boundary")) == ["lint", "types", "build", "types"]
    assert ran(project.ask("boundary")) == []


def test_unobserved_steps_that_never_write_the_same_run_only_once_more(project):
    configure(project, one="echo $$ > dist/one", two="echo $$ > dist/two")
    assert ran(project.ask("boundary", env=PORTABLE)) == ["one", "two", "one", "two"]


@pytest.mark.observed
def test_steps_that_keep_changing_what_the_other_reads_do_not_seal(project):
    configure(project, one="cat dist/page; echo $$ > dist/one", two="cat dist/one; echo $$ > dist/page")
    assert "changed again each time" in project.run("boundary", code=5).text


def test_a_step_that_lists_its_output_while_it_makes_it_again_runs_once(project):
    configure(project, report="rmdir dist/src; ls dist/ >/dev/null; mkdir dist/src")
    (project / "dist/src").mkdir()
    assert ran(project.ask("boundary")) == ["report"]


def test_an_unobserved_chain_of_builds_in_the_wrong_order_is_followed_to_its_end(project):
    configure(
        project,
        types="! grep -q BAD dist/c",
        c="cat dist/b > dist/c",
        b="cat dist/a > dist/b",
        a="cat page > dist/a",
    )
    for name in "abc":
        project.write(f"dist/{name}", "one")
    project.write("page", "BAD")
    project.run("boundary", env=PORTABLE, code=1)


@pytest.mark.observed
def test_a_later_steps_new_output_folder_reruns_no_step_that_only_listed_its_parent(project):
    steps = "[checks.lint]\nrun = 'ls'\n[checks.build]\nrun = 'mkdir out; : > out/a; : > .coverage'\n"
    project.configure(
        f"{steps}writes = ['out/']\n[boundary]\nsteps = ['lint', 'build']",
        {".gitignore": "out/\n.coverage\n"},
    )
    assert ran(project.ask("boundary")) == ["lint", "build"]


@pytest.mark.parametrize("noise", ["echo $$ >> dist/{}", "echo $$ > dist/{}.log"], ids=["stamp", "log"])
def test_an_unobserved_chain_is_followed_through_steps_that_always_write(project, noise):
    runs = {"d": "! grep -q BAD dist/c", "c": "cat dist/b > dist/c", "b": "cat page > dist/b"}
    configure(project, lint="true", **{name: f"{run} && {noise.format(name)}" for name, run in runs.items()})
    for name in "bc":
        project.write(f"dist/{name}", "one")
    project.run("boundary", env=PORTABLE)
    project.write("page", "BAD")
    project.run("boundary", env=PORTABLE, code=1)


def test_unobserved_steps_run_only_once_more_for_logs_and_reports(project):
    files = {"a": "a.log", "b": "junit.xml", "c": "coverage/index.html", "d": "lcov.info", "e": "stamped.js"}
    configure(project, z="true", **{name: f"echo $$ > dist/{file}" for name, file in files.items()})
    project.write("dist/coverage/index.html")
    assert sorted(ran(project.ask("boundary", env=PORTABLE))) == list("aabbccddeezz")


def test_too_many_unobserved_builds_that_never_settle_are_named(project):
    configure(project, **{name: f"echo $$ > dist/{name}" for name in "abcdefgh"})
    said = project.run("boundary", env=PORTABLE, code=4).text
    assert "b, c, d" in said and "Join them" in said
    project.run("verify", code=5)
