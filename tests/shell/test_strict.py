import os
import shutil
import subprocess

import pytest

from epicgate.shell.strict import strict

# Set BASH_3 to try macOS's bash 3.2 on another system too.
SHELLS = sorted({os.path.realpath(each) for each in (shutil.which("bash"), os.getenv("BASH_3", "/bin/bash"))})

FAILS = [
    "false && true",
    "true && false && true",
    "! true",
    "! echo a | grep -q a",
    "[[ a == b ]]",
    "(( 1 > 2 ))",
    "(cd /; false)",
    "false | true",
    "[ a = a ] && [ a = b ] && [ b = b ]",
    "[ -d / ] && false && true",
    "[ -d / ] && ! true",
    "false || [[ a == b ]]",
    "false && true >/dev/null 2>&1  # a comment",
    "false >/dev/null && true",
    "false && echo a | cat",
    "false &&\n  true",
    "echo é; false && true",
    "if true; then false && true; echo; fi",
    "if false; then :; elif true; then ! true; else :; fi",
    "for a in 1; do [[ $a == 2 ]]; done",
    "case a in a) false && true;; esac",
    "f() { false && true; echo; }; f",
    "true && { ! true; echo; }",
    "false && cat <<END\na && b\nEND",
    "! grep -q a <<END\na\nEND",
    "cat <<END | grep -q b && true\na\nEND",
    "grep -q b <<END && true\na\nEND",
]
PASSES = [
    "true && true",
    "! false",
    "[ -f /none ] && false && true",
    "[[ -f /none ]] && missing >/dev/null",
    "test -f /none && missing",
    "command -v missing >/dev/null && missing",
    "[ -d / ] && [ -f /none ] && missing",
    "grep -q a /dev/null && exit 1",
    "grep -q a /dev/null && { echo found; exit 1; }",
    "false && missing || true",
    "if false && true; then missing; fi",
    "while ! true; do missing; done",
    "set +e; false && true; [ $? = 1 ] || exit 1",
    "set +e; false | true; [ ${PIPESTATUS[0]} = 1 ] || exit 1",
    "false && true &",
    "(( ! 0 && (1) ))",
    "case '(' in '(' | !) ;; esac",
    "[ \"$(cat <<END\n! a\n\\b\nEND\n)\" = '! a\n\\b' ] || exit 1",
    "[ -d / ] && cat <<END\na\nEND",
    "[ -d / ] && echo a | cat >/dev/null",
    "[ -f /none ] && echo a >/dev/null && missing",
    "[ -f /none ] && echo a | missing",
]


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("line", FAILS + PASSES)
def test_a_line_counts_as_its_author_meant(shell, line):
    script = strict(f"{line}\necho end")
    done = subprocess.run([shell, "-o", "pipefail", "-ec", script], capture_output=True, text=True)
    expected = (1, False) if line in FAILS else (0, True)
    assert (done.returncode, done.stdout.endswith("end\n")) == expected, script + done.stderr
