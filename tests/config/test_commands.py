import subprocess

import pytest

from epicgate.config import commands
from epicgate.config.versions import find_version, parse_range

NAME = "a  b'\"$(c)*.md"


@pytest.mark.parametrize(
    "line",
    [
        "printf %s {file}",
        'printf %s "{file}"',
        "printf %s '{file}'",
        'printf %s "$(printf %s {file})"',
        'printf %s "$( (true); printf %s "{file}")"',
        "# don't be misled\nprintf %s {file}",
        "true '\\' \\' \"#\" '$('; printf %s {file}",
    ],
)
def test_a_name_arrives_whole_however_the_placeholder_is_quoted(line, tmp_path):
    assert (
        subprocess.check_output(["bash", "-c", commands.script(line), "-", NAME], cwd=tmp_path)
        == NAME.encode()
    )
    assert (
        subprocess.check_output(["bash", "-c", commands.display(line, [NAME])], cwd=tmp_path) == NAME.encode()
    )


def test_a_list_of_arguments():
    assert commands.arguments(("x", "{files}", "-v"), ["a b", "{stem}"]) == ["x", "a b", "{stem}", "-v"]
    assert commands.arguments(("x", "--source={stem}"), ["p/feed.v2.ts"]) == ["x", "--source=feed.v2"]
    assert not commands.placeholders("echo ${file} {print}")


@pytest.mark.parametrize(
    ("line", "programs"),
    [
        ("A=1 tsc -p . | tee x && echo ok", ["tsc", "tee"]),
        ("a || b", []),
        ("a; cd x; ./b", ["a"]),
        ("$CC x", []),
    ],
)
def test_only_programs_that_are_certain_to_run_are_looked_for(line, programs):
    assert [words[0] for words in commands.required_commands(line, "/top")] == programs


@pytest.mark.parametrize(
    ("wanted", "yes", "no"),
    [
        (">=22.23.4", "22.23.4", "22.23.0"),
        ("^20.3 || >=22", "20.9.0", "21.0.0"),
        (">= v18, <20", "19.1.0", "20.0.0"),
        ("22", "22.9.1", "23.0.0"),
    ],
)
def test_npm_ranges(wanted, yes, no):
    assert list(filter(parse_range(wanted), [yes, no])) == [yes]


def test_a_version_is_found_in_a_programs_output():
    assert find_version("go version go1.22 linux/arm64") == "1.22.0"
