import json
import shutil
import subprocess
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent / "samples"


def bring(project, rows, code=0):
    (project.outside / "export.json").write_text(json.dumps(rows))
    return project.ask("card.import", "../export.json", code=code)


def issue(number, state="OPEN", body=""):
    return {"number": number, "title": f"Issue {number}", "state": state, "body": body}


def statuses(project):
    return {card["id"]: card["status"] for card in project.ask("card.list")["cards"]}


@pytest.mark.parametrize("sample", sorted(SAMPLES.iterdir()), ids=lambda path: path.name)
def test_each_format_gives_the_same_two_cards(project, sample):
    answer = project.ask("card.import", sample)
    assert (answer["format"], answer["warnings"]) == (sample.stem, [])
    done, todo = sorted(answer["cards"], key=lambda card: card["status"])
    assert (done["title"], done["status"]) == ("Define the café schema", "done")
    assert (todo["title"], todo["status"], todo["worker"]) == ("Parse feed dates", "todo", None)
    assert (todo["owns"], todo["needs"]) == (["src/parser/", "src/{a,b}.ts"], ["ghidra"])
    assert todo["after"] == [done["id"]]
    assert "Dates are UTC — always." in project.ask("brief", todo["id"])["card"]["body"]
    project.run("card.claim", todo["id"])
    assert project.ask("card.import", sample)["unchanged"] == answer["added"]


@pytest.mark.parametrize("program", ["epicgate", "inv"])
def test_standard_input(project, program):
    with open(SAMPLES / "beads.jsonl") as export:
        text = project.run("card.import", "-", stdin=export, program=program).out
    assert "Started epic" in text and "2 added, 1 other record skipped" in text


def test_a_bad_row_imports_nothing_and_starts_no_epic(project):
    rows = [issue(1), issue(2, body="Owns: ../outside")]
    assert "row 2: Card 2: '../outside' leaves" in bring(project, rows, code=2)["error"]["message"]
    assert "No epic is open" in project.run("waves", code=2).text
    bring(project, [issue(3)])
    bring(project, [issue(3, "CLOSED"), *rows], code=2)
    assert statuses(project) == {"3": "todo"}
    assert "Use one of" in project.run("card.import", "../export.json", "--format", "jira", code=2).text


def test_the_tracker_never_closes_or_takes_a_card_that_is_worked_on_here(project):
    bring(project, [issue(1, body="Owns: a/"), issue(2), issue(3), issue(4, "CLOSED")])
    project.run("card.claim", "1", "--worker", "ada")
    project.run("card.drop", "3")
    answer = bring(project, [issue(1, "CLOSED", "Owns: a/"), issue(2, "CLOSED"), issue(3), issue(4)])
    assert statuses(project) == {"1": "active", "2": "done", "3": "dropped", "4": "todo"}
    assert answer["cards"][0]["worker"] == "ada"
    assert "stays active here until: epicgate card.done 1" in answer["warnings"][0]


def test_only_what_the_tracker_changed_is_updated(project):
    bring(project, [issue(1, body="Owns: a/\nNeeds: db")])
    project.run("card.amend", "1", "--owns", "mine/", "--title", "My title")
    [card] = bring(project, [issue(1, body="Owns: a/\nNew words.")])["cards"]
    assert (card["title"], card["owns"], card["needs"]) == ("My title", ["mine/"], [])
    [card] = bring(project, [issue(1, body="Owns: b/")])["cards"]
    assert card["owns"] == ["b/"]


def test_an_export_without_a_field_leaves_it_alone(project):
    task = {"id": "t_2", "title": "Two", "body": "Owns: a/", "assignee": None, "status": "todo"}
    assert "No card is called t_1" in bring(project, {"task": task, "parents": ["t_1"]})["warnings"][0]
    assert bring(project, [task])["cards"][0]["after"] == ["t_1"]


def test_an_import_cannot_give_one_worker_anothers_files(project):
    bring(project, [issue(1, body="Owns: a/"), issue(2, body="Owns: b/")])
    for card in "12":
        project.run("card.claim", card)
    assert "row 2" in bring(project, [issue(3), issue(2, body="Owns: a/")], code=4)["error"]["message"]
    assert statuses(project) == {"1": "active", "2": "active"}


def test_a_card_that_was_closed_in_the_tracker_does_not_hold_up_the_epic(project):
    project.configure('[checks.ok]\nrun = "true"\n[boundary]\nsteps = ["ok"]\n')
    bring(project, [issue(1, "CLOSED", "Owns: a/"), issue(2, body="Owns: a/\nAfter: #1")])
    project.run("card.claim", "2")
    project.write("a/file.txt")
    for words in (["card.done", "2"], ["boundary"], ["status"], ["finish"]):
        project.run(*words)


@pytest.mark.skipif(not shutil.which("task"), reason="needs Taskwarrior")
def test_a_real_taskwarrior_export(project, monkeypatch):
    (project.outside / "taskrc").write_text("confirmation=no\n")
    monkeypatch.setenv("TASKRC", str(project.outside / "taskrc"))
    monkeypatch.setenv("TASKDATA", str(project.outside / "tasks"))
    for words in (
        ["add", "Schéma"],
        ["add", "Unwanted"],
        ["add", "Parser", "depends:1,2"],
        ["3", "annotate", "--", "Owns: src/parser/"],
        ["2", "delete"],
    ):
        subprocess.run(["task", *words], check=True, capture_output=True)
    answer = project.shell("task export | epicgate card.import - --json").json
    cards = {card["title"]: card for card in answer["cards"]}
    assert cards["Unwanted"]["status"] == "dropped"
    assert cards["Parser"]["owns"] == ["src/parser/"]
    assert project.ask("waves")["waves"] == [[cards["Schéma"]["id"]], [cards["Parser"]["id"]]]


def test_a_file_of_settings_is_not_taken_for_cards(project):
    project.configure('[checks.unit]\nrun = "true"\n[boundary]\nsteps = ["unit"]\n')
    project.run("card.import", "epic.toml", code=2)
    assert statuses(project) == {}


def test_paths_and_lists_as_people_write_them(project):
    owns = [f"{project.root}/src/a.ts", "src\\b\\", "Hello, world.md", "{a.ts,b.{js,css}}", "a.ts{,}b.ts"]
    rows = [{"id": "A"}, {"id": "b"}, {"id": "c", "owns": owns, "after": "a, b", "needs": "db, tool:write"}]
    bring(project, [*rows, {"id": "d", "records": "docs\\7.md"}])
    *_, c, d = project.ask("card.list")["cards"]
    assert c["owns"] == ["src/a.ts", "src/b/", *owns[2:]]
    assert (c["after"], c["needs"], d["records"]) == (["A", "b"], ["db", "tool:write"], ["docs/7.md"])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"owns": "src/{a,b}.ts, src/{c,d}.ts"}, "one path or several"),
        ({"owns": "src/a.ts src/b.ts"}, "one path or several"),
        ({"owns": "src,docs"}, "one path or several"),
        ({"owns": "src\tools"}, "control character"),
        ({"owns": "!src/"}, "exclusions alone"),
        ({"records": "../7.md"}, "outside the repository"),
    ],
)
def test_a_path_that_would_silently_name_nothing_is_refused(project, fields, cause):
    assert cause in bring(project, [{"id": "a", **fields}], code=2)["error"]["message"]


def test_a_backslash_that_breaks_the_toml_is_explained(project):
    project.write("cards.toml", '[[cards]]\nid = "a"\nowns = ["src\\parser"]\n')
    assert "Write folders with /" in project.ask("card.import", "cards.toml", code=2)["error"]["next"]


@pytest.mark.parametrize(
    ("written", "owned"),
    [
        ("[src/a.py](https://code.invalid/o/r/blob/main/src/a.py)", "src/a.py"),
        ("[`src/a.py`](../src/a.py)", "src/a.py"),
        ("[a.py](https://code.invalid/o/r/blob/main/src/a.py#L3)", "src/a.py"),
        ("[the parser](src/a.py)", "src/a.py"),
        ("https://code.invalid/o/r/-/blob/0a1b2c/src/a.py#L10-L20", "src/a.py"),
        ("@src/a.py", "src/a.py"),
        ("`src/a.py:10-20`", "src/a.py"),
        ("src/a.py:10:4", "src/a.py"),
        ("src/a.py::test_dates", "src/a.py"),
        ("**src/a.py**", "src/a.py"),
        ("<src/a.py>", "src/a.py"),
        ("<code>src/a.py</code>\u200b", "src/a.py"),
        ("src/a.py(10,4)", "src/a.py"),
        ("src%2Fa.py", "src/a.py"),
        ("@types/new.d.ts", "@types/new.d.ts"),
        ("pages/[slug].astro", "pages/[slug].astro"),
        ("**/generated/**", "**/generated/**"),
        ("pkg/__init__.py", "pkg/__init__.py"),
    ],
)
def test_a_path_as_people_write_it_gives_the_file(project, written, owned):
    project.write("src/a.py")
    project.write("@types/old.d.ts")
    answer = bring(project, [issue(1, body=f"Owns: {written}")])
    assert (answer["cards"][0]["owns"], answer["warnings"]) == ([owned], [])


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("a.py", "Was src/a.py meant?"),
        ("project/src/a.py", "Was src/a.py meant?"),
        ("https://code.invalid/o/r/issues/4", "a link to no file"),
    ],
)
def test_a_path_that_names_no_file_gets_a_warning(project, written, said):
    project.write("src/a.py")
    warnings = bring(project, [issue(1, body=f"Owns: {written}")])["warnings"]
    assert any(said in warning for warning in warnings)


def test_a_blocker_in_another_repository_is_not_taken_for_our_issue_of_that_number(project):
    def at(repository, number, state="OPEN", **more):
        return issue(number, state) | {"url": f"https://code.invalid/o/{repository}/issues/{number}"} | more

    blocked = at("here", 9, blockedBy={"nodes": [at("elsewhere", 7), at("here", 8)]})
    answer = bring(project, [at("here", 7), at("here", 8), blocked])
    assert answer["cards"][2]["after"] == ["8"]
    assert answer["warnings"][0].startswith("9: o/elsewhere#7 blocks it from another repository")
