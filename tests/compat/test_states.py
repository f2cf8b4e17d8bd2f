"""A state stored by any released version opens, whole, in this one."""

import subprocess
from pathlib import Path

import pytest

from epicgate.state.database import FORMAT
from support.cues import owed
from support.project import Project


@pytest.mark.parametrize("version", range(1, FORMAT))
def test_a_stored_state_opens_whole_and_the_epic_goes_on(tmp_path, version):
    archive = Path(__file__).with_name(f"format-{version}.tar.gz")
    subprocess.run(["tar", "-xzf", archive, "--no-same-owner"], cwd=tmp_path, check=True)
    project = Project(tmp_path / "project")

    now = project.ask("status")
    assert (now["epic"]["name"], now["hold"], owed(now)) == (
        "second",
        "Wait for the ruling.",
        ["text", "site"],
    )
    assert [(card["id"], card["status"], card["worker"], card["owns"]) for card in now["cards"]] == [
        ("done", "done", "agent-done", ["src/done"]),
        ("active", "blocked", "agent-active", ["src/active"]),
        ("undone", "dropped", "agent-undone", ["src/undone"]),
        ("rival", "blocked", None, ["src/active"]),
    ]
    assert (now["cards"][3]["after"], now["cards"][3]["needs"]) == (["done"], ["db:write"])
    assert "Do it another way." in project.run("report").out
    assert project.ask("log")["events"][0]["message"] == "first"
    assert project.ask("lock.acquire", "--resource", "db", "--owner", "new")["locks"][0]["fence"] == 3

    project.shell(
        "set -e; epicgate hold --lift; epicgate resolve E1 --keep active --reason First;"
        "epicgate card.drop rival; epicgate card.done active; epicgate card.undo undone --redo"
    )
    assert project.read("src/undone") == "undone\n"
    assert sorted(proof["path"] for proof in project.ask("boundary")["restores"]) == [
        "src/kept",
        "src/undone",
    ]
    project.run("finish")

    for name in ("done", "active", "undone"):
        (project / "src" / name).unlink()
    project.run("verify")  # the first epic's seal
