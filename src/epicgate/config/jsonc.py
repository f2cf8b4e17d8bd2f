"""Reads JSON with comments, and changes one value in it while keeping every other byte."""

import json
import re
from typing import Any, NamedTuple

Step = str | int

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = r"//[^\n]*|/\*.*?\*/"
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}}:,]|[^\s\[\]{{}}:,]+")
_WIDTH = 80  # prettier's default


class _Extent(NamedTuple):
    start: int
    end: int
    members: dict[Step, "_Extent"]


def parse(text: str, *, comments: bool, trailing_commas: bool = False) -> Any:
    """Returns the value that the text holds, or raises json.JSONDecodeError with its true line."""
    if comments:
        text = _without_comments(text)
    if trailing_commas:
        text = re.sub(rf"({_STRING})|,(?=\s*[}}\]])", lambda found: found[1] or " ", text)
    return json.loads(text)


def indent_of(text: str) -> str | None:
    found = re.search(r'(?m)^([ \t]+)"', text)
    return found[1] if found else None


def put(text: str, path: tuple[Step, ...], value: object, indent: str) -> str:
    """Sets the value at `path`, making what leads to it. An index one past the end appends."""
    plain = _without_comments(text)
    span = _read(list(_TOKEN.finditer(plain))[::-1])
    trail = [span]
    while len(trail) <= len(path) and path[len(trail) - 1] in span.members:
        span = span.members[path[len(trail) - 1]]
        trail.append(span)
    missing = path[len(trail) - 1 :]
    line = text[text.rfind("\n", 0, span.start) + 1 : span.start]
    margin = line[: len(line) - len(line.lstrip())]
    if not missing:
        return text[: span.start] + _render(value, margin, indent, len(line)) + text[span.end :]

    step, *deeper = missing
    for name in reversed(deeper):
        value = [value] if isinstance(name, int) else {name: value}
    if "\n" not in text[span.start : span.end]:
        held = json.loads(plain[span.start : span.end])
        grown = [*held, value] if isinstance(step, int) else {**held, step: value}
        return put(text, path[: len(trail) - 1], grown, indent)

    lead = margin + indent + ("" if isinstance(step, int) else f"{json.dumps(step)}: ")
    member = f"\n{lead}{_render(value, margin + indent, indent, len(lead))}"
    last = max((each.end for each in span.members.values()), default=span.start + 1)
    after_comments = len(text[: span.end - 1].rstrip())
    comma = "," if span.members else ""
    return text[:last] + comma + text[last:after_comments] + member + text[after_comments:]


def _without_comments(text: str) -> str:
    """Replaces comments with spaces, so that offsets and line numbers stay true."""
    return re.sub(
        rf"({_STRING})|{_COMMENT}", lambda found: found[1] or re.sub(".", " ", found[0]), text, flags=re.S
    )


def _read(tokens: list[re.Match[str]]) -> _Extent:
    """Takes one value off the end of `tokens`, which are valid JSON in reverse."""
    first = tokens.pop()
    if first[0] not in ("{", "["):
        return _Extent(first.start(), first.end(), {})
    members: dict[Step, _Extent] = {}
    while tokens[-1][0] not in ("}", "]"):
        step: Step = len(members)
        if first[0] == "{":
            step = json.loads(tokens.pop()[0])
            tokens.pop()
        members[step] = _read(tokens)
        if tokens[-1][0] == ",":
            tokens.pop()
    return _Extent(first.start(), tokens.pop().end(), members)


def _render(value: object, margin: str, indent: str, column: int) -> str:
    """Writes a value as prettier would: a list of plain values stays on one line if it fits."""
    flat = json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict) and value:
        opening, closing = "{}"
        items = [(f"{json.dumps(key, ensure_ascii=False)}: ", item) for key, item in value.items()]
    elif isinstance(value, list) and value:
        if column + len(flat) < _WIDTH and not any(isinstance(item, dict | list) for item in value):
            return flat
        opening, closing = "[]"
        items = [("", item) for item in value]
    else:
        return flat
    inner = margin + indent
    lines = [inner + key + _render(item, inner, indent, len(inner + key)) for key, item in items]
    return opening + "\n" + ",\n".join(lines) + f"\n{margin}{closing}"
