"""--help and tab completion, under both programs."""

import pytest

from epicgate.cli.help import command_help, overview
from epicgate.cli.spec import all_commands

both = pytest.mark.parametrize("program", ["epicgate", "inv"])


@pytest.mark.parametrize("command", all_commands().values(), ids=all_commands())
def test_every_flag_is_explained_with_an_example(command):
    text = command_help(command, "epicgate ")
    flat = " ".join(text.split())
    assert 0 < len(command.summary) <= 58
    assert max(map(len, text.splitlines())) <= 80
    for flag in command.flags:
        assert flag.help.endswith("."), flag
        assert f"{flag.usage} {flag.help}" in flat
        if flag.value:
            assert flag.example, flag
            assert f"{flag.help} Example: " in flat


def test_the_overview_gives_each_command_a_line():
    lines = overview(all_commands().values()).splitlines()
    assert max(map(len, lines)) <= 80
    flat = {" ".join(line.split()) for line in lines}
    assert flat >= {f"{command.name} {command.summary}" for command in all_commands().values()}


@both
@pytest.mark.parametrize(
    "line",
    [
        "start --help",
        "--help start",
        "start name -h",
        "card.add a --title --help",
        "card.add --help a --no-such-flag",
        "lock.run --resource --help -- touch ran",
    ],
)
def test_help_is_help_in_any_position(project, program, line):
    words = line.split()
    name = next(word for word in words if word != "--help")
    assert project.run(*words, program=program).out.startswith(f"Usage: {program} {name} ")
    assert not (project / ".git/epicgate").exists()


def test_the_guard_has_help_like_any_command(project):
    assert project.run("help", "guard").out == project.run("guard", "--help").out


def test_help_that_is_for_someone_else_is_left_to_them(project):
    assert project.inv("lock.run", "--resource", "r", "--", "printf", "%s", "--help").out == "--help"
    project.write(
        "tasks.py",
        "import epicgate, invoke\n@invoke.task\ndef mine(c, name=''):\n    'Mine alone.'\n"
        "ns = epicgate.namespace(globals(), prefix='gate')\n",
    )
    assert "Mine alone." in project.inv("mine", "--name", "gate.status", "--help").out
    assert project.inv("gate.start", "--help").out.startswith("Usage: inv gate.start NAME")


def complete(project, line):
    """What bash offers at the end of `line`, by the function that the program's own script registers."""
    script = """
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        eval "$("$1" --print-completion-script bash)"
        function=$(complete -p "$1" | sed 's/.*-F \\([^ ]*\\).*/\\1/')
        "$function" "$1" "${COMP_WORDS[COMP_CWORD]}"
        echo "${COMPREPLY[@]}"
    """
    return sorted(project.run("-c", script, "bash", *line.split(" "), program="bash").out.split())


@both
def test_bash_completes_commands_and_flags(project, program):
    assert complete(project, f"{program} card.d") == ["card.done", "card.drop"]
    assert complete(project, f"{program} boundary --ju") == ["--junit"]
    assert complete(project, f"{program} card.claim a --ta") == ["--take-over"]


def test_the_binary_also_completes_cards_and_checks(project):
    assert complete(project, "epicgate card.claim ") == []
    project.configure('[checks.types]\nrun = "true"\n')
    project.run("card.add", "feed")
    assert complete(project, "epicgate card.claim ") == ["feed"]
    assert complete(project, "epicgate narrow --plan --card = f") == ["feed"]
    assert complete(project, "epicgate card.done feed --defer ") == ["types"]
    assert complete(project, "epicgate narrow --path ") == []  # so bash offers files
    project.write("epic.toml", "[broken")
    assert complete(project, "epicgate blame ") == []
    project.run("--print-completion-script", "csh", code=2)


@both
def test_help_into_a_closed_pipe_is_no_traceback(project, program):
    running = project.start("narrow", "--help", program=program)
    running.process.stdout.close()
    assert (running.process.wait(), running.process.stderr.read()) == (0, "")


def test_the_overview_leads_with_three_commands_and_then_groups():
    lines = overview(all_commands().values()).splitlines()
    listed = [line.split()[0] for line in lines if line.startswith("  ")]
    assert listed[:3] == ["narrow", "boundary", "escalate"]
    assert [line for line in lines if line.endswith(":")][1:] == [
        "Worker:",
        "Coordinator:",
        "Set-up:",
        "Locks:",
    ]
