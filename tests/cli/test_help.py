"""--help and tab completion, under both programs."""

import pytest

from epicgate.cli.execute import flags_of
from epicgate.cli.help import command_help
from epicgate.commands import COMMANDS
from epicgate.commands.spec import load

both = pytest.mark.parametrize("program", ["epicgate", "inv"])


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_explained_with_an_example(name):
    command = load(name)
    text = command_help(command, "epicgate ")
    flat = " ".join(text.split())
    assert command.function.__doc__
    assert max(map(len, text.splitlines())) <= 80
    for flag in flags_of(command):
        assert flag.help.text.endswith("."), flag
        assert f"{flag.usage} {flag.help.text}" in flat
        assert flag.switch or (flag.help.value and flag.help.example), flag
    assert flat.count("Example: ") == sum(not flag.switch for flag in command.flags)


def test_help_fits_one_screen_and_names_the_way_to_the_rest(project):
    lines = project.run("--help").out.splitlines()
    assert len(lines) <= 23
    assert max(map(len, lines)) <= 80
    listed = {line.split()[0] for line in lines if line.startswith("  ")}
    assert listed >= {"init", "narrow", "boundary", "escalate", "status"}
    assert not listed & {"lock.run", "token.issue", "dump"}
    everything = project.run(*lines[-1].partition(": epicgate ")[2].split()).out.splitlines()
    assert max(map(len, everything)) <= 80
    flat = {" ".join(line.split()) for line in everything}
    assert flat >= {f"{name} {summary}" for name, (_, summary) in COMMANDS.items()}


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
    assert project.run("help", "guard").out == project.run("guard", "--help").out != ""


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
    assert "--card" in project.run("narrow", "--help", program=program).out
    running = project.start("narrow", "--help", program=program)
    running.process.stdout.close()
    assert (running.process.wait(), running.process.stderr.read()) == (0, "")
