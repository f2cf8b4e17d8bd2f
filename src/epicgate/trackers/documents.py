"""Turns a file, a folder or standard input into rows, whichever tracker wrote them."""

import json
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import yaml

from epicgate.config.text import advice_for, decode, line_at_fault, read_text
from epicgate.errors import Invalid
from epicgate.trackers.rows import MEND, Row

LARGEST = 64 << 20
_LISTS = ("cards", "card", "tasks", "issues", "items")
_CARD_KEYS = ("id", "title", "body", "status", "owns", "needs", "after", "records")
_SUFFIXES = (".md", ".json", ".jsonl", ".ndjson", ".toml")
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff\x1a]*")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n*(.*)", re.DOTALL | re.MULTILINE)
# Backlog.md writes `assignee: @name`, which YAML forbids.
_PEOPLE = re.compile(r"^(assignee|reporter):.*(\n[ \t]*- .*)*", re.MULTILINE)

_TASK_NAME = re.compile(r"[^\W\d][\w-]*-\d")
_LARGEST_CONFIG = 1 << 20


class ExportSyntax(StrEnum):
    """Names the syntax that an export is written in."""

    JSON = "json"
    TOML = "toml"
    MARKDOWN = "markdown"


class Document(NamedTuple):
    """Holds the rows of one exported file, and the syntax that it was written in."""

    syntax: ExportSyntax
    rows: list[Row]


def read(source: str, cwd: str) -> list[Document]:
    """Reads a file, the card files in a folder, or standard input if `source` is "-"."""
    if source == "-":
        return [parse(_standard_input(), "standard input")]
    in_folder = os.path.isdir(os.path.join(cwd, source))
    documents = []
    for name in _files_in(source, cwd) if in_folder else [source]:
        path = os.path.abspath(os.path.join(cwd, name))
        text = read_text(path, LARGEST, name, pipe=not in_folder)
        if not (in_folder and _is_backlog_note(path, text)):
            documents.append(_with_finished(parse(text, name), path))
    return documents


def _with_finished(document: Document, path: str) -> Document:
    """Notes in a Backlog.md task whether its project counts it as finished, which the file does not say."""
    for row in document.rows if document.syntax == ExportSyntax.MARKDOWN else ():
        row.values["finished"] = _is_finished(path, row.text("status") or "")
    return document


def parse(text: str, name: str) -> Document:
    """Parses the text as JSON, TOML or Markdown, whichever it is. Errors call it `name`."""
    if not text.strip():
        raise Invalid(f"{name} is empty.", "See whether the export failed. Nothing was imported.")
    try:
        match _syntax(text, name):
            case ExportSyntax.MARKDOWN:
                return Document(ExportSyntax.MARKDOWN, [_markdown(text, name)])
            case ExportSyntax.TOML:
                return Document(ExportSyntax.TOML, _toml(text, name))
            case _:
                return Document(ExportSyntax.JSON, _json(text, name))
    except RecursionError as error:
        raise Invalid(f"{name} is nested too deeply.", MEND) from error


def _standard_input() -> str:
    if sys.stdin is None or sys.stdin.isatty():
        raise Invalid("Nothing is piped to standard input.", "Pipe an export in, or name a file.")
    raw = sys.stdin.buffer.read(LARGEST + 1)
    if len(raw) > LARGEST:
        raise Invalid(f"Standard input is larger than {LARGEST >> 20} MiB.", "Export only the open cards.")
    return decode(raw, "standard input")


def _files_in(source: str, cwd: str) -> list[str]:
    """Returns the folder's Backlog.md tasks, or else its beads export, or else all its card files."""

    def listed(*parts: str, suffixes: tuple[str, ...] = (".md",)) -> list[str]:
        folder = os.path.normpath(os.path.join(source, *parts))
        full = os.path.join(cwd, folder)
        names = sorted(os.listdir(full) if os.path.isdir(full) else [], key=_by_number)
        return [
            os.path.join(folder, name)
            for name in names
            if name.lower().endswith(suffixes) and not name.lower().startswith((".", "readme."))
        ]

    for top in ("", "backlog", ".backlog"):
        if tasks := listed(top, "tasks") + listed(top, "completed"):
            return tasks
    for top in ("", ".beads"):
        if os.path.isfile(os.path.join(cwd, export := os.path.join(source, top, "issues.jsonl"))):
            return [export]
    if files := listed(suffixes=_SUFFIXES):
        return files
    raise Invalid(f"{source} holds no file of cards ({', '.join(_SUFFIXES)}).", "Name the export itself.")


def _by_number(name: str) -> str:
    """Returns a sort key that puts task-2 before task-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _syntax(text: str, name: str) -> ExportSyntax:
    start = text.lstrip()
    if start.startswith("---"):
        return ExportSyntax.MARKDOWN
    if start[0] in "{[" and not re.match(r"\[\[?\s*[A-Za-z][^\n\],]*\]", start):
        return ExportSyntax.JSON
    if name.lower().endswith(".md"):
        return ExportSyntax.MARKDOWN
    return ExportSyntax.JSON if name.lower().endswith((".json", ".jsonl", ".ndjson")) else ExportSyntax.TOML


def _json(text: str, name: str) -> list[Row]:
    records = [(line, record) for line, value in _json_values(text, name) for record in _records(value)]
    one_a_line = len({line for line, _ in records}) == len(records) > 1
    return [
        Row(f"{name}, row {number}" + (f" (line {line})" if one_a_line else ""), record)
        for number, (line, record) in enumerate(records, 1)
    ]


def _json_values(text: str, name: str) -> Iterator[tuple[int, object]]:
    """Yields each top-level JSON value with its line number.

    There may be many in a row, as in JSON Lines or the pages of `gh api --paginate`.
    """
    decoder = json.JSONDecoder(strict=False)
    at = counted = 0
    line = 1
    while (gap := _BETWEEN_VALUES.match(text, at)) and gap.end() < len(text):
        line, counted = line + text.count("\n", counted, gap.end()), gap.end()
        try:
            value, at = decoder.raw_decode(text, gap.end())
        except ValueError as error:
            near = text[getattr(error, "pos", gap.end()) :][:40].partition("\n")[0] or "the end"
            raise Invalid(f"{name}, from line {line}: not valid JSON: {error}, at: {near}", MEND) from error
        yield line, value


def _toml(text: str, name: str) -> list[Row]:
    try:
        table = tomllib.loads(text)
    except ValueError as error:
        what = "not valid TOML" if name.lower().endswith(".toml") else "neither JSON nor valid TOML"
        advice = advice_for(line_at_fault(text, error)[1])
        raise Invalid(f"{name}: {what}: {error}.", f"{advice} {MEND}" if advice else MEND) from error
    return [Row(f"{name}, row {number}", record) for number, record in enumerate(_records(table), 1)]


def _records(value: object, listed: bool = False) -> list[object]:
    """Returns the records in a list, in a table that holds the list, or in a table of cards by id."""
    if isinstance(value, dict) and not {"id", "uuid", "number", "task"} & {key.lower() for key in value}:
        lists = [each for key, each in value.items() if key.lower() in _LISTS]
        if lists:
            return [record for each in lists for record in _records(each, listed=True)]
    if isinstance(value, dict) and value and all(isinstance(each, dict) for each in value.values()):
        # Any file of settings is a table of tables too.
        has_cards = listed or any(key.lower() in _CARD_KEYS for each in value.values() for key in each)
        if has_cards and "task" not in value:
            return [{"id": key, **each} for key, each in value.items()]
    return value if isinstance(value, list) else [value]


def _markdown(text: str, name: str) -> Row:
    found = _FRONT_MATTER.match(text)
    if not found:
        raise Invalid(f"{name} does not begin with front matter between two --- lines.", MEND)
    front = _PEOPLE.sub(lambda people: "\n" * people[0].count("\n"), found[1])
    try:
        # Every value stays text: `id: 1.10` is not 1.1, and `title: No` is not false.
        fields = yaml.load(front, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = text.count("\n", 0, found.start(1)) + 1 + (mark.line if mark else 0)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise Invalid(f"{name}, line {line}: the front matter is not valid YAML: {problem}.", MEND) from error
    row = Row(name, fields)
    row.values = {key: None if value in ("null", "~") else value for key, value in row.values.items()}
    row.values["body"] = found[2]
    return row


def _is_backlog_note(path: str, text: str) -> bool:
    """Says whether a file among the tasks is something else, which Backlog.md never reads."""
    folder, name = os.path.split(path)
    among_tasks = os.path.basename(folder) in ("tasks", "completed") and name.lower().endswith(".md")
    return among_tasks and not _TASK_NAME.match(name) and not re.search(r"(?mi)^id[ \t]*:", text)


def plain_id(task_id: str) -> str:
    """Returns an id without its letter case and leading zeros, which Backlog.md changes freely."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", task_id.lower())


def _is_finished(path: str, status: str) -> bool:
    """Says whether a Backlog.md task is in completed/, or has the last status that its project lists."""
    folder = os.path.dirname(path)
    if os.path.basename(folder) == "completed":
        return True
    return status.strip().lower() == _last_status(os.path.dirname(folder))


def _last_status(top: str) -> str | None:
    places = (os.path.join(top, "config.yml"), os.path.join(os.path.dirname(top), "backlog.config.yml"))
    for path in filter(os.path.isfile, places):
        try:
            settings = yaml.load(read_text(path, _LARGEST_CONFIG), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise Invalid(f"{path} is not valid YAML, so its statuses are unknown.", "Mend it.") from error
        statuses = settings.get("statuses") if isinstance(settings, dict) else None
        if isinstance(statuses, list) and statuses:
            return str(statuses[-1]).strip().lower()
    return None
