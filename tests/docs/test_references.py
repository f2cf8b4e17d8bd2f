"""What the manual points to exists."""

import re
import shlex

import pytest

from epicgate.cli.execute import flags_of
from epicgate.commands import COMMANDS
from epicgate.commands.spec import load
from support.manual import PAGES, ROOT, lines, section


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_flag_shown_exists(page):
    text = section(page)
    for line in (*re.findall(r"`((?:inv|epicgate) [^`]+)`", text), *lines(text)):
        if found := re.match(r"(?:inv|epicgate) (?:gate\.)?([a-z.]+)\b(.*?)(?: -- |[|#;>\\]|&&|$)", line):
            name, words = found[1], shlex.split(found[2].replace("'", "").replace('"', ""))
            if name != "guard":
                flags = [
                    word.partition("=")[0] for word in words if word.startswith("--") and word != "--help"
                ]
                assert set(flags) <= {flag.name for flag in flags_of(load(name))}, line


def test_every_command_is_in_the_manual():
    manual = "".join(map(section, PAGES))
    assert [name for name in COMMANDS if not re.search(rf"[` ]{re.escape(name)}\b", manual)] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_and_named_tests_exist(page):
    text = section(page)
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (PAGES[page].parent / target).exists(), target
    for file, name in re.findall(r"`([\w/]+\.py)::(\w+)`", text):
        assert f"def {name}(" in (ROOT / "tests" / file).read_text(), name
