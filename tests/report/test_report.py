"""report, as Markdown and in a real browser."""

import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from support.project import PATIENCE

HOSTILE = "\"'><img src=x onerror=document.title=1><script>document.title=2</script>|{{7*7}} *b* [l](x) @all"
CONFIG = """
[checks.lint]
run = "true"
inputs = ["src/"]
[checks.module]
run = "true"
[changes.text]
paths = ["src/"]
run = ["lint"]
[boundary]
steps = ["lint", "module"]
"""


class Elements(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def story(project):
    """An epic with something in every section, and hostile text wherever a user can put it."""
    project.configure(CONFIG, {"src/a.txt": "a\n", "src/b.txt": "b\n"})
    project.run("start", HOSTILE)
    project.run("card.add", "a", "--title", HOSTILE, "--body", f"```\n{HOSTILE}", "--owns", "src/a.txt")
    project.run("card.add", "b", "--body", "Keep it.", "--owns", "src/a.txt", "--owns", "src/<i>.txt")
    project.run("card.claim", "a", "--worker", HOSTILE)
    project.write("src/a.txt", "new\n")
    project.run("escalate", "--card", "b", "--against", "a")
    project.run("resolve", "E1", "--keep", "a", "--reason", HOSTILE)
    project.run("card.drop", "b")
    project.run("card.done", "a")
    project.run("lock.acquire", "--resource", "tool", "--owner", "<u>one")
    project.write("src/b.txt", "wrong\n")
    project.run("restore", "src/b.txt", "--source", "HEAD")
    project.run("boundary", "--defer", "module", "--reason", HOSTILE, code=5)
    project.run("finish", "--waive", "module", "--reason", HOSTILE)
    return project


@pytest.mark.observed
def test_markdown_tells_the_story_and_keeps_text_as_text(story):
    markdown = story.run("report").out
    rendered = Elements(MarkdownIt("commonmark").enable("table").render(markdown))
    assert not rendered.tags & {"img", "script", "a", "em", "i", "u"}
    assert rendered.text.count(HOSTILE) == 8
    for said in (
        "Finished without module",
        "(waived)",
        "Escalation E1",
        "a was kept",
        "Ownership was disjoint",
    ):
        assert said in rendered.text
    assert re.search(r"\| src/b.txt \| HEAD \| (`\w+`) \| \1 \| ok \|", markdown)

    story.write("src/b.txt", "later\n")
    story.run("boundary")
    answer = story.ask("report")
    assert answer["markdown"] == markdown
    assert (answer["savings"]["asked"], answer["savings"]["cached"]) == (2, 1)
    lanes = {(span["group"], span["lane"], span["status"]) for span in answer["timeline"]}
    assert lanes >= {("cards", "b", "blocked"), ("checks", "lint", "passed"), ("locks", "tool", "held")}


def test_in_a_browser_hostile_text_stays_text(story, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    page = tmp_path / "page.html"
    story.run("report", "--html", page)
    # The policy would hide a hole in the escaping.
    bare, policies = re.subn(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", page.read_text())
    assert policies == 1
    page.write_text(bare)
    quiet = ["background-networking", "component-update", "sync", "gpu", "quic"]
    flags = ["--headless", "--no-first-run", f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    flags += [f"--disable-{name}" for name in quiet] + ["--no-sandbox"] * (os.geteuid() == 0)
    dom = subprocess.run(
        [browser, *flags, page.as_uri()],
        env={**os.environ, "TMPDIR": "/tmp"},  # its socket's path has to be short
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=True,
    ).stdout
    shown = Elements(dom)
    assert shown.text.lstrip().startswith(f"{HOSTILE}: not sealed")  # the title, which a script would replace
    assert shown.text.count(HOSTILE) >= 10
    assert not shown.tags & {"img", "script", "link", "a", "i", "u"}
    assert not [name for name, _ in shown.attributes if name.startswith("on") or name in ("src", "href")]
    assert any(name == "title" and HOSTILE in value for name, value in shown.attributes)


def test_a_page_in_the_tree_keeps_the_seal_and_an_edit_does_not(project):
    project.configure(CONFIG)
    project.run("start", "pages")
    project.run("card.add", "a", "--title", "hunter2*hunter2", "--body", "Use hunter2*hunter2.")
    project.run("card.drop", "a")
    project.run("boundary")
    project.run("report", "--html", "new/[a] b.html", env={"MY_TOKEN": "hunter2*hunter2"})
    assert "hunter2" not in project.run("report", env={"MY_TOKEN": "hunter2*hunter2"}).out
    assert "Use ***." in project.read("new/[a] b.html")
    assert "**Sealed.**" in project.run("report").out
    for bad in ("README.md", "new", "README.md/x"):
        project.run("report", "--html", bad, code=2)
    assert project.read("README.md") == "# Test\n"

    project.write("README.md", "edited\n")
    report = project.run("report").out
    assert "**Not sealed.**" in report
    assert "does not vouch for the tree" in report
