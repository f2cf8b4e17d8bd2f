import subprocess
import sys

import pytest

from epicgate.shell.reader import programs, read_calls, split_commands


@pytest.mark.parametrize(
    "line",
    [
        "nice tsc",
        "timeout 200 tsc > out.txt",
        "if true; then tsc; fi",
        "bash -c 'env A=1 tsc'",
        "arch -arm64e xcrun --sdk macosx tsc",
        "! { tsc; }",
        "check() { tsc; }; check",
    ],
)
def test_a_program_is_found_behind_its_wrappers(line):
    assert [call.words for call in programs(line, "/top")] == [("tsc",)]


def test_a_subshell_keeps_its_folder_and_variables_to_itself():
    found = programs("export A=1; B=2; (cd web && export C=3 && D=$B tsc); env E=5 mypy src", "/top")
    assert [(call.cwd, call.env) for call in found] == [
        ("/top/web", {"A": "1", "C": "3", "D": "2"}),
        ("/top", {"A": "1", "E": "5"}),
    ]


@pytest.mark.parametrize(
    ("line", "certain"),
    [
        ("a && b | c; nice d", "a b c d"),
        ("a || b; c", "c"),
        ("a || exit 1; b", "a b"),
        ("[ -f x ] && a; b", "b"),
        ("if a; then b; fi; ! c; d & e $(f)", "e"),
        ("a; if b; then exit 0; fi; c", "a"),
        ("a; cd $ANYWHERE; b", "a"),
        ("a && ! { b && c; }", "a"),
        ("sh -c 'a' || true", ""),
    ],
)
def test_a_call_is_certain_if_the_line_cannot_pass_without_it(line, certain):
    assert [call.program for call in programs(line, "/top") if call.certain] == certain.split()


def test_only_a_live_reading_depends_on_the_environment(monkeypatch):
    monkeypatch.setenv("TOOL", "tsc")
    assert read_calls("$TOOL", "/top", live=True)[0].words == ("tsc",)
    assert read_calls("$TOOL", "/top")[0].words == ("\0",)


def test_a_script_is_split_into_its_commands_as_written():
    script = "export A=1\ncd web && B='x y' tsc -p \"a b\" # why\nlint | tee log\n[ -f x ] && y\nz $A"
    assert [(call.text, call.words, call.cwd, call.env) for call in split_commands(script, "/top")] == [
        ('tsc -p "a b"', ("tsc", "-p", "a b"), "/top/web", {"A": "1", "B": "x y"}),
        ("lint | tee log", (), "/top/web", {"A": "1"}),
        ("[ -f x ] && y", (), "/top/web", {"A": "1"}),
        ("z $A", (), "/top/web", {"A": "1"}),
    ]


def test_a_line_that_was_read_once_needs_no_parser_again(tmp_path):
    script = (
        "import sys, pathlib; from epicgate.shell.reader import *; file = pathlib.Path(sys.argv[1]);"
        "use_cache('/top', file.read_bytes(), file.write_bytes);"
        "print(read_calls('cd a && A=1 sh -c \"tsc | wc\"', '/top'), 'tree_sitter' in sys.modules)"
    )
    (tmp_path / "cache").write_text("damaged")
    first, second = (
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "cache"], text=True) for _ in "12"
    )
    assert first.endswith("True\n")
    assert second == first.replace("True\n", "False\n")
