"""boundary --junit, and GitHub Actions."""

from xml.etree import ElementTree

import pytest

CONFIG = """
[checks.first]
run = "true"
[checks.types]
run = "! cat ../../said 2>/dev/null"
cwd = "web"
cache = false
[checks.last]
run = "true"
[boundary]
steps = ["first", "types", "last"]
"""
SAID = "a,b.ts(3,7): error TS2322: 100% <wrong> ]]> \x01 hunter2hunter2\ngone.ts:1: error\n::error::forged\n"


@pytest.fixture
def site(project):
    project.configure(CONFIG, {"web/a,b.ts": "x\n"})
    return project


def cases(project):
    suite = ElementTree.parse(project / "junit.xml").find("testsuite")
    found = {case.get("name"): "".join(mark.tag for mark in case) for case in suite}
    for total, kind in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        assert int(suite.get(total)) == list(found.values()).count(kind)
    return found


def test_junit_is_green_only_for_a_sealed_tree(site):
    site.run("boundary", "--junit", "../junit.xml", cwd="web")
    assert cases(site) == {"first": "", "types": "", "last": ""}
    site.run("verify")

    site.run("boundary", "--junit", "junit.xml", "--defer", "types", code=5)
    assert cases(site) == {"first": "", "types": "skipped", "last": "", "seal": "error"}

    site.run("card.add", "open")
    site.run("boundary", "--junit", "junit.xml", code=4)
    assert cases(site) == {"seal": "error"}


def test_a_failure_reaches_junit_annotations_and_the_summary(site):
    (site.outside / "said").write_text(SAID)
    summary = site.outside / "summary.md"
    summary.write_text("earlier\n")
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary), "MY_TOKEN": "hunter2hunter2"}
    result = site.run("boundary", "--json", "--junit", "junit.xml", env=env, code=1)
    assert result.json["status"] == "failed"  # so standard output is one object

    whole, placed = (line for line in result.err.splitlines() if line.startswith("::"))
    assert whole.startswith("::error title=types%3A failed")
    assert "%0Agone.ts" in whole
    assert placed.startswith("::error title=types,file=web/a%2Cb.ts,line=3,col=7::")
    assert "100%25 <wrong>" in placed

    assert cases(site) == {"first": "", "types": "failure", "last": "skipped"}
    assert "<wrong> ]]>" in ElementTree.parse(site / "junit.xml").find(".//failure").text
    assert summary.read_text().startswith("earlier\n## epicgate boundary")
    assert "| types | **failed** |" in summary.read_text()
    assert "hunter2" not in result.text + summary.read_text() + site.read("junit.xml")


def test_annotations_are_for_actions_alone_and_never_change_the_verdict(site):
    assert "::" not in site.run("boundary", "--defer", "last", code=5).text
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(site.outside / "no/such")}
    assert "::error title=Not sealed::last is" in site.run("boundary", "--defer", "last", env=env, code=5).err
    assert "::error" not in site.run("boundary", env=env).text
    site.run("card.add", "open")
    assert "::error title=The boundary did not run::Cards" in site.run("boundary", env=env, code=4).err


def test_a_report_never_takes_the_place_of_someones_work(project):
    config = '[checks.site]\nrun = "rm -rf out"\nwrites = ["out/"]\n[boundary]\nsteps = ["site"]\n'
    project.configure(config + '[storage]\npaths = ["data/"]\n', {".gitignore": "/out/\n/data/\n"})
    for path in ("new.txt", "data/rows.txt"):
        project.write(path, "work\n")
        project.run("boundary", "--junit", path, code=2)
        assert project.read(path) == "work\n"
    assert project.git("status", "--short") == "?? new.txt"
    project.run("boundary", "--junit", "out/junit.xml")  # whose folder the step removes
    assert 'errors="0"' in project.read("out/junit.xml")


def test_github_gets_no_more_than_it_will_show(project):
    names = [f"c{number}{'x' * 90}" for number in range(12)]
    noisy = "for n in $(seq 40); do printf 'error %0600d\\n' 0; done; false"
    checks = "".join(f"[checks.{name}]\nrun = '''{noisy}'''\n" for name in names)
    project.configure(f"{checks}[boundary]\nsteps = {names}")
    summary = project.outside / "summary"
    summary.write_text("x" * 990_000)
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    said = project.run("boundary", "--keep-going", env=env, code=1).err
    messages = [line.split("::", 2)[2] for line in said.splitlines() if line.startswith("::error")]
    assert len(messages) == 9
    assert max(len(each.replace("%0A", "\n")) for each in messages) <= 4096
    assert summary.stat().st_size <= 1 << 20
    assert "The rest is left out" in summary.read_text()
