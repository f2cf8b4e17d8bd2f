"""Tests how an export's bytes become cards, and how a body becomes fields."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from epicgate.errors import Invalid
from epicgate.trackers import directives, documents
from epicgate.trackers.formats import READERS
from epicgate.trackers.merge import read_entries

SAMPLES = Path(__file__).parent / "samples"
FILES = sorted(path for path in SAMPLES.rglob("*") if path.is_file())
KNOWN = directives.KnownNames(
    {"a", "b"}.__contains__, {"db", "ghidra"}.__contains__, {"My Docs/a.md"}.__contains__
)
thorough = settings(max_examples=200, deadline=None, database=None)


def entries(value, chosen=None, name="export"):
    text = value if isinstance(value, str) else json.dumps(value)
    return read_entries([documents.parse(text, name)], chosen)[1]


@pytest.mark.parametrize("sample", FILES, ids=lambda path: path.name)
def test_encodings_line_ends_and_names_make_no_difference(sample, tmp_path):
    def read(raw):
        (tmp_path / "export").write_bytes(raw)
        return read_entries(documents.read("export", str(tmp_path)), None)

    text = f"\n{sample.read_text()}"
    expected = read(text.encode())
    assert expected[1]
    for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32"):
        for ending in ("\n", "\r\n", "\r"):
            assert read(text.replace("\n", ending).encode(encoding)) == expected
    with pytest.raises(Invalid, match=r"export:\d+: byte 0x.. is not valid UTF-8"):
        read(text.encode("cp1252"))


@pytest.mark.parametrize(
    ("body", "owns"),
    [
        ("Owns: src/a/, src/b.ts", ["src/a/", "src/b.ts"]),
        ("OWNS:src/a/;src/b.ts.", ["src/a/", "src/b.ts"]),
        ("  * owns : src/a/ src/b.ts", ["src/a/", "src/b.ts"]),
        ("1. **Owns:** **/*.md and src/**", ["**/*.md", "src/**"]),
        ("- [ ] __Owns__: `a b.ts`, `c,d.ts` (both new)", ["a b.ts", "c,d.ts"]),
        ("**Owns: src/a/**", ["src/a/"]),
        ("> \u2022 Owns:\xa0\u201ca b.ts\u201d", ["a b.ts"]),
        ("Owns: src/*.{ts,js}, !src/x.ts", ["src/*.{ts,js}", "!src/x.ts"]),
        ("Owns: app/(shop)/[id].tsx (new)", ["app/(shop)/[id].tsx"]),
        ("Owns: (shop)/a.ts", ["(shop)/a.ts"]),
        ("Owns: My Docs/a.md", ["My Docs/a.md"]),
        ("Owns: `a.ts` and nothing else", ["a.ts"]),
        ("Owns: `a.ts`, b.ts c.ts", ["a.ts", "b.ts", "c.ts"]),
        ("Owns: `a.ts` only", ["a.ts"]),
        ('Owns: ["a.ts", "b.ts"]', ["a.ts", "b.ts"]),
        ("Owns: a.ts\r\nOwns: b.ts\r\n", ["a.ts", "b.ts"]),
        ("Owns:\n\n- a.ts - the parser\n- b.ts\n\n- not this", ["a.ts", "b.ts"]),
        ("- Owns:\n  - a.ts\n- Notes", ["a.ts"]),
        ("### Owns\n\na.ts\nb.ts\n\n### Needs\n\n_No response_", ["a.ts", "b.ts"]),
        ("Owns:\n```text\na.ts\nb.ts\n```\nc.ts", ["a.ts", "b.ts"]),
        ("Owns: none", []),
        ("Owns:\nThe rest is prose.", []),
        ("```\nOwns: a.ts\n```\n<!--\nOwns: b.ts\n-->\nHe owns: c.ts", []),
    ],
)
def test_owns_lines_as_people_write_them(body, owns):
    assert directives.read(body, KNOWN) == (owns, [], [], [])


@pytest.mark.parametrize(
    ("body", "needs", "after"),
    [
        ("Needs: ghidra, db:write", ["ghidra", "db:write"], []),
        ("needs: `db` (write) and other: Write", ["db:write", "other:write"], []),
        ("After: a b", [], ["a", "b"]),
        ("- After: #12 (the schema), #13 and a.", [], ["#12", "#13", "a"]),
        ("After: not-yet-imported", [], ["not-yet-imported"]),
    ],
)
def test_needs_and_after_lines(body, needs, after):
    assert directives.read(body, KNOWN) == ([], needs, after, [])


def test_bare_words_are_paths_but_worth_a_warning():
    found = directives.read("Owns: a.ts, src tests", KNOWN)
    assert found.owns == ["a.ts", "src", "tests"]
    assert "'src tests' is read as 2 paths" in found.warnings[0]


def test_a_sentence_fills_nothing_and_says_so():
    found = directives.read("Before: red\nAfter: blue, with a border\nNeeds: more tests", KNOWN)
    assert (found.needs, found.after, len(found.warnings)) == ([], [], 2)


@pytest.mark.parametrize(
    ("export", "expected"),
    [
        ({"task": {"id": "t_2", "status": "review"}, "parents": ["t_1"]}, [("t_2", "todo", ("t_1",))]),
        (
            [
                {"id": "a", "assignee": None, "status": "archived", "completed_at": 17},
                {"id": "b", "status": "archived"},
            ],
            [("a", "done", None), ("b", "dropped", None)],
        ),
        ([{"number": 1, "state": "CLOSED", "stateReason": "NOT_PLANNED"}], [("1", "dropped", None)]),
        ([{"number": 2, "blockedBy": {"nodes": [{"number": 1}]}}], [("2", None, ("1",))]),
        (
            '[{"number":1,"pull_request":{"url":"x"}}][{"id":99,"number":2,"state":"open"}]',
            [("2", "todo", None)],
        ),
        ({"id": "bd-1", "status": "in_qa", "dependencies": None}, [("bd-1", "todo", ())]),
        ('{"uuid":"u","depends":"v,w"},\n{"uuid":"r","status":"recurring"}', [("u", None, ("v", "w"))]),
        ("---\nid: 1.10\ntitle: No\ndependencies:\n---", [("1.10", None, ())]),
        ('[cards.a]\nafter = "b"\n[cards.b]', [("a", None, ("b",)), ("b", None, None)]),
        ({"Cards": [{"ID": 7, "Title": None, "Owns": "", "Status": ""}]}, [("7", None, None)]),
        (
            '{"_type":" Issue","id":"a"}\n{"_type":"new kind","id":"b","title":"B"}',
            [("a", "todo", ()), ("b", "todo", ())],
        ),
        ("[]", []),
    ],
)
def test_the_trackers_other_shapes(export, expected):
    assert [(entry.id, entry.status, entry.fields.after) for entry in entries(export)] == expected


@pytest.mark.parametrize(
    ("export", "says"),
    [
        (" \n", "export is empty"),
        ([{"id": "a"}, {"title": "x"}], "row 2: `id` is missing"),
        ([{"id": "a"}, {"id": "a", "title": "x"}], "row 2: the id a is already used by export, row 1"),
        ([{"id": "a"}, "b"], "row 2: expected a card"),
        ([{"id": "a", "body": ["x"]}], "row 1: `body` must be text, not a list"),
        ([{"id": "a", "own": ["x"]}], "nearest field is `owns`"),
        ([{"id": "a", "status": "maybe"}], "'maybe' is not a status"),
        ([{"title": "x", "state": "OPEN"}], "`number` is missing"),
        ('{"id":"a"}\n{"id":"b"\n{"id":"c"}', "from line 2: not valid JSON"),
        ("[[cards]]\nid = a", "line 2"),
        ("---\nid: a\ntitle: x: y\n---\n", "line 3: the front matter is not valid YAML"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_export_names_the_row_and_the_cause(export, says):
    with pytest.raises(Invalid) as raised:
        entries(export)
    assert says in raised.value.message


@seed(1)
@thorough
@given(st.text(min_size=1))
def test_a_body_stays_word_for_word(body):
    exports = [
        [{"id": "a", "body": body}],
        [{"id": "a", "body": body, "assignee": None}],
        [{"number": 1, "body": body}],
        {"_type": "issue", "id": "a", "description": body},
        {"uuid": "a", "annotations": [{"description": body}]},
        '[[cards]]\nid = "a"\nbody = "{}"'.format("".join(f"\\U{ord(each):08x}" for each in body)),
    ]
    for export in exports:
        assert entries(export)[0].fields.body == body


keys = st.sampled_from(
    [
        "id",
        "uuid",
        "number",
        "task",
        "cards",
        "title",
        "body",
        "status",
        "owns",
        "parents",
        "_type",
        "dependencies",
        "depends",
        "annotations",
        "blockedBy",
        "nodes",
        "description",
    ]
)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=5),
    max_leaves=12,
)


@seed(2)
@thorough
@given(anything)
def test_any_json_gives_sound_entries_or_a_clear_error(value):
    for chosen in (None, *READERS):
        try:
            assert all(isinstance(entry.id, str) for entry in entries(json.dumps(value), chosen))
        except Invalid as error:
            assert error.message.startswith("export")


@seed(3)
@thorough
@given(
    st.sampled_from(FILES),
    st.integers(0, 700),
    st.integers(0, 30),
    st.text("\n\"'`[]{}:,-*#&!@ a\0", max_size=5),
)
def test_a_damaged_sample_never_crashes_and_yields_no_empty_field(sample, at, cut, noise):
    text = sample.read_text()
    with suppress(Invalid):
        for entry in entries(text[:at] + noise + text[at + cut :]):
            found = directives.read(entry.fields.body or "", KNOWN)
            assert all([entry.id, *found.owns, *found.needs, *found.after])
