"""Who holds which card."""

from epicgate.guard import card_holders

LATER = "src/later/e.ts"


def test_sub_agents_of_one_session_are_told_apart(tree, monkeypatch):
    monkeypatch.setenv("EPICGATE_CARD", "later")
    tree.claim("later", "boss/one")
    assert tree.edit(LATER, "boss/one") == ""
    for agent in ("boss", "boss/two", "another/one"):
        assert "not seen to claim" in tree.edit(LATER, agent)
    assert tree.edit("src/free/d.ts", "boss/two") == ""


def test_a_claim_is_seen_however_it_is_typed(tree):
    assert not tree.shell('C=later; cd src && uv run inv gate.card.claim --worker "Ada L" "$C" | tail', "ada")
    tree.project.run("card.claim", "later", "--worker", "Ada L")
    assert tree.edit(LATER, "ada") == "" and "later (active)" in tree.edit(LATER, "me")


def test_a_claim_on_a_held_card_gives_nothing(tree):
    tree.claim("theirs", "me", code=4)
    assert tree.edit("src/theirs/c.ts", "me")
    assert tree.edit("src/theirs/c.ts", "other") == ""


def test_a_refused_claim_does_not_count_when_someone_else_later_succeeds(tree):
    tree.project.run("card.amend", "later", "--owns", "src/later/", "--owns", "docs/")
    tree.claim("later", "early", code=4)
    tree.project.run("card.drop", "theirs")
    tree.project.run("card.claim", "later")
    assert tree.edit(LATER, "early")


def test_of_two_named_claims_in_flight_the_winner_holds(tree):
    for name in ("ada", "bob"):
        assert not tree.shell(f"inv card.claim later --worker {name}", name)
    tree.project.run("card.claim", "later", "--worker", "ada")
    tree.project.run("card.claim", "later", "--worker", "bob", code=4)
    assert tree.edit(LATER, "bob") and not tree.edit(LATER, "ada")


def test_nameless_claims_take_turns(tree, monkeypatch):
    assert not tree.shell("inv card.claim later", "ada")
    assert "Another agent is claiming" in tree.shell("inv card.claim later", "bob")
    monkeypatch.setattr(card_holders, "_PENDING_SECONDS", 0)  # ada's never ran
    tree.claim("later", "bob")
    assert tree.edit(LATER, "ada") and not tree.edit(LATER, "bob")


def test_a_mention_or_a_refused_line_claims_nothing(tree):
    for line in (
        "echo inv card.claim later",
        "inv card.claim later --help",
        "inv card.claim later; git stash",
    ):
        tree.shell(line, "ada")
    tree.project.run("card.claim", "later")
    assert tree.edit(LATER, "ada")


def test_the_printed_take_over_moves_the_files_to_the_new_worker(tree):
    line = tree.edit("src/theirs/c.ts", "new").rpartition("given to you: ")[2]
    assert not tree.shell(line, "new")
    assert tree.edit("src/theirs/c.ts", "new")
    tree.project.shell(line)
    assert tree.edit("src/theirs/c.ts", "other") and not tree.edit("src/theirs/c.ts", "new")


def test_a_take_over_from_a_terminal_ends_the_old_holding(tree):
    tree.project.run("card.claim", "mine", "--take-over", "--worker", "person")
    assert tree.edit("src/mine/a.ts", "me")


def test_the_environment_names_a_card_that_was_claimed_for_the_agent(tree, monkeypatch):
    tree.project.run("card.claim", "later")
    assert tree.edit(LATER, "launched")
    monkeypatch.setenv("KANBAN_TASK", "later")
    assert tree.edit(LATER, "launched") == ""
