"""dispatch takes an epic to a seal under each real agent, with no `init --agent` and no trust given."""

import pytest

from epicgate.agents.launch import LAUNCHABLE
from support.real_agents import RealAgent
from support.scripted_model import ScriptedModel

CONFIG = """
[checks.filled]
run = "grep -q . {files}"
[checks.spelling]
run = "! grep wrnog *.txt"
[changes.text]
paths = ["*.txt"]
run = ["filled"]
[boundary]
steps = ["spelling"]
"""

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", LAUNCHABLE)
def test_an_epic_is_sealed_with_a_refused_stash_and_a_card_sent_back(project, name):
    agent = RealAgent(name, project)
    project.configure(CONFIG, {"first.txt": "empty\n", "second.txt": "empty\n"})
    project.run("card.add", "first", "--owns", "first.txt", "--body", "Write the opening.")
    project.run("card.add", "second", "--owns", "second.txt", "--body", "Write the ending.")
    scripts = {
        "second.txt:wrnog": agent.edit("second.txt", "wrnog", "right"),  # it leaves the card to dispatch
        "Write the opening.": [
            *agent.edit("first.txt", "empty", "written"),
            *agent.shell("epicgate narrow --card first"),
            *agent.shell("epicgate commit --card first -m 'Write the opening'"),
            *agent.shell("epicgate card.done first"),
            *(agent.shell("epicgate card.drop second") if name == "codex" else []),
            *agent.shell("git stash"),
        ],
        "Write the ending.": agent.edit("second.txt", "empty", "wrnog"),
    }
    with ScriptedModel(scripts) as model:
        # As in GitHub Actions, where Gemini CLI hides variables, and as if Claude Code had run it.
        env = {"GITHUB_SHA": "0" * 40, "CLAUDECODE": "1"}
        answer = agent.run(model, "epicgate", "dispatch", "--agent", name, "--json", env=env).expect(0).json

    assert answer["sealed"] and project.ask("verify")["sealed"]
    assert {card["id"]: card["attempts"] for card in answer["cards"]} == {"first": 1, "second": 2}
    assert (project.read("first.txt"), project.read("second.txt")) == ("written\n", "right\n")
    assert project.git("log", "-1", "--format=%s") == "Write the opening"
    assert "would move every agent's uncommitted work" in model.results["Write the opening."][-1]
    assert name != "codex" or "If a sandbox keeps .git read-only" in model.results["Write the opening."][-2]
    assert project.git("stash", "list") == ""
    assert project.run("log").out.count("`git stash` would") == 1
