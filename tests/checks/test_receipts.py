import pytest

from support.cues import Probe


def source(project, *flags, **options):
    return project.ask("narrow", "src/a.txt", *flags, **options)["checks"][0]["source"]


def reason(project, **options):
    return project.ask("narrow", "src/a.txt", "--plan", **options)["checks"][0]["reason"]


def test_a_pass_is_reused_for_the_same_bytes(project):
    probe = Probe(project, "inputs = ['src/b.txt']")
    assert source(project) == "ran"
    project.write("README.md", "not an input")
    project.write("src/b.txt", "b\n")
    assert "will not run" in reason(project)
    assert source(project) == "cached"
    assert source(project, "--force") == "ran"
    assert len(probe.runs) == 2


CHANGES = {
    "src/a.txt": lambda project: project.write("src/a.txt", "the selecting file is always an input"),
    "lib/b": lambda project: (project / "lib/b").chmod(0o755),
    "lib/new": lambda project: project.write("lib/new"),
    "lib/gone": lambda project: (project / "lib/gone").unlink(),
    ".env": lambda project: project.write(".env", "named, so it counts though ignored"),
    "target": lambda project: project.write("target", "behind a link"),
    "pnpm-lock.yaml": lambda project: project.write("pnpm-lock.yaml"),
    "its definition": lambda project: project.write(
        "epic.toml", project.read("epic.toml").replace("key_env", "timeout = 9\nkey_env")
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_any_change_runs_it_again_and_the_plan_names_it(project, name):
    files = {"lib/b": "", "lib/gone": "", "target": "", ".gitignore": ".env\n", ".env": ""}
    Probe(project, "inputs = ['lib/', '.env']\nkey_env = ['MODE']", files=files)
    (project / "lib/link").symlink_to("../target")
    source(project)
    CHANGES[name](project)
    assert reason(project) == f"will run: changed since it last passed: {name}"
    assert source(project) == "ran"


def test_a_deletion_that_selects_a_check_is_among_its_inputs(project):
    Probe(project, "inputs = ['README.md']\nobserve = false")
    for path in ("src/a.txt", "src/b.txt"):
        (project / path).unlink()
        assert project.ask("narrow", path)["checks"][0]["source"] == "ran"
    assert source(project) == "cached"


@pytest.mark.parametrize("inputs", ["lib/shared/", "lib/shared/x.ts", "lib/**/*.ts"])
def test_inputs_reach_through_a_link_to_a_folder(project, inputs):
    Probe(project, f"inputs = ['{inputs}']", files={"real/x.ts": "", "lib/own.ts": ""})
    (project / "lib/shared").symlink_to("../real")
    source(project)
    project.write("real/x.ts", "new")
    assert reason(project) == "will run: changed since it last passed: real/x.ts"


def test_key_env_counts_and_is_not_stored(project):
    Probe(project, "key_env = ['MODE']")
    source(project, env={"MODE": "first-value"})
    assert source(project, env={"MODE": "first-value", "OTHER": "x"}) == "cached"
    assert "$MODE" in reason(project, env={"MODE": "second"})
    stored = (file.read_bytes() for file in (project / ".git/epicgate").rglob("*") if file.is_file())
    assert not any(b"first-value" in data for data in stored)


def test_a_new_version_of_the_tool_counts(project):
    tool = project.outside / "tool"
    tool.write_text("#!/bin/sh\n")
    tool.chmod(0o755)
    project.configure(
        f"[checks.c]\nrun = '{tool}'\n[changes.c]\npaths = ['src/']\nrun = ['c']", {"src/a.txt": ""}
    )
    source(project)
    tool.write_text("#!/bin/sh\nexit 1\n")
    project.run("narrow", "src/a.txt", code=1)


def test_a_failure_is_never_replayed_and_cache_false_never_reuses(project):
    probe = Probe(project, "cache = false\nisolate = false")
    assert [source(project), source(project)] == ["ran", "ran"]
    project.write("src/b.txt", "BAD\n")
    assert [source(project, code=1), source(project, code=1)] == ["ran", "ran"]
    assert len(probe.runs) == 4


def test_a_pass_lasts_only_while_its_own_outputs_are_there(project):
    project.configure(
        """
        [checks.build]
        run = "mkdir -p out; cp src/a.txt out/a"
        writes = ["out/"]
        [changes.c]
        paths = ["src/"]
        run = ["build"]
        """,
        {"src/a.txt": "one", ".gitignore": "/out/\n"},
    )
    assert [source(project), source(project)] == ["ran", "cached"]
    (project / "out/a").unlink()
    assert "out/a" in reason(project)
    assert source(project) == "ran"
    for text in ("two", "one"):
        project.write("src/a.txt", text)
        assert source(project) == "ran"
        assert project.read("out/a") == text


@pytest.mark.parametrize("path", ["src/b.txt", "src/fleeting.txt"])
def test_no_receipt_if_an_input_moved_even_if_it_moved_back(project, path):
    probe = Probe(project)
    probe.hold(1)
    running = project.start("narrow", "src/a.txt")
    probe.wait_for_run(1)
    project.write(path, "other\n")
    project.write(path, "b\n") if path == "src/b.txt" else (project / path).unlink()
    probe.release(1)
    running.finish(0)
    assert "moved while it ran" in reason(project)
    assert [source(project), source(project)] == ["ran", "cached"]


def test_damaged_caches_only_cost_time(project):
    Probe(project, "isolate = false")
    source(project)
    for folder in ("cache", "manifests"):
        for file in (project / ".git/epicgate/worktrees/main" / folder).rglob("*"):
            if file.is_file():
                file.write_bytes(file.read_bytes()[:40])
    assert source(project) == "cached"
    project.write("src/b.txt", "BAD\n")
    assert "its inputs" in reason(project)
    source(project, code=1)


@pytest.mark.parametrize(
    ("run", "path"),
    [("! grep -q BAD {files}", "src/a"), ("! grep -rq BAD src", "src/a"), ("! grep -rq BAD src", "src/new")],
)
def test_a_check_that_may_rewrite_its_sources_sees_each_edit(project, run, path):
    project.configure(
        f"[checks.fix]\nrun = '{run}'\nwrites = ['src/']\n[checks.other]\nrun = 'true'\nwrites = ['src/']\n"
        "[changes.c]\npaths = ['src/']\nrun = ['fix']\n",
        {"src/a": "one"},
    )
    project.write("src/a", "two")
    assert [project.ask("narrow")["checks"][0]["source"] for _ in range(2)] == ["ran", "cached"]
    project.write(path, "BAD")
    project.run("narrow", code=1)
    project.run("boundary", code=1)
