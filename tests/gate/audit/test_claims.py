"""Each claim where it holds, where it is broken, and where it cannot be known."""

import json
import sqlite3
import time

import pytest

from support.project import wait_for

CONFIG = """
[checks.lint]
run = "! grep -r BAD src"
inputs = ["src/"]

[checks.site]
run = "mkdir -p out && cat src/*.txt > out/site.html && test ! -e ../fail"
inputs = ["src/"]
writes = ["out/"]

[checks.scrape]
run = "echo row >> data/rows.txt"
when = ["src/a.txt"]
writes = ["data/"]

[changes.text]
paths = ["src/"]
run = ["lint"]

[boundary]
steps = ["lint", "site", "scrape"]

[generated]
paths = ["out/", "gen/"]

[storage]
paths = ["data/"]

[epic]
install = "mkdir -p node_modules && date > node_modules/.modules.yaml"
"""
FILES = {"src/a.txt": "a\n", "src/b.txt": "b\n", "gen/types.txt": "types\n", "data/rows.txt": "first\n"}


def begin(project, ignore="", config=CONFIG, files=None):
    project.configure(config, {**FILES, **(files or {}), ".gitignore": f"node_modules/\n{ignore}"})
    project.run("start", "pages")
    return project


@pytest.fixture
def epic(project):
    return begin(project)


def claims(project, code=None):
    return {claim["name"]: claim for claim in project.ask("audit", code=code)["claims"]}


def expect(project, name, status, saying=""):
    claim = claims(project, 1 if status == "broken" else None)[name]
    assert claim["status"] == status, claim
    assert saying in " ".join(claim["evidence"]), claim


def commit_as(project, card):
    return project.commit(f"Work\n\nEpic-Card: {card}")


def forge(project, kind, card=None, **data):
    """An event that a sound epicgate never writes."""
    with sqlite3.connect(project / ".git/epicgate/state.db") as db:
        db.execute(
            "INSERT INTO events (at, worktree, epic, kind, card, message, data) "
            "SELECT max(at), 'main', 1, ?, ?, '', ? FROM events",
            (kind, card, json.dumps(data)),
        )
    db.close()


@pytest.mark.parametrize("ignore", ["", "/out/\n/data/\n"])
def test_a_well_run_epic_holds_and_later_work_does_not_change_that(project, ignore):
    epic = begin(project, ignore)
    for card in "ab":
        epic.claim(card, f"src/{card}.txt")
        epic.write(f"src/{card}.txt", "new\n")
        epic.run("commit", "--card", card, "-m", card)
        epic.run("card.done", card)
    epic.run("lock.run", "--resource", "tool", "--", "true")
    epic.run("boundary")
    epic.commit("The boundary's output")
    epic.run("boundary")  # all from receipts
    before = claims(epic, 0)
    assert {name for name, claim in before.items() if claim["status"] != "holds"} == {"ignore-list-anchored"}
    assert all(claim["evidence"] for claim in before.values())

    epic.run("finish")
    for path in (
        "gen/types.txt",
        "data/rows.txt",
        "out/site.html",
        "node_modules/.modules.yaml",
        "epic.toml",
    ):
        epic.write(path, "later\n")
    commit_as(epic, "a")
    epic.write("epic.toml", "")
    assert claims(epic, 0) == before


def test_a_finished_epic_stays_broken(epic):
    epic.write("gen/types.txt", "by hand\n")
    assert "generated-untouched" in epic.run("finish", "--abandon").out
    epic.git("checkout", "gen")
    expect(epic, "generated-untouched", "broken", "gen/types.txt")


def test_what_cannot_be_known_is_unknown(project):
    assert "start" in project.run("audit", code=2).err
    project.run("start", "bare")
    holding = {name for name, claim in claims(project, 0).items() if claim["status"] != "unknown"}
    assert holding == {"restores-original", "no-half-applied-rename", "one-lock-holder"}


def test_rewritten_history_is_unknown(epic):
    epic.git("commit", "--amend", "-qm", "Another base")
    expect(epic, "no-half-applied-rename", "unknown", "no longer descends")


def test_an_epic_begun_before_the_first_commit(project):
    project.git("checkout", "-q", "--orphan", "fresh")
    project.run("start", "first")
    expect(project, "no-half-applied-rename", "holds", "0 commits")
    project.write("A\n odd\tname")
    project.commit()
    project.commit("Empty")
    expect(project, "no-half-applied-rename", "holds", "2 commits")


def test_build_output_between_feature_commits(epic):
    epic.write("src/a.txt", "new\n")
    epic.write("out/site.html", "built by hand\n")
    churn = epic.commit()
    epic.git("rm", "-rq", "out")
    epic.commit()
    expect(epic, "no-build-per-edit", "broken", churn[:10])


def test_an_ignored_build_shows_even_after_the_boundary_wrote_over_it(project):
    epic = begin(project, "/out/\n")
    epic.write("out/site.html", "built by hand\n")
    epic.run("boundary")
    expect(epic, "no-build-per-edit", "broken", "out/site.html")


def test_output_of_a_killed_build_is_unknown(project):
    epic = begin(project, config=CONFIG.replace("test ! -e ../fail", "sleep 60"))
    running = epic.start("boundary")
    wait_for((epic / "out/site.html").exists)
    running.process.kill()
    running.finish()
    expect(epic, "no-build-per-edit", "unknown", "has not ended")


def test_a_forced_repeat_is_broken_but_a_rerun_after_a_failure_is_not(epic):
    epic.write("src/b.txt", "new\n")
    epic.run("narrow")
    (epic.outside / "fail").touch()
    epic.run("boundary", "--force", code=1)
    (epic.outside / "fail").unlink()
    epic.run("boundary")
    expect(epic, "validation-ran-once", "holds")
    epic.run("boundary", "--force")
    expect(epic, "validation-ran-once", "broken", "lint, site again on unchanged inputs")


@pytest.mark.observed
def test_a_second_boundary_on_a_sealed_tree_repeats_a_step_that_is_never_cached(project):
    epic = begin(project, config=CONFIG.replace('writes = ["out/"]', 'writes = ["out/"]\ncache = false'))
    epic.run("boundary")
    epic.write("README.md", "no input of any step, but it needs a new seal\n")
    epic.run("boundary")
    expect(epic, "validation-ran-once", "holds", "had to repeat site")
    epic.run("boundary")
    expect(epic, "validation-ran-once", "broken", "Boundary 3 ran site again")


def test_a_boundary_with_cards_open(epic):
    epic.claim("a", "src/a.txt")
    epic.run("boundary", code=4)
    expect(epic, "validation-ran-once", "unknown")
    epic.run("boundary", "--early", code=5)
    expect(epic, "validation-ran-once", "broken", "with cards open: a")


def test_storage_is_only_for_a_card_that_names_it(epic):
    epic.claim("all", "**")
    epic.write("data/rows.txt", "changed\n")
    expect(epic, "storage-untouched", "broken", "data/rows.txt")
    epic.run("card.amend", "all", "--owns", "data/")
    expect(epic, "storage-untouched", "holds", "may write there")
    commit_as(epic, "other")
    expect(epic, "storage-untouched", "broken", "(card other)")


def test_deleted_storage(project):
    project.write(".git/info/exclude", "/data/\n")
    epic = begin(project, files={"data/more.txt": "more\n"})
    (epic / "data/more.txt").unlink()
    expect(epic, "storage-untouched", "unknown", "came or went")
    epic.write("data/rows.txt", "")
    expect(epic, "storage-untouched", "broken", "data/rows.txt")


def test_a_generated_file_edited_deleted_and_put_back(epic):
    epic.write("gen/types.txt", "by hand\n")
    epic.commit()
    expect(epic, "generated-untouched", "broken", "gen/types.txt: written")
    (epic / "gen/types.txt").unlink()
    expect(epic, "generated-untouched", "broken", "gen/types.txt: deleted")
    epic.run("restore", "gen/types.txt", "--source", "HEAD~")
    expect(epic, "generated-untouched", "broken", "HEAD holds")
    epic.commit()
    expect(epic, "generated-untouched", "holds")


def test_a_commit_that_sweeps_up_a_siblings_file(epic):
    for card in "ab":
        epic.claim(card, f"src/{card}.txt")
        epic.write(f"src/{card}.txt", "new\n")
    epic.commit("A background job")
    expect(epic, "ownership-disjoint", "unknown", "mixes the open cards a, b")
    epic.write("src/b.txt", "newer\n")
    commit_as(epic, "a")
    expect(epic, "ownership-disjoint", "broken", "files of card b: src/b.txt")


def test_cards_may_hold_a_file_in_turn_but_not_at_once(epic):
    epic.claim("a", "src/")
    epic.run("card.done", "a")
    epic.claim("b", "src/a.txt")
    epic.run("card.claim", "a", code=4)
    expect(epic, "ownership-disjoint", "holds")
    forge(epic, "card.claim", "a", owns=["src/"], worker=None)
    expect(epic, "ownership-disjoint", "broken", "both held src/a.txt")


def test_a_restore_that_did_not_last(epic):
    epic.write("src/a.txt", "wrong\n")
    epic.run("restore", "src/a.txt", "--source", "HEAD")
    expect(epic, "restores-original", "holds", "src/a.txt")
    (epic / "src/a.txt").chmod(0o755)
    expect(epic, "restores-original", "broken", "executable")


def test_only_an_install_on_record_is_accepted(epic):
    epic.run("install", "--reason", "card feed adds zod")
    expect(epic, "no-install", "holds", "card feed adds zod")
    epic.write("node_modules/.modules.yaml", "by hand\n")
    epic.run("install", "--reason", "to cover it up")
    expect(epic, "no-install", "broken", ".modules.yaml")


def test_renames(project):
    files = {"lib/old.ts": "export const n = 1;\n", "main.ts": "import { n } from './lib/old';\n"}
    epic = begin(project, files=files)
    epic.git("mv", "src/b.txt", "src/c.txt")
    epic.commit()
    expect(epic, "no-half-applied-rename", "holds")
    epic.git("mv", "lib/old.ts", "lib/new.ts")
    expect(epic, "no-half-applied-rename", "broken", "In the working tree: main.ts:1")
    broken = epic.commit()
    expect(epic, "no-half-applied-rename", "broken", f"{broken[:10]}: main.ts:1")


def test_a_rename_split_across_commits(epic):
    epic.write("moved.txt", epic.read("README.md"))
    epic.commit()
    epic.git("rm", "-q", "README.md")
    epic.commit()
    expect(epic, "no-half-applied-rename", "broken", "README.md was renamed to moved.txt")


def test_two_holders_of_a_lock_taken_before_the_epic(project):
    project.run("lock.acquire", "--resource", "tool", "--owner", "one")
    epic = begin(project)
    epic.run("lock.acquire", "--resource", "tool", "--owner", "two", code=4)
    expect(epic, "one-lock-holder", "holds")
    forge(epic, "lock.granted", resource="tool", owner="two", fence=99)
    expect(epic, "one-lock-holder", "broken", "went to two")


def test_lock_events_that_cannot_be_read_are_unknown(epic):
    epic.run("lock.acquire", "--resource", "tool", "--owner", "one")
    forge(epic, "lock.granted", resource="9f", owner="c4", fence=2, sealed="no key opens this")
    expect(epic, "one-lock-holder", "unknown", "encrypted")


def test_a_lock_store_that_cannot_be_opened_is_unknown(epic):
    answer = epic.ask("audit", env={"EPICGATE_LOCKS_URL": "not a url"})
    assert answer["claims"][-1]["status"] == "unknown"


def test_cards_in_an_escalation_may_overlap_while_they_are_blocked(epic):
    for card in "ab":
        epic.claim(card, f"src/{card}.txt")
    epic.run("escalate", "--card", "b", "--against", "a", "--path", "src/a.txt")
    epic.run("resolve", "E1", "--keep", "b", "--reason", "b knows best")
    epic.run("card.amend", "a", "--owns", "README.md")
    epic.write("src/a.txt", "b's now\n")
    epic.run("commit", "--card", "b", "-m", "Take it")
    expect(epic, "ownership-disjoint", "holds")


def test_a_bad_config_is_an_error_but_never_stops_an_epic_from_being_abandoned(epic):
    epic.write("epic.toml", "[broken")
    epic.run("audit", code=2)
    epic.run("finish", "--abandon")
    expect(epic, "generated-untouched", "unknown", "epic.toml")


def test_a_file_that_was_nobodys_when_it_was_committed_may_be_claimed_later(epic):
    epic.claim("a", "src/a.txt")
    epic.write("src/b.txt", "a's import\n")
    epic.run("commit", "--card", "a", "-m", "a", "src/b.txt")
    epic.claim("b", "src/b.txt")
    expect(epic, "ownership-disjoint", "holds")


def test_a_file_that_a_card_gave_up_is_no_longer_its_to_commit(epic):
    epic.claim("a", "src/")
    epic.run("card.amend", "a", "--owns", "src/a.txt")
    epic.claim("b", "src/b.txt")
    epic.write("src/b.txt", "b's work\n")
    time.sleep(1)  # git keeps whole seconds
    commit_as(epic, "a")
    expect(epic, "ownership-disjoint", "broken", "holds files of card b")


def test_sources_that_a_step_may_rewrite_are_not_build_output(project):
    config = CONFIG.replace('steps = ["lint"', 'steps = ["tidy", "lint"')
    epic = begin(project, config=config + '[checks.tidy]\nrun = "true"\nwrites = ["src/"]\n')
    epic.claim("a", "src/a.txt")
    epic.write("src/a.txt", "new\n")
    epic.run("commit", "--card", "a", "-m", "a")
    expect(epic, "no-build-per-edit", "holds")


@pytest.mark.parametrize(
    ("path", "claim"), [("gen/types.txt", "generated-untouched"), ("data/rows.txt", "storage-untouched")]
)
def test_restoring_an_edit_does_not_make_it_the_original(epic, path, claim):
    epic.write(path, "by hand\n")
    epic.commit("Edit")
    epic.run("restore", "--source", "HEAD", "--path", path)
    expect(epic, claim, "unknown", path)
    epic.write("../copy", "from somewhere\n")
    epic.run("restore", "--copy", "../copy", "--path", path)
    expect(epic, claim, "unknown", path)
    epic.run("restore", "--source", "HEAD^", "--path", path)
    epic.commit("Put it back")
    expect(epic, claim, "holds")


def test_a_card_that_was_undone_may_be_done_again(epic):
    epic.claim("a", "src/a.txt")
    epic.write("src/a.txt", "wrong\n")
    epic.run("card.done", "a")
    epic.run("card.undo", "a")
    epic.run("card.claim", "a")
    epic.write("src/a.txt", "right\n")
    epic.run("card.done", "a")
    expect(epic, "restores-original", "holds")


def test_a_boundary_that_could_run_nothing_is_no_validation(project):
    epic = begin(project, config=CONFIG.replace("! grep", "no-such-tool"))
    epic.run("boundary", code=3)
    expect(epic, "validation-ran-once", "unknown")


def test_litter_and_our_own_reports_are_not_strays(project):
    epic = begin(project, "/out/\n__pycache__/\n", CONFIG.replace('["out/", "gen/"]', '["gen/"]'))
    epic.write("gen/__pycache__/types.pyc")
    epic.run("boundary", "--junit", "out/junit.xml")
    assert epic.ask("audit")["status"] == "ok"


def test_a_generated_file_may_be_deleted_by_its_build_alone(project):
    config = CONFIG.replace("mkdir -p out", "rm -f out/old.html")
    epic = begin(project, config=config, files={"out/old.html": "old\n", "out/kept.html": "kept\n"})
    epic.run("boundary")
    expect(epic, "generated-untouched", "holds")
    (epic / "out/kept.html").unlink()
    expect(epic, "generated-untouched", "unknown", "out/kept.html")


def test_restoring_an_ignored_file_from_a_copy_does_not_clear_it(project):
    epic = begin(project, "/data/\n")
    epic.write("../copy", "by hand\n")
    epic.run("restore", "--copy", "../copy", "--path", "data/rows.txt")
    expect(epic, "storage-untouched", "unknown", "data/rows.txt: restored from")


def test_a_closed_cards_commit_of_a_file_that_has_passed_on(epic):
    epic.claim("a", "src/")
    epic.run("card.done", "a")
    epic.claim("b", "src/b.txt")
    epic.write("src/b.txt", "b's work\n")
    commit_as(epic, "a")
    expect(epic, "ownership-disjoint", "unknown", "passed to card b")
