"""What `init --agent` installs, under the real agents as a user would start them."""

import json
import os
import subprocess
import sys

import pytest

from epicgate.agents.launch import headless
from epicgate.state.workspace import Workspace
from support.real_agents import RealAgent
from support.scripted_model import ScriptedModel

PROMPT = "Follow the script."
CLAUDE = ("claude", "-p", PROMPT, "--allowedTools", "Bash,Edit")
STARTS = {
    "claude": CLAUDE,
    "copilot": ("copilot", "--allow-all-tools", "-p", PROMPT),
    "opencode": ("opencode", "run", PROMPT),
}

pytestmark = pytest.mark.slow


def set_up(project, name, hooks_for=None):
    """Opens an epic in which `mine` is free, and another worker has edited the file of `theirs`."""
    agent = RealAgent(name, project)
    config = (
        '[checks.ok]\nrun = "true"\n[changes.all]\npaths = ["**"]\nrun = ["ok"]\n[boundary]\nsteps = ["ok"]\n'
    )
    project.configure(config, {"mine.txt": "one\n", "deep/er/theirs.txt": "one\n"})
    project.run("init", "--agent", hooks_for or name)
    project.commit()
    project.run("card.add", "mine", "--body", "Do it.", "--owns", "mine.txt")
    project.claim("theirs", "deep/")
    project.write("deep/er/theirs.txt", "theirs\n")
    return agent


def play(agent, steps, *argv, **options):
    """Returns what the model was told after each step, and all else that it heard."""
    with ScriptedModel({PROMPT: [call for step in steps for call in step]}) as model:
        done = agent.run(model, *argv, **options)
    results = iter(model.results.get(PROMPT, []))
    told = [[next(results, f"never run: {done.text}") for _ in step][-1] for step in steps]
    return told, model.prompts.get(PROMPT, "")


@pytest.mark.parametrize(
    ("name", "hooks_for"),
    [("claude", "claude"), ("copilot", "copilot"), ("copilot", "claude"), ("opencode", "opencode")],
)
def test_the_model_hears_each_refusal_and_the_reminder(project, name, hooks_for):
    agent = set_up(project, name, hooks_for)
    steps = [
        agent.shell("epicgate waves && epicgate card.claim mine && epicgate doctor"),
        agent.shell("git stash"),
        agent.edit("deep/er/theirs.txt", "theirs", "lost"),
        agent.edit("mine.txt", "one", "two"),
    ]
    (claimed, stashed, trespassed, _), heard = play(agent, steps, *STARTS[name])
    assert "All is well" in claimed and "did not see" not in claimed
    assert "would move every agent's uncommitted work" in stashed
    assert "epicgate escalate --card mine --against theirs" in trespassed
    assert (project.read("mine.txt"), project.read("deep/er/theirs.txt")) == ("two\n", "theirs\n")
    assert "Sharing this tree" in heard
    assert ("is not sealed" in heard) == (name != "opencode")


def test_copilot_is_guarded_when_it_patches_and_is_free_without_epicgate(project):
    agent = set_up(project, "copilot")
    patch = RealAgent("codex", project).edit("deep/er/theirs.txt", "theirs", "lost")
    openai = {
        "COPILOT_MODEL": "gpt-5.4",
        "COPILOT_PROVIDER_TYPE": "openai",
        "COPILOT_PROVIDER_WIRE_API": "responses",
    }
    [refusal], _ = play(agent, [patch], *STARTS["copilot"], env=openai)
    assert "Card theirs (active) owns" in refusal

    project.run("init", "--agent", "claude")
    path = agent.path.removeprefix(os.path.dirname(sys.executable) + os.pathsep)
    [echoed], _ = play(agent, [agent.shell("echo $((6 * 7))")], *STARTS["copilot"], env={"PATH": path})
    assert "42" in echoed


def test_a_claim_warns_when_claude_runs_no_hook(project):
    agent = set_up(project, "claude")
    [claimed], _ = play(agent, [agent.shell("epicgate card.claim mine")], *CLAUDE, cwd="deep")
    assert "The guard did not see this command" in claimed and "root" in claimed


def test_gemini_cannot_correct_a_path_into_anothers_file_and_keeps_its_card_in_ci(project):
    agent = set_up(project, "gemini")
    project.run("card.claim", "mine")
    launch = headless(Workspace(str(project.root)), "gemini", PROMPT, str(project.outside))
    for path, text in launch.files.items():
        project.write(path, text)
    steps = [
        *(
            agent.edit(path, "theirs", "lost")
            for path in ("theirs.txt", "er/theirs.txt", "@deep/er/theirs.txt")
        ),
        [("write_file", {"file_path": "@deep/new.txt", "content": "x"})],
        agent.edit("mine.txt", "one", "two"),
    ]
    env = {**launch.env, "EPICGATE_CARD": "mine", "GITHUB_SHA": "0" * 40}
    (*refusals, _), _ = play(agent, steps, *launch.argv, stdin=launch.stdin, env=env)
    assert all("Card theirs (active) owns deep/" in refusal for refusal in refusals), refusals
    assert (project.read("mine.txt"), project.read("deep/er/theirs.txt")) == ("two\n", "theirs\n")


def codex_hooks(agent, environment):
    """Asks Codex for the project's hooks, as its /hooks screen does."""
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(agent.project.root)]}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["codex", "app-server"], env=environment, **pipes) as server:
        print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
        answer = next(each for each in map(json.loads, server.stdout) if each.get("id") == 2)
    return answer["result"]["data"][0]["hooks"]


def test_doctor_agrees_with_codex_on_trust_and_the_sandbox_names_the_way_out(project):
    agent = set_up(project, "codex")
    assert "until you have trusted this project" in " ".join(project.run("doctor").out.split())
    agent.more_settings = f'[projects."{project.root}"]\ntrust_level = "trusted"\n'
    with ScriptedModel({}) as model:
        hooks = codex_hooks(agent, agent.environment(model))
    for hook in hooks:
        agent.environment(model)
        assert "review it in /hooks" in project.run("doctor").out
        agent.more_settings += f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n'

    steps = [
        agent.shell("bash --norc"),
        agent.shell("epicgate card.claim mine"),
        agent.shell("epicgate doctor"),
    ]
    (shell, claimed, doctor), _ = play(agent, steps, "codex", "exec", PROMPT)
    assert "cannot see what is then typed" in shell
    assert "ask for approval" in claimed  # and a login shell did not lose epicgate
    assert "All is well" in doctor
