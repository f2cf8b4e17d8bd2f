"""Reads each tracker's rows as cards, according to what that tracker's fields mean."""

import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches

from epicgate.epic.cards import Fields
from epicgate.state.records import CardStatus
from epicgate.trackers.documents import Document, ExportSyntax
from epicgate.trackers.rows import Row, TrackerCard

# Work in progress is `todo` too: only card.claim gives a card to a worker.
_STATUSES = {
    CardStatus.TODO: "todo open pending triage ready scheduled running inprogress active blocked review "
    "deferred pinned hooked waiting draft",
    CardStatus.DONE: "done closed completed",
    CardStatus.DROPPED: "dropped deleted archived tombstone cancelled canceled wontdo notplanned duplicate",
}
_MEANINGS = {word: status for status, words in _STATUSES.items() for word in words.split()}
_PLAIN_KEYS = ("id", "status", *Fields._fields)
_BEADS_SECTIONS = {"design": "Design", "acceptance_criteria": "Acceptance criteria", "notes": "Notes"}
_BEADS_BLOCKING = ("blocks", "conditional-blocks", "waits-for")


def detect(document: Document) -> str:
    """Returns the name in READERS of the tracker that wrote the document, judged by its fields."""

    def any_has(*keys: str) -> bool:
        return any(row.has(*keys) for row in document.rows)

    if document.syntax == ExportSyntax.MARKDOWN:
        return "backlog"
    if document.syntax == ExportSyntax.TOML or any_has("owns", "after", "needs", "records"):
        return "plain"
    if any_has("uuid"):
        return "taskwarrior"
    if any_has("number") or (not any_has("id", "task", "_type") and any_has("state")):
        return "github"
    if any_has("_type", "issue_type", "dependencies") or (any_has("description") and not any_has("body")):
        return "beads"
    return "hermes" if any_has("task", "assignee", "parents") else "plain"


def _entry(row: Row, card_id: str, word: str | None, fields: Fields, custom: bool = False) -> TrackerCard:
    """Builds a card, with the tracker's status `word` translated into ours.

    With `custom`, the tracker lets a team invent statuses, so an unknown one is a warning and not an error.
    """
    status = _MEANINGS.get(re.sub(r"[\W_]", "", word or "").lower())
    if status or not (word or "").strip():
        return TrackerCard(row.where, card_id, status, fields)
    if not custom:
        raise row.bad(f"'{word}' is not a status; use todo, done or dropped")
    return TrackerCard(
        row.where, card_id, CardStatus.TODO, fields, (f"The status '{word}' is read as todo.",)
    )


def _plain(row: Row) -> TrackerCard:
    unknown = [key for key in row.values if key not in _PLAIN_KEYS]
    for key in unknown:
        # A misspelt `owns` would silently leave files unguarded. `owner` is another word.
        if key != "owner" and (nearest := get_close_matches(key, _PLAIN_KEYS, n=1, cutoff=0.75)):
            raise row.bad(f"a card has no `{key}`; the nearest field is `{nearest[0]}`")
    records, owns, after, needs = map(row.texts, ("records", "owns", "after", "needs"))
    for path in (*(records or ()), *(owns or ())):
        if re.search(r"[\x00-\x1f]", path):  # "src\tools" is read as src, a tab, and ools
            raise row.bad(f"{path!r} holds a control character; write folders with / rather than \\")
    fields = Fields(row.text("title"), row.text("body"), records, owns, after and _split(after), needs)
    entry = _entry(row, row.required("id"), row.text("status"), fields)
    return entry._replace(
        warnings=tuple(f"`{key}` is not a field of a card, so it is left out." for key in unknown)
    )


def _hermes(row: Row) -> TrackerCard:
    task = Row(row.where, row.values["task"]) if row.has("task") else row
    fields = Fields(task.text("title"), task.text("body"), after=row.texts("parents"))
    entry = _entry(task, task.required("id"), task.text("status"), fields)
    # Finished work is archived too.
    return (
        entry._replace(status=CardStatus.DONE)
        if entry.status == CardStatus.DROPPED and task.values.get("completed_at")
        else entry
    )


def _beads(row: Row) -> TrackerCard | None:
    kind = (row.text("_type") or "issue").strip().lower()
    if (kind != "issue" and not row.has("title")) or row.values.get("is_template") is True:
        return None
    sections = [f"## {title}\n\n{text}" for key, title in _BEADS_SECTIONS.items() if (text := row.text(key))]
    body = "\n\n".join(filter(None, [row.text("description"), *sections]))
    after = tuple(
        # `bd show --json` lists the issues themselves.
        link.required("id" if link.has("dependency_type") else "depends_on_id")
        for link in row.rows("dependencies")
        if (link.text("type") or link.text("dependency_type") or "blocks").lower() in _BEADS_BLOCKING
    )
    fields = Fields(row.text("title"), body, after=after)
    return _entry(row, row.required("id"), row.text("status") or "open", fields, custom=True)


def _github(row: Row) -> TrackerCard | None:
    if row.values.get("pull_request"):  # the REST API lists these among issues
        return None
    if not row.has("number"):
        raise row.bad("`number` is missing", "Export with: gh issue list --json number,title,body,state")
    links = row.rows("blockedby")
    blockers = [issue for link in links for issue in (link.rows("nodes") if link.has("nodes") else [link])]
    home = _repository(row)
    foreign = [issue for issue in blockers if home and _repository(issue) not in (home, None)]
    after = tuple(issue.required("number") for issue in blockers if issue not in foreign)
    fields = Fields(row.text("title"), row.text("body"), after=after if row.has("blockedby") else None)
    entry = _entry(row, row.required("number").removeprefix("#"), row.text("state"), fields)
    entry = entry._replace(warnings=tuple(_blocker_warnings(home, blockers)))
    reason = (row.text("statereason") or row.text("state_reason") or "").upper()
    unwanted = entry.status == CardStatus.DONE and reason in ("NOT_PLANNED", "DUPLICATE")
    return entry._replace(status=CardStatus.DROPPED) if unwanted else entry


def _repository(issue: Row) -> str | None:
    """Returns OWNER/NAME from the issue's address, or None if the export has none."""
    found = re.search(
        r"([^/]+/[^/]+)/(?:issues|pull)/\d+$", issue.text("html_url") or issue.text("url") or ""
    )
    return found[1].lower() if found else None


def _blocker_warnings(home: str | None, blockers: list[Row]) -> Iterator[str]:
    """Names the open blockers in other repositories, since the board cannot see them close."""
    for issue in blockers:
        where = _repository(issue)
        if where in (home, None):
            continue
        name = f"{where}#{issue.required('number')}"
        if home is None:
            yield f"{name} is taken for an issue of this repository. Export the field `url` to be sure."
        elif (issue.text("state") or "").lower() != "closed":
            yield f"{name} blocks it from another repository, and no card here waits for that."


def _backlog(row: Row) -> TrackerCard:
    fields = Fields(row.text("title"), row.text("body"), after=_split(row.texts("dependencies")))
    entry = _entry(row, row.required("id"), row.text("status"), fields, custom=True)._replace(loose_id=True)
    if row.values.get("finished") is True and entry.status != CardStatus.DROPPED:
        return entry._replace(status=CardStatus.DONE, warnings=())
    return entry


def _taskwarrior(row: Row) -> TrackerCard | None:
    if row.text("status") == "recurring":  # the template; its instances are tasks of their own
        return None
    description = row.text("description") or ""
    notes = [note.text("description") or "" for note in row.rows("annotations")]
    body = "\n\n".join(filter(None, [description, *notes]))
    fields = Fields(description.strip().partition("\n")[0][:200], body, after=_split(row.texts("depends")))
    return _entry(row, row.required("uuid"), row.text("status"), fields)


def _split(ids: tuple[str, ...] | None) -> tuple[str, ...]:
    """Splits ids at commas and spaces.

    Before version 2.6, Taskwarrior writes `depends` as one string with commas.
    """
    return tuple(each for text in ids or () for each in text.replace(",", " ").split())


# Each gives None for a record that is not work.
READERS: dict[str, Callable[[Row], TrackerCard | None]] = {
    "hermes": _hermes,
    "beads": _beads,
    "github": _github,
    "backlog": _backlog,
    "taskwarrior": _taskwarrior,
    "plain": _plain,
}
ALIASES = {"gh": "github", "bd": "beads", "task": "taskwarrior", "backlog.md": "backlog"} | dict.fromkeys(
    ("toml", "json"), "plain"
)
