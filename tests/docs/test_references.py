"""What the manual points to exists."""

import re
import runpy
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


def test_the_generated_reference_is_current():
    pages = runpy.run_path(str(ROOT / "scripts/reference.py"))["pages"]()
    outdated = [page.name for page, text in pages.items() if page.read_text() != text]
    assert outdated == [], "run: python scripts/reference.py"
    assert [name for name in COMMANDS if f"**`{name}" not in section("commands")] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_and_named_tests_exist(page):
    text = section(page)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = PAGES[page].parent / target if target else PAGES[page]
        assert linked.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower()) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
    for file, name in re.findall(r"`([\w/]+\.py)::(\w+)`", text):
        assert f"def {name}(" in (ROOT / "tests" / file).read_text(), name
