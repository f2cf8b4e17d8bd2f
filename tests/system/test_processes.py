import os
import shutil
import signal
import sys

import psutil
import pytest

import epicgate
from epicgate.system.capture import HEAD_BYTES, TAIL_BYTES
from support.project import wait_for

# Each way that a child has of outliving its runner. All write their ids to ../pids.
FAMILY = """\
import os, signal, subprocess, sys, time

def stay():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with open("../pids", "a") as file:
        file.write(f"{os.getpid()}\\n")
    time.sleep(600)

if sys.argv[1] == "stay":
    stay()
me = [sys.executable, __file__, "stay"]
subprocess.Popen(me)
subprocess.Popen(me, start_new_session=True)
subprocess.Popen(me, process_group=0)
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        stay()
    os._exit(0)
if sys.argv[1] == "exit":
    while not os.path.exists("../pids") or len(open("../pids").readlines()) < 4:
        time.sleep(0.01)
else:
    stay()
"""


def configure(project, run, keys=""):
    project.configure(f"[checks.c]\nrun = '''{run}'''\n{keys}\n[changes.all]\npaths = ['**']\nrun = ['c']")


@pytest.fixture(params=["linux", "portable"])
def machine(request, project):
    """`portable` is a machine like macOS: no `timeout` on PATH, and no subreaper."""
    (project.outside / "family.py").write_text(FAMILY)
    if request.param == "linux":
        return {}
    tools = project.outside / "bin"
    tools.mkdir()
    for name in ("git", "bash", "epicgate"):
        (tools / name).symlink_to(shutil.which(name))
    return {"PATH": str(tools), "EPICGATE_PORTABLE": "1"}


def family(project, size):
    pids = project.outside / "pids"
    wait_for(lambda: pids.exists() and pids.read_text().count("\n") >= size)
    return [int(pid) for pid in pids.read_text().split()]


def alive(pids):
    def is_alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_alive, pids))


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_no_child_survives_a_signal(project, machine, number, code):
    configure(project, f"{sys.executable} ../family.py wait")
    running = project.start("narrow", "--json", "README.md", env=machine)
    pids = family(project, 5)
    running.process.send_signal(number)
    result = running.finish(code)
    if number == signal.SIGKILL:
        wait_for(lambda: not alive(pids))
    else:
        assert (result.json["status"], alive(pids)) == ("interrupted", [])


def test_no_child_survives_a_timeout(project, machine):
    configure(project, f"{sys.executable} ../family.py wait", "timeout = 2")
    check = project.ask("narrow", "README.md", env=machine, code=124)["checks"][0]
    assert alive(family(project, 1)) == []
    assert check["command"].startswith("timeout -k 5 2 ") == (not machine)


def test_no_child_survives_a_pass_or_holds_it_up(project, machine):
    configure(project, f"{sys.executable} ../family.py exit")
    project.run("narrow", "README.md", env=machine)
    assert alive(family(project, 4)) == []


LIKE_A_MAC = """\
import importlib, os, sys
sys.path.remove(os.path.dirname(__file__))
del sys.modules["psutil"]
psutil = importlib.import_module("psutil")
def fail(error):
    raise error
%s
"""


@pytest.mark.parametrize(
    "limit",
    [
        "psutil._psplatform.pids = psutil._ppid_map = lambda: fail(PermissionError(1, 'denied'))",
        "psutil.Process.environ = lambda self: {}",
        "psutil.Process.environ = lambda self: fail(SystemError())",
    ],
)
def test_an_orphan_is_ended_and_a_commit_lands_where_processes_cannot_be_read(project, limit):
    project.write("../mac/psutil.py", LIKE_A_MAC % limit)
    env = {"EPICGATE_PORTABLE": "1", "PYTHONPATH": str(project.outside / "mac")}
    configure(project, "(sleep 600 & echo $! > ../pids)")
    project.write("new.txt")
    project.start("narrow", "new.txt", env=env).finish(0)
    assert alive(family(project, 1)) == []
    project.start("commit", "new.txt", "-m", "Add it", env=env).finish(0)
    assert project.git("log", "-1", "--format=%s").strip() == "Add it"


def test_a_killed_supervisor_is_no_pass_and_leaves_nothing(project):
    (project.outside / "family.py").write_text(FAMILY)
    configure(project, f"{sys.executable} ../family.py wait")
    running = project.start("narrow", "README.md")
    pids = family(project, 5)
    psutil.Process(running.process.pid).children()[0].kill()
    running.finish(3)
    assert alive(pids) == []


def test_ctrl_c_stops_checks_that_run_side_by_side(project):
    checks = "".join(f"[checks.{name}]\nrun = 'echo $$ >> ../pids; exec sleep 600'\n" for name in "abc")
    project.configure(checks + "[changes.all]\npaths = ['**']\nrun = ['a', 'b', 'c']")
    project.write("x")
    running = project.start("narrow", program="inv", env={"EPICGATE_JOBS": "2"})
    pids = family(project, 2)
    running.process.send_signal(signal.SIGINT)
    running.finish(130)
    assert alive(pids) == []


@pytest.mark.slow
def test_a_gigabyte_of_output_takes_flat_memory_and_a_capped_log(project):
    flood = "head -c 500000000 /dev/zero"
    configure(
        project,
        f"printf 'first \\377\\n'; {flood}; echo needle; {flood}; echo; echo last",
        "fail_on = 'needle'",
    )
    measure = (
        "import resource, subprocess; subprocess.run(['epicgate', 'narrow', 'README.md']);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    out = project.run("-c", measure, program=sys.executable).out
    (log,) = (project / ".git/epicgate/worktrees/main/logs").iterdir()
    text = log.read_text()
    assert "printed 'needle'" in out
    assert int(out.split()[-1]) / (1 << 20 if sys.platform == "darwin" else 1 << 10) < 150
    assert os.path.getsize(log) < HEAD_BYTES + TAIL_BYTES + (2 << 20)
    assert "first \ufffd\n" in text and "left out" in text and text.endswith("last\n")


def test_secrets_reach_no_log_event_or_report(project):
    configure(project, 'echo "error $DEPLOY_TOKEN postgres://me:$PW@db/x"; exit 1')
    env = {"DEPLOY_TOKEN": "s3cr3t-value", "PW": "hunter2hunter2"}
    said = project.run("narrow", "README.md", env=env, code=1).text
    stored = b"".join(file.read_bytes() for file in (project / ".git/epicgate").rglob("*") if file.is_file())
    assert "error *** postgres://me:***@db/x" in said
    assert b"s3cr3t" not in stored and b"hunter2" not in stored


def test_a_secret_that_is_also_a_folders_name_is_masked(project):
    configure(project, 'echo "error $DB_PASSWORD"; exit 1')
    project.write("postgres/init.sql")
    assert "error ***" in project.run("narrow", "README.md", env={"DB_PASSWORD": "postgres"}, code=1).text


def test_a_command_may_reinstall_epicgate(project):
    installed = project.outside / "packages"
    shutil.copytree(epicgate.__path__[0], installed / "epicgate")
    part = installed / "epicgate/state"
    logged = "until grep -qx reinstalling $(find .git/epicgate -name *.log); do sleep 0.05; done"
    configure(project, f"mv {part} {part}.old; echo reinstalling; {logged}; mv {part}.old {part}")
    answer = project.ask("narrow", "README.md", env={"PYTHONPATH": str(installed)})
    assert [check["status"] for check in answer["checks"]] == ["passed"]


def test_a_summary_is_shown_with_the_lines_that_it_sums_up(project):
    project.write("../said", "E501 Line too long\n --> a.py:1:111\n\nFound 1 error.\n")
    configure(project, "cat ../said; exit 1")
    assert "E501 Line too long" in project.run("narrow", "README.md", code=1).out
