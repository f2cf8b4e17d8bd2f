import json
import sys
import time

from epicgate.state.workspace import Workspace

PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[2:], stdout=open(sys.argv[1], 'w'));"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def test_a_long_log_takes_flat_memory(project):
    project.run("start", "one")
    db, out = Workspace(str(project.root)).db, project.outside / "out"

    def peak(*flags):
        return int(project.run("-c", PEAK, out, "epicgate", "log", *flags, program=sys.executable).out)

    short = peak()
    db.write(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) "
        "INSERT INTO events (at, worktree, kind, message, data) SELECT ?, 'main', 'note', i, ? FROM n",
        *(time.time(), json.dumps({"text": "x" * 500})),
    )
    assert peak() < 1.5 * short
    assert len(out.read_text().splitlines()) > 20_000
    assert peak("--json") < 1.5 * short
    assert json.loads(out.read_text())["events"][-1]["message"] == "20000"


def test_native_windows_gets_one_line(project):
    script = (
        "import sys; sys.platform = 'win32'; sys.modules['fcntl'] = None; import epicgate.cli.binary as b; "
    )
    for call in ("b.main()", "import epicgate; epicgate.namespace()"):
        said = project.run("-c", script + call, "status", program=sys.executable, code=3).text
        assert said == "error: epicgate does not run on native Windows. Run it inside WSL.\n"


def test_inv_keeps_our_bytecode_and_not_that_of_tasks_py(project, monkeypatch):
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(compiled := project.outside / "compiled"))
    project.inv("status")
    assert list(compiled.glob("**/epicgate/cli/tasks.*.pyc"))
    assert list(compiled.glob("**/epicgate/commands/status.*.pyc"))
    assert not list(compiled.glob(f"**/{project.root.name}/tasks.*.pyc"))
