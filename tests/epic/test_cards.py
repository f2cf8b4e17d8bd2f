import pytest

from support.cues import Probe, owed, printed


def states(project):
    return {card["id"]: card["status"] for card in project.ask("card.list")["cards"]}


def test_adding_a_card_starts_an_epic_and_says_so(project):
    assert "was started at HEAD" in project.run("card.add", "a").out
    assert "started" not in project.run("card.add", "b").out
    project.run("card.add", "a", code=4)


def test_owned_patterns_are_relative_to_the_working_folder(project):
    project.write("src/keep")
    flags = ["--owns", "a.ts", "--owns", "../docs/", "--owns", "/top.md", "--owns", "!lib\\old"]
    assert project.ask("card.add", "a", *flags, cwd="src")["card"]["owns"] == [
        "src/a.ts",
        "docs/",
        "top.md",
        "!src/lib/old",
    ]
    project.run("card.add", "b", "--owns", "../x", code=2)


@pytest.mark.parametrize("same_card", [True, False])
def test_of_racing_claims_one_wins(project, same_card):
    cards = ["c0"] * 8 if same_card else [f"c{number}" for number in range(8)]
    for card in set(cards):
        project.run("card.add", card, "--owns", "src/")
    racers = [project.start("card.claim", card, "--worker", f"w{n}") for n, card in enumerate(cards)]
    assert sorted(racer.finish().code for racer in racers) == [0] + [4] * 7
    assert [event["kind"] for event in project.ask("log")["events"]].count("refused") == 7


@pytest.mark.parametrize("body", [[], ["--body", "A decision."]])
def test_overlap_in_files_that_do_not_exist_yet_is_refused_with_a_line_that_runs(project, body):
    project.write("docs/keep")
    project.run("card.add", "a", "--owns", "src/**/*.ts", "--title", "- it's a", *body)
    project.run("card.add", "b", "--owns", "src/new/", *body)
    project.run("card.claim", "a")
    refusal = project.inv("card.claim", "b", code=4, cwd="docs")
    assert "card a (active)" in refusal.err
    project.shell(printed(refusal, "inv escalate"), cwd="docs")
    assert states(project) == {"a": "blocked", "b": "blocked"}


def test_disjoint_files_in_one_folder_get_no_warning(project):
    project.claim("a", "src/a.ts")
    project.run("card.add", "b", "--owns", "src/*.md")
    assert project.ask("card.claim", "b")["warnings"] == []


def test_after_is_respected_and_is_no_dead_end(project):
    project.run("card.add", "a")
    project.run("card.add", "b", "--after", "a")
    project.run("card.drop", "a")
    project.shell(printed(project.inv("card.claim", "b", code=4), "inv card.amend"))
    project.run("card.claim", "b")


def test_amend_replaces_the_fields_given_and_checks_overlap(project):
    project.claim("a", "a.txt", body="Kept.")
    project.claim("b", "b.txt")
    refusal = project.run("card.amend", "a", "--owns", "*.txt", code=4)
    project.run("card.amend", "a", "--owns", "c.txt", "--title", "New")
    card = project.ask("card.list")["cards"][0]
    assert (card["owns"], card["title"], card["body"]) == (["c.txt"], "New", "Kept.")
    project.shell(printed(refusal, "epicgate escalate"))


def test_done_needs_a_pass_on_the_present_bytes(project):
    probe = Probe(project)
    project.claim("a", "src/a.txt")
    project.write("src/a.txt", "good\n")
    project.run("narrow", "--card", "a")
    project.write("src/a.txt", "BAD\n")
    project.run("card.done", "a", code=1)
    assert states(project) == {"a": "active"}
    project.write("src/a.txt", "mended\n")
    project.run("narrow", "--card", "a")
    project.write("src/b.txt", "a sibling's edit\n")
    project.run("card.done", "a")
    assert [run[0] for run in probe.runs] == ["good", "BAD", "mended"]
    project.run("card.claim", "a")
    assert states(project) == {"a": "active"}


def test_a_deferred_check_goes_to_the_boundary(project):
    Probe(project)
    project.claim("a", "src/a.txt")
    project.write("src/a.txt", "BAD\n")
    project.run("card.done", "a", "--defer", "probe", code=2)
    assert owed(project.ask("card.done", "a", "--defer", "probe", "--reason", "needs a GPU")) == ["probe"]
    assert "needs a GPU" in project.run("status").out
    project.run("boundary", code=1)


def test_take_over_saves_the_work_and_shuts_out_the_old_worker(project):
    Probe(project)
    project.claim("a", "src/")
    project.write("src/new.txt", "abandoned\n")
    saved = project.ask("card.claim", "a", "--take-over", "--worker", "second")["card"]["latest"]
    project.git("gc", "-q", "--prune=now")
    assert project.history("show", f"{saved}:src/new.txt") == "abandoned"
    for flags in ([], ["--worker", "first"]):
        project.run("card.done", "a", *flags, code=4)
        project.run("commit", "--card", "a", "-m", "x", *flags, code=4)
    project.run("card.done", "a", "--worker", "second")


def test_undo_puts_back_one_card_and_can_be_undone(project):
    Probe(project, files={"src/gone.txt": "gone\n"})
    project.write("src/a.txt", "uncommitted at the claim\r\n")
    project.claim("a", "src/a.txt", "src/gone.txt", "src/new/")
    project.claim("b", "src/b.txt")
    for path in ("src/a.txt", "src/new/c.txt", "src/b.txt"):
        project.write(path, "edited\n")
    (project / "src/gone.txt").unlink()
    dropped = project.run("card.drop", "a")
    assert project.read("src/a.txt") == "edited\n"

    undone = project.shell(printed(dropped, "epicgate card.undo"))

    assert (project / "src/a.txt").read_bytes() == b"uncommitted at the claim\r\n"
    assert (project.read("src/gone.txt"), project.read("src/b.txt")) == ("gone\n", "edited\n")
    assert not (project / "src/new").exists()
    assert f"(blob {project.git('hash-object', 'src/gone.txt')[:12]})" in undone.out
    project.run("card.undo", "a")  # asking twice does not bring the work back
    assert not (project / "src/new").exists()
    project.shell(printed(undone, "epicgate card.undo a --redo"))
    assert project.read("src/a.txt") == project.read("src/new/c.txt") == "edited\n"
    assert not (project / "src/gone.txt").exists()


def test_undo_handles_a_file_that_became_a_folder(project):
    Probe(project, files={"lib": "a file\n"})
    project.claim("a", "lib")
    (project / "lib").unlink()
    project.write("lib/deep/x")
    project.run("card.undo", "a")
    assert project.read("lib") == "a file\n"


def test_undo_refuses_where_others_built_on_the_files(project):
    Probe(project)
    for card in ("first", "second"):
        project.claim(card, "src/a.txt")
        project.write("src/a.txt", f"{card}\n")
        project.run("card.done", card)
    project.shell(printed(project.run("card.undo", "first", code=4), "epicgate card.undo"))
    project.write("src/a.txt", "by hand\n")
    assert "not the card's" in project.run("card.undo", "first", code=4).err
    project.write("src/a.txt", "first\n")
    project.run("card.undo", "first")
    assert project.read("src/a.txt") == "a\n"


@pytest.mark.parametrize("how", ["reopen", "amend"])
def test_a_card_that_comes_to_anothers_finished_work_does_not_undo_it(project, how):
    Probe(project)
    project.claim("a", "src/a.txt", *(["src/b.txt"] if how == "reopen" else []))
    project.write("src/a.txt", "mine\n")
    if how == "reopen":
        project.run("card.done", "a")
    project.claim("b", "src/b.txt")
    project.write("src/b.txt", "theirs\n")
    project.run("card.done", "b")
    project.run(*(["card.claim", "a"] if how == "reopen" else ["card.amend", "a", "--owns", "src/"]))
    assert [file["path"] for file in project.ask("narrow", "--card", "a")["files"]] == ["src/a.txt"]
    project.run("card.undo", "a")
    assert (project.read("src/a.txt"), project.read("src/b.txt")) == ("a\n", "theirs\n")


def test_following_status_leads_to_a_finished_epic(project):
    Probe(project, more="[boundary]\nsteps = ['probe']")
    project.run("card.add", "b", "--owns", "src/b.txt", "--after", "a")
    project.run("card.add", "a", "--owns", "src/a.txt")
    project.write("stray.txt")
    assert project.ask("status")["unowned"] == ["stray.txt"]
    project.commit()
    followed = []
    while (now := project.ask("status"))["epic"]:
        followed.append(now["next"][now["next"].index("epicgate") :])
        project.shell(followed[-1])
    steps = ["card.claim a", "card.done a", "card.claim b", "card.done b", "boundary", "finish"]
    assert followed == [f"epicgate {step}" for step in steps]


def test_each_worktree_has_its_own_epic(project):
    project.claim("a", "src/")
    project.git("worktree", "add", "-q", "../other")
    assert project.ask("card.list", cwd="../other")["cards"] == []
    project.run("card.add", "a", "--owns", "src/", cwd="../other")
    project.run("card.claim", "a", cwd="../other")


def test_a_flag_that_a_refusal_says_to_add_works_as_printed(project):
    project.run("card.add", "#7", "--owns", "new")
    project.run("card.claim", "#7", "--worker", "agent one")
    project.write("new")
    card = printed(project.run("commit", "-m", "x", "new", code=4), "--card")
    worker = printed(project.shell(f"epicgate commit -m x {card} --worker two", code=4), "--worker")
    project.shell(f"epicgate commit -m x {card} {worker}")
