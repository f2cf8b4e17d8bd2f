"""A card is named only for what it did, and is shown its own errors."""

import sys

import pytest

from support.selections import fix_recorded_times, selecting

pytestmark = pytest.mark.slow
PYTEST = f"{sys.executable} -B -m pytest -q -p no:cacheprovider"
FILES = {
    "a.py": "def f():\n    return 1\n",
    "b.py": "import a\n\ndef g():\n    return a.f()\n",
    "test_it.py": "import a, b\ndef test_g(): assert b.g() == 1\n",
    "test_other.py": "def test_other(): pass\n",
}


def begin(project, more="", **owned):
    config = selecting("pytest", PYTEST, PYTEST + " {selected}", paths=["*.py"])
    project.configure(f"{config}[boundary]\nsteps = ['test']\n{more}", FILES)
    project.run("boundary")
    for card, path in owned.items():
        project.claim(card, path)


def check(project, card, code):
    return project.ask("narrow", "--card", card, code=code)["checks"][0]


def test_a_card_that_needs_a_broken_sibling_is_not_blamed(project):
    begin(project, a="a.py", b="b.py")
    project.write("a.py", "def f():\n    return 2\n\ndef pick():\n    return f()\n")
    project.write("b.py", FILES["b.py"].replace("a.f()", "a.pick()"))
    blame = check(project, "b", 1)["blame"]
    assert blame["verdict"] == "unknown" and "needs pick from card a" in blame["reason"]
    assert check(project, "a", 1)["blame"]["verdict"] == "yours"
    status = project.run("status").text
    assert "Card a breaks" in status and "Card b breaks" not in status


def test_a_card_is_not_blamed_for_a_bug_in_the_new_function_of_a_sibling_that_passes(project):
    begin(project, a="a.py", b="b.py")
    project.write("a.py", FILES["a.py"] + "\ndef pick():\n    return 2\n")
    project.write("b.py", FILES["b.py"].replace("a.f()", "a.pick()"))
    blame = check(project, "b", 1)["blame"]
    assert blame["verdict"] == "unknown" and "needs pick from card a" in blame["reason"]
    project.write("b.py", FILES["b.py"].replace("a.f()", "a.f.pick"))  # a namesake, which a cannot give
    assert check(project, "b", 1)["blame"]["verdict"] == "yours"


def test_a_card_is_not_blamed_for_a_shared_line_of_unknown_author(project):
    begin(project, "[shared]\npaths = ['a.py']", a="test_it.py", b="b.py")
    project.write("a.py", FILES["a.py"].replace("1", "2"))
    project.write("b.py", FILES["b.py"] + "# fine\n")
    for card, other in ("ab", "ba"):
        blame = check(project, card, 1)["blame"]
        assert blame["verdict"] == "unknown" and f"may be yours or those of card {other}" in blame["reason"]
    project.write("b.py", FILES["b.py"].replace("a.f()", "5"))
    assert check(project, "b", 1)["blame"]["verdict"] == "yours"


def test_a_siblings_error_does_not_stand_in_for_yours(project):
    begin(project, a="a.py", b="b.py")
    project.write("a.py", "def (\n")
    project.write("b.py", FILES["b.py"].replace("a.f()", "7"))
    (failure,) = check(project, "b", 1)["failures"]
    assert failure["id"] == "test_it.py::test_g" and "7 == 1" in failure["message"]


def test_a_bug_that_a_siblings_new_test_shows_first_is_still_yours(project):
    begin(project, a="a.py", b="test_new.py")
    project.write("test_new.py", "import a\ndef test_f(): assert a.f() == 1\n")
    project.run("boundary", "--early", code=None)
    fix_recorded_times(project, lambda test: 0.001 if "new" in test else 9)  # so the budget takes only that
    project.write("a.py", FILES["a.py"].replace("1", "2"))
    assert check(project, "a", 1)["blame"]["verdict"] == "yours"
