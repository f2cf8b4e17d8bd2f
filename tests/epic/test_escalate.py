import re

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from epicgate.epic.conflicts.quotes import decision_section, quoted_words
from support.cues import Probe, printed

RECORD = "# 7. Dates\r\n## Context\r\nWhy.\r\n## Decision\r\n\r\nDates are stored\r\nin UTC.\r\n## Later\r\n"


@pytest.fixture
def rivals(project):
    """`holder` is active and has edited src/a.txt; `rival` wants that file too."""
    Probe(project, files={"adr.md": RECORD})
    project.claim("holder", "src/", body="Keep local time.\n```\n# <b>not markup</b>")
    project.run("card.add", "rival", "--owns", "src/a.txt", "--body", "See the record.", "--record", "adr.md")
    project.write("src/a.txt", "holder's\n")
    return project


def escalate(project, *flags, **options):
    return project.ask("escalate", "--card", "rival", "--against", "holder", *flags, **options)


def contents(project, answer):
    return [project.shell(version["show"]).out if version["show"] else None for version in answer["versions"]]


def states(project):
    return [card["status"] for card in project.ask("card.list")["cards"]]


def test_four_facts_pinned_and_no_file_changed(rivals):
    before = rivals.git("status", "--porcelain")
    answer = escalate(rivals)
    assert answer["cards"] == [{"id": "rival", "status": "todo"}, {"id": "holder", "status": "active"}]
    assert answer["files"] == ["src/a.txt"]
    assert [(each["quote"], each["source"]) for each in answer["decisions"]] == [
        ("Dates are stored\nin UTC.", "adr.md"),
        ("Keep local time.\n```\n# <b>not markup</b>", "body"),
    ]
    assert "written nothing" in answer["versions"][0]["origin"]
    assert answer["versions"][1]["blob"] == rivals.git("hash-object", "src/a.txt")
    assert (states(rivals), rivals.git("status", "--porcelain")) == (["blocked", "blocked"], before)
    rivals.write("src/a.txt", "overwritten")
    rivals.git("gc", "-q", "--prune=now")
    assert contents(rivals, answer) == ["a\n", "holder's\n"]


def test_the_report_is_four_sections_and_text_stays_text(rivals):
    from markdown_it import MarkdownIt

    html = MarkdownIt().render(rivals.inv("escalate", "--card", "rival", "--against", "holder").out)
    assert re.findall("<h2>(.*)</h2>", html) == [
        "1. Cards",
        "2. Contested files",
        "3. Decisions",
        "4. Versions",
    ]
    assert html.count("<h1>") == 1 and "<b>" not in html


@pytest.mark.parametrize(
    "flags",
    [
        ("--quote", "Dates are kept in UTC."),
        ("--against-quote", "eep local"),
        ("--quote", " "),
        ("--ours", "nope"),
        ("--path", "typo"),
    ],
)
def test_a_missing_or_false_fact_gives_no_report(rivals, flags):
    assert escalate(rivals, *flags, code=2)["error"]["next"]
    assert states(rivals) == ["active", "todo"]


def test_no_body_or_no_common_file_says_how_to_supply_it(rivals):
    rivals.run("card.add", "mute", "--owns", "src/")
    rivals.run("card.add", "apart", "--owns", "docs/", "--body", "Text.")
    assert (
        "card.amend mute --body"
        in rivals.run("escalate", "--card", "mute", "--against", "holder", code=2).err
    )
    assert "--path" in rivals.run("escalate", "--card", "apart", "--against", "holder", code=2).err


def test_overrides_are_used_and_the_working_copy_is_still_kept(rivals):
    (rivals.outside / "mine").write_text("rival's\n")
    answer = escalate(rivals, "--quote", "stored in UTC", "--ours", "../mine", "--theirs", "HEAD")
    assert [version["origin"] for version in answer["versions"]] == ["--ours ../mine", "--theirs HEAD"]
    assert contents(rivals, answer) == ["rival's\n", "a\n"]
    assert rivals.history("show", f"{answer['working_copy']}:src/a.txt") == "holder's"


@pytest.mark.parametrize("origin", ["its last commit", "its last snapshot"])
def test_a_finished_cards_version_is_its_own_not_the_working_copy(rivals, origin):
    if origin == "its last commit":
        rivals.run("commit", "--card", "holder", "-m", "Local time")
    rivals.run("card.done", "holder")
    rivals.run("card.claim", "rival")
    rivals.write("src/a.txt", "rival's\n")
    answer = escalate(rivals)
    assert [version["origin"] for version in answer["versions"]] == ["the working copy", origin]
    assert contents(rivals, answer) == ["rival's\n", "holder's\n"]
    rivals.run("resolve", "E1", "--keep", "rival", "--reason", "UTC")
    rivals.run("card.amend", "holder", "--body", "Overruled.")
    assert states(rivals) == ["done", "active"]


def test_neither_goes_on_until_the_loser_is_amended(rivals):
    escalate(rivals)
    rivals.run("resolve", "E1", "--keep", "nobody", "--reason", "x", code=2)
    saved = rivals.ask("resolve", "E1", "--keep", "rival", "--reason", "UTC")["snapshot"]
    assert rivals.history("show", f"{saved}:src/a.txt") == "holder's"
    for command in (("card.claim", "rival"), ("card.done", "holder"), ("boundary",)):
        assert "card.amend holder" in rivals.run(*command, code=4).err
    rivals.run("card.amend", "rival", "--title", "Amending the winner frees nobody")
    rivals.run("card.amend", "holder", "--owns", "src/", code=4)
    assert states(rivals) == ["blocked", "blocked"]
    rivals.run("card.amend", "holder", "--body", "The rest of src.")
    assert states(rivals) == ["active", "todo"]
    rivals.run("card.claim", "rival")


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        (("card.drop", "rival"), "dropped"),
        (("card.amend", "rival", "--after", "holder", "--owns", "src/a.txt"), "todo"),
    ],
)
def test_the_loser_may_be_dropped_or_wait_its_turn(rivals, ending, status):
    escalate(rivals)
    rivals.run("resolve", "E1", "--keep", "holder", "--reason", "local")
    rivals.run(*ending)
    assert states(rivals) == ["active", status]


@pytest.mark.parametrize(
    ("text", "section"),
    [
        ("## Decision\nA\n### Detail\nB\n## Next\nC", "A\n### Detail\nB"),
        ("Decision\n--------\nA\n\nNext\n----\nB", "A"),
        ("```\n## Decision\nno\n```\n# 2. **DECISION:**\nyes", "yes"),
        ("## Decision drivers\nno\n## Decision Outcome\nyes", "yes"),
        ("No heading, though a decision.", ""),
    ],
)
def test_the_decision_section(text, section):
    assert decision_section(text) == section


@seed(1)
@given(st.lists(st.text("abc.é#`", min_size=1), min_size=1), st.data())
def test_any_wrapping_of_a_quote_is_found_and_no_changed_word(words, data):
    gaps = st.sampled_from([" ", "\n", "\n  ", "\t", "\n> ", "\xa0"])
    text = "".join(word + data.draw(gaps) for word in words)
    start = data.draw(st.integers(0, len(words) - 1))
    assert quoted_words(text, " ".join(words[start:]))
    assert not quoted_words(text, " ".join([*words[start:], "not"]))
    assert decision_section(text) in text


def test_a_ruling_says_when_the_losers_version_is_still_on_disk(rivals):
    escalate(rivals)
    ruling = rivals.run("resolve", "E1", "--keep", "rival", "--reason", "UTC", cwd="src")
    assert rivals.read("src/a.txt") == "holder's\n"
    rivals.shell(printed(ruling, "epicgate restore"), cwd="src")
    assert rivals.read("src/a.txt") == "a\n"


@pytest.mark.parametrize("winner", ["rival", "holder"], ids=["wrote nothing", "finished earlier"])
def test_a_rulings_restore_line_takes_back_the_losers_work_and_no_other(rivals, winner):
    rivals.run("card.done", "holder")
    rivals.claim("between", "src/a.txt")
    rivals.write("src/a.txt", "holder's\nbetween's\n")
    rivals.run("card.done", "between")
    rivals.claim("loser", "src/a.txt")
    rivals.write("src/a.txt", "loser's\n")
    rivals.run("escalate", "--card", winner, "--against", "loser")
    rivals.shell(printed(rivals.run("resolve", "E1", "--keep", winner, "--reason", "x"), "epicgate restore"))
    assert rivals.read("src/a.txt") == "holder's\nbetween's\n"


@pytest.mark.parametrize(("owns", "left"), [("src/a.txt", []), ("src/", ["src/", "!src/a.txt"])])
def test_a_ruling_takes_the_file_from_the_losers_paths(rivals, owns, left):
    rivals.run("card.amend", "rival", "--owns", owns)
    escalate(rivals, "--path", "src/a.txt")
    rivals.run("resolve", "E1", "--keep", "holder", "--reason", "UTC")
    assert {card["id"]: card["owns"] for card in rivals.ask("card.list")["cards"]}["rival"] == left


def test_a_ruling_warns_if_the_winners_own_pattern_excludes_the_file(rivals):
    rivals.run("card.amend", "rival", "--owns", "**", "--owns", "!src/")
    escalate(rivals, "--path", "src/a.txt")
    ruling = rivals.run("resolve", "E1", "--keep", "rival", "--reason", "UTC")
    assert "cannot take src/a.txt" in ruling.err
    assert "owns no contested file" in ruling.out


@pytest.mark.parametrize(
    ("record", "quote", "printed_as"),
    [
        ("1. **Dates are\nUTC.** Always.", "Dates are UTC. Always.", "**Dates are UTC.** Always."),
        ("Use _only __one__ zone_ here", "Use only one zone here", "Use _only __one__ zone_ here"),
        ("Dates are UTC.", "**Dates** are UTC.", "Dates are UTC."),
        ("We **never use tabs** here", "tabs here", "**never use tabs** here"),
        ("***Local* time** wins", "Local time wins", "***Local* time** wins"),
        ("**Never _local_**, *nor **UTC***", "Never local, nor UTC", "**Never _local_**, *nor **UTC***"),
        ("**Rule:**Use tabs", "Rule:Use tabs", "**Rule:**Use tabs"),
        ("日付は**UTC**です", "日付はUTCです", "日付は**UTC**です"),
        ("Own src/**/*.ts and lib/**/*.ts", "Own src//.ts and lib//.ts", None),
        ("It is 2*3*4", "It is 234", None),
        ("Keep snake_case_names", "Keep snakecasenames", None),
        ("It is a * b * c", "It is a b c", None),
        ("Match `**/a**` only", "Match `/a` only", None),
    ],
)
def test_a_quote_may_differ_by_emphasis_alone(record, quote, printed_as):
    assert quoted_words(record, quote) == printed_as


def test_both_decisions_are_in_each_refusal_and_in_status(rivals):
    escalate(rivals)
    for said in (
        rivals.run("card.done", "holder", code=4),
        rivals.run("boundary", code=4),
        rivals.run("status"),
    ):
        assert "rival: Dates are stored in UTC." in said.text and "holder: Keep local time." in said.text


def test_keeping_both_lets_both_edit_the_contested_file(rivals):
    escalate(rivals)
    rivals.run("resolve", "E1", "--reason", "x", code=2)
    rivals.run("resolve", "E1", "--both", "--keep", "rival", "--reason", "x", code=2)
    answer = rivals.ask("resolve", "E1", "--both", "--reason", "A rename serves both.")
    assert (answer["escalation_status"], answer["kept"], answer["loser"]) == ("settled", None, None)
    assert states(rivals) == ["active", "todo"]
    rivals.run("card.claim", "rival")
    rivals.write("src/a.txt", "holder's\nrival's\n")
    rivals.run("commit", "--card", "holder", "-m", "Holder")
    assert rivals.git("show", "HEAD:src/a.txt") == "holder's"
    for card in ("holder", "rival"):
        rivals.run("card.done", card)
    assert "both cards were kept. A rename serves both." in rivals.run("report").out


def test_a_brief_says_who_owns_what(rivals):
    brief = " ".join(rivals.run("brief", "rival").out.split())
    assert "holder (active): src/" in brief and "first finish all that does not depend on it" in brief


def test_a_card_with_only_a_title_is_quoted_by_that(rivals):
    rivals.run("card.amend", "rival", "--title", "Store dates in UTC", "--body", "", "--record", "")
    decision = escalate(rivals)["decisions"][0]
    assert (decision["quote"], decision["source"]) == ("Store dates in UTC", "title")


def test_a_blocked_card_gets_its_lost_work_back(rivals):
    rivals.run("narrow", "--card", "holder")
    escalate(rivals)
    rivals.git("checkout", "--", ".")
    rivals.git("clean", "-fdq")
    rivals.shell(printed(rivals.run("status"), "epicgate card.recover"))
    assert rivals.read("src/a.txt") == "holder's\n"
