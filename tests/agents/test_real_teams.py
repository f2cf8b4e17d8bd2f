"""Four real agents with no cards, of which one breaks a test. None of them runs an epicgate command."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.real_agents import RealAgent
from support.scripted_model import LAST_WORDS, STOP, ScriptedModel

pytestmark = pytest.mark.slow

CONFIG = """
[checks.tests]
run = "python3 -B -m unittest -q test_parts"
[changes.python]
paths = ["*.py"]
run = ["tests"]
[boundary]
steps = ["tests"]
"""
NAMES = ("one", "two", "three", "four")
TESTS = "import unittest\n\nclass Parts(unittest.TestCase):\n" + "".join(
    f"    def test_{name}(self):\n        self.assertGreater(__import__('{name}').SIZE, 0)\n"
    for name in NAMES
)
_CODEX_TEAM = (
    "-c",
    "features.multi_agent_v2.enabled=true",
    "-c",
    "features.multi_agent_v2.max_concurrent_threads_per_session=5",
)
HELD = "Your change fails a check"


def scripts_for(agent):
    """The first agent breaks its test, stops, and mends it only if it is held."""
    scripts = {"LEAD": []}  # first, since the lead hears of each task too
    scripts |= {f"resize {name}": agent.edit(f"{name}.py", "SIZE = 1", "SIZE = 2") for name in NAMES}
    scripts["resize one"] = [
        *agent.edit("one.py", "SIZE = 1", "SIZE = -1"),
        (STOP, HELD),
        *agent.edit("one.py", "SIZE = -1", "SIZE = 2"),
    ]
    return scripts


def run_claude(agent, model):
    task = {"subagent_type": "general-purpose", "run_in_background": True}
    model.scripts["LEAD"] = [
        ("Agent", {"description": f"resize {n}", "prompt": f"resize {n}", **task}) for n in NAMES
    ]
    return [agent.run(model, "claude", "-p", "LEAD", "--allowedTools", "Edit,Agent")]


def run_codex(agent, model):
    agent.more_settings = f'[projects."{agent.project.root}"]\ntrust_level = "trusted"\n'
    model.scripts["LEAD"] = [
        *(
            (
                "collaboration.spawn_agent",
                {"message": f"resize {n}", "task_name": f"resize_{n}", "fork_turns": "none"},
            )
            for n in NAMES
        ),
        *[("collaboration.wait_agent", {})] * 100,  # each may time out, or bring several reports
    ]
    scripted = model.next_call

    def until_all_have_reported(prompt, results):
        return None if prompt.count(LAST_WORDS) >= len(NAMES) else scripted(prompt, results)

    model.next_call = until_all_have_reported
    return [agent.run(model, "codex", "exec", "--dangerously-bypass-hook-trust", *_CODEX_TEAM, "LEAD")]


def run_gemini(agent, model):
    def one(name):
        argv = ("gemini", "-p", f"resize {name}", "--approval-mode", "auto_edit")
        return agent.run(model, *argv, env={"GEMINI_CLI_TRUST_WORKSPACE": "true"})

    with ThreadPoolExecutor(len(NAMES)) as pool:
        return list(pool.map(one, NAMES))


@pytest.mark.parametrize(
    ("name", "run"), [("claude", run_claude), ("codex", run_codex), ("gemini", run_gemini)]
)
def test_only_the_agent_that_broke_a_test_is_held_and_the_boundary_then_seals(project, name, run):
    agent = RealAgent(name, project)
    project.configure(CONFIG, {"test_parts.py": TESTS, **{f"{each}.py": "SIZE = 1\n" for each in NAMES}})
    project.run("init", "--agent", name)
    project.commit()
    with ScriptedModel(scripts_for(agent)) as model:
        said = "\n".join(each.text for each in run(agent, model))

    cards = {card["title"]: card["status"] for card in project.ask("card.list")["cards"]}
    assert cards == {f"resize {each}": "done" for each in NAMES}, said
    assert [each for each in NAMES if HELD in model.prompts[f"resize {each}"]] == ["one"]
    assert "-1 not greater than 0" in model.prompts["resize one"]
    assert project.ask("boundary")["sealed"]
