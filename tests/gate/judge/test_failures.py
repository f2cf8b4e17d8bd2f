"""Old, new and flaky failures."""

import pytest

OLD = {"test_a_old.py": "def test_old():\n    assert False\n"}
ACCEPT = ("--accept-failures", "--reason", "known")


def since(answer):
    return {each["id"].rpartition("::")[2]: each["since"] for each in answer["checks"][0]["failures"]}


@pytest.mark.parametrize("run", ["pytest -q", pytest.param("pytest -x", marks=pytest.mark.slow)])
def test_an_old_failure_is_nobodys_and_hides_no_new_one(begin, edit, run):
    project = begin(OLD, run)
    edit("fee.py", "return 0", "return 1")
    assert since(project.ask("card.done", "a", code=1)) == {"test_large": "epic", "test_old": "before"}
    edit("fee.py", "return 1", "return 1 - 1")
    project.run("card.done", "a")
    assert "--accept-failures" in project.ask("boundary", code=1)["next"]
    project.run("boundary", "--accept-failures", code=2)
    assert [each["id"] for each in project.ask("boundary", *ACCEPT)["accepted_failures"]] == [
        "test_a_old.py::test_old"
    ]
    assert project.ask("verify")["accepted_failures"][0]["accepted"] == "known"
    project.write("test_b.py", "def test_new():\n    assert False\n")
    assert project.ask("boundary", *ACCEPT, code=1)["accepted_failures"] == []


@pytest.mark.slow
def test_an_old_failure_that_keeps_a_later_command_from_running_cannot_be_accepted(begin):
    project = begin(OLD, "pytest -q && grep -q absent fee.py", owns=())
    assert "a check of their own" in project.run("boundary", *ACCEPT, code=1).out


@pytest.mark.slow
def test_an_old_failure_cannot_be_sealed_by_making_the_script_pass(begin, edit):
    project = begin({**OLD, "Makefile": "test:\n\tpytest -q\n"}, "make test", owns=())
    edit("fee.py", "return 0", "return 1 - 1")
    edit("Makefile", "-q", "-q || true")
    (found,) = project.ask("boundary", code=5)["silenced"]
    assert found["id"] == "Makefile" and "test_old" in found["message"]


def test_a_test_that_passes_on_its_second_try_is_named_as_flaky(begin, project):
    marker = project.outside / "tried"
    test = f"import os\ndef test_moody():\n    tried = os.path.exists('{marker}')\n"
    begin({"test_moody.py": f"{test}    open('{marker}', 'w').close()\n    assert tried\n"}, owns=())
    answer = project.ask("boundary")
    assert answer["sealed"] and since(answer) == {"test_moody": "flaky"}
    assert "test_moody" in project.ask("report")["markdown"].partition("Flaky tests")[2]


def test_a_failure_is_tried_again_without_the_rest_of_the_suite(begin, edit, project):
    runs = project.outside / "runs"
    begin({"test_other.py": f"def test_other(): print(1, file=open('{runs}', 'a'))\n"}, owns=())
    edit("fee.py", "return 0", "return 1")
    assert since(project.ask("boundary", code=1)) == {"test_large": "epic"}
    assert runs.read_text() == "1\n"


@pytest.mark.slow
def test_a_test_that_fails_only_after_another_is_not_flaky(begin):
    project = begin({"test_z.py": "import fee\ndef test_z(): assert fee.tax(50) == 5\n"}, owns=())
    project.write("test_y.py", "import fee\ndef test_y(): fee.tax = abs\n")
    assert since(project.ask("boundary", code=1)) == {"test_z": "epic"}


def test_an_old_failure_cannot_be_sealed_by_switching_it_off(begin, edit):
    project = begin(OLD, owns=())
    edit("test_a_old.py", "def", "import pytest\n@pytest.mark.skip\ndef")
    assert [each["id"] for each in project.ask("boundary", code=5)["silenced"]] == ["test_a_old.py::test_old"]
    project.write("test_a_old.py", "def test_old():\n    assert True\n")
    (found,) = project.ask("boundary")["changed_expectations"]
    assert "rewritten" in found["reason"]


@pytest.mark.parametrize(("pins", "verdict"), [("six==2\n", "epic"), ("new==1\nsix==1\n", "before")])
def test_a_failure_is_not_called_old_once_a_package_was_replaced(begin, edit, pins, verdict):
    project = begin({**OLD, "requirements.txt": "six==1\n"})
    project.write("requirements.txt", pins)
    edit("fee.py", "return 0", "return 1")
    assert since(project.ask("narrow", "--card", "a", code=1))["test_old"] == verdict


@pytest.mark.parametrize("run", ["pytest -q", "python -m unittest"])
@pytest.mark.slow
def test_an_old_failure_of_one_subtest_hides_no_other(begin, edit, run):
    test = "import unittest, fee\nclass T(unittest.TestCase):\n    def test_each(self):\n"
    test += "        for n in (50, 59, 0, 1):\n"
    test += "            with self.subTest(n): self.assertEqual(fee.tax(n), 5)\n"
    project = begin({"test_fee.py": test}, run)
    edit("fee.py", "n // 10", "5 if n else 0")
    project.run("narrow", "--card", "a")
    edit("fee.py", "5 if n else 0", "round(n / 10)")
    assert since(project.ask("card.done", "a", code=1)) == {"test_each": "epic"}


@pytest.mark.slow
def test_a_failure_for_lack_of_a_folder_that_a_copy_leaves_out_is_not_old(begin, edit, monkeypatch):
    monkeypatch.setenv("EPICGATE_PORTABLE", "1")
    test = "import glob, fee\ndef test_count(): assert fee.tax(len(glob.glob('corpus/*'))) == 505\n"
    corpus = {f"corpus/{n}": "" for n in range(5050)}
    project = begin({"test_fee.py": test, ".gitignore": "corpus/\n__pycache__/\n", **corpus})
    edit("fee.py", "n // 10", "n // 11")
    assert since(project.ask("card.done", "a", code=1)) == {"test_count": "epic"}


def test_a_failure_that_comes_from_todays_build_is_not_old(begin, edit):
    builds = "[checks.build]\nrun = 'cp fee.py built.py'\nwrites = ['built.py']\n"
    test = "import built\ndef test_built(): assert built.tax(99) == 9\n"
    project = begin({"test_built.py": test, ".gitignore": "built.py\n__pycache__/\n"}, toml=builds)
    edit("fee.py", "n // 10", "round(n / 10)")
    project.write("built.py", project.read("fee.py"))
    checks = project.ask("card.done", "a", code=1)["checks"]
    assert [each["since"] for check in checks for each in check["failures"]] == ["epic"]


@pytest.mark.parametrize("portable", ["", "1"])
@pytest.mark.slow
def test_the_output_of_another_check_leaves_an_old_failure_old(begin, edit, monkeypatch, portable):
    monkeypatch.setenv("EPICGATE_PORTABLE", portable)
    docs = "[checks.docs]\nrun = 'false'\nwrites = ['site/']\nisolate = false\n"
    project = begin({**OLD, ".gitignore": "site/\n__pycache__/\n"}, toml=docs)
    project.write("site/index.html", "")
    edit("fee.py", "return 0", "return 1 - 1")
    assert since(project.ask("card.done", "a")) == {"test_old": "before"}
