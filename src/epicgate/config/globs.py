"""Matches globs against repository paths.

The parser is our own because the overlap test needs the same parse, square brackets must stay plain
(`[slug].astro`), and this file is on the guard's start-up path.
"""

import re
from collections.abc import Iterable
from functools import cached_property

MOST_ALTERNATIVES = 1024
LONGEST_PATTERN = 4096

# A parsed segment is a string in which these private characters stand for the wildcards.
STAR, ANY, GLOBSTAR = "\0", "\udbff", "\0\0"
_TOKEN = re.compile(r"\{([*?{}!\\,\s])\}|.", re.DOTALL)  # a quoted character, or any other

Segments = tuple[str, ...]


class BadGlob(ValueError):
    pass


class Globs:
    """Matches a path if any of its patterns takes it and no `!` pattern does."""

    def __init__(
        self, patterns: Iterable[str] = (), any_case: bool = False, *, checked: bool = False
    ) -> None:
        """Raises BadGlob. Patterns that are already `checked` are parsed only when they are needed."""
        self.patterns = tuple(patterns)
        self._any_case = any_case
        if not checked:
            self.regex  # noqa: B018

    @cached_property
    def included(self) -> list[Segments]:
        return [s for p in self.patterns if not p.startswith("!") for s in parse(p)]

    @cached_property
    def excluded(self) -> list[Segments]:
        return [s for p in self.patterns if p.startswith("!") for s in parse(p[1:])]

    @cached_property
    def regex(self) -> str:
        regex = f"(?!{_any_of(self.excluded)}){_any_of(self.included)}"
        return f"(?i:{regex})" if self._any_case else regex

    def __bool__(self) -> bool:
        return bool(self.included)

    def __repr__(self) -> str:
        return f"Globs({list(self.patterns)!r})"

    def __add__(self, other: "Globs") -> "Globs":
        """Matches what either list matches. One list's exclusions do not hide the other's paths."""
        either = Globs()
        either.patterns = self.patterns + other.patterns
        either.included = self.included + other.included
        either.regex = f"{self.regex}|{other.regex}"
        return either

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.regex, re.DOTALL)

    def matches(self, path: str) -> bool:
        return self._compiled.match(path) is not None

    def select(self, paths: Iterable[str]) -> list[str]:
        return list(filter(self._compiled.match, paths)) if self else []

    def literals(self) -> list[str]:
        """Returns the paths that are named exactly, with no wildcard."""
        return ["/".join(segments) for segments in self.included if not any(map(is_wild, segments))]

    def roots(self) -> list[str]:
        """Returns the fewest files and folders that hold every match. "" stands for the whole tree."""
        found: list[str] = []
        for root in sorted({literal_prefix(segments) for segments in self.included}):
            if not any(not kept or root.startswith(f"{kept}/") for kept in found):
                found.append(root)
        return found


def excluding(patterns: Iterable[str], others: Globs) -> tuple[str, ...]:
    """Returns patterns for what `patterns` match and `others`, which has no exclusions, does not.

    Exclusions make the overlap test slow, so it adds only those that may matter.
    """
    kept = [
        pattern
        for pattern in patterns
        if pattern.startswith("!")
        or not all(each in others.included or _names_file_in(each, others) for each in parse(pattern))
    ]
    ours = [f"{root}/".lstrip("/") for root in Globs(kept).roots()]

    def may_meet(pattern: str) -> bool:
        theirs = [f"{literal_prefix(each)}/".lstrip("/") for each in parse(pattern)]
        return any(a.startswith(b) or b.startswith(a) for a in ours for b in theirs)

    return (*kept, *(f"!{pattern}" for pattern in others.patterns if may_meet(pattern)))


def _names_file_in(segments: Segments, globs: Globs) -> bool:
    return not any(map(is_wild, segments)) and "." in segments[-1] and globs.matches("/".join(segments))


def escape(path: str) -> str:
    """Returns the pattern for exactly this path, in which `{*}` is a plain star."""
    return re.sub(r"[*?{}\\]|\A[!\s]|\s\Z", r"{\g<0>}", path)


def is_wild(segment: str) -> bool:
    return STAR in segment or ANY in segment


def literal_prefix(segments: Segments) -> str:
    first_wild = next((i for i, segment in enumerate(segments) if is_wild(segment)), len(segments))
    return "/".join(segments[:first_wild])


def example(segments: Segments) -> str:
    """Returns one path that the pattern matches."""
    return re.sub(f"{STAR}+|{ANY}", "x", "/".join(segments))


def parse(pattern: str) -> list[Segments]:
    """Returns one tuple of segments for each brace alternative. A folder ends in GLOBSTAR."""
    if len(pattern) > LONGEST_PATTERN:
        raise BadGlob(f"a pattern may have at most {LONGEST_PATTERN} characters")
    if not pattern.strip() or STAR in pattern or ANY in pattern:
        raise BadGlob(f"{pattern!r} is not a path")
    alternatives = _expand(pattern.strip())
    if not pattern.isascii():
        from unicodedata import normalize

        # A Mac's shell completes accents decomposed, and git lists them composed.
        alternatives = [*dict.fromkeys([*alternatives, *(normalize("NFC", each) for each in alternatives)])]
    return [_split(alternative, pattern) for alternative in alternatives]


def _expand(pattern: str) -> list[str]:
    open_groups: list[tuple[list[str], list[str]]] = []  # what precedes the brace, and its options so far
    current = [""]
    for token in _TOKEN.finditer(pattern):
        if token[0] == "{":
            open_groups.append((current, []))
            current = [""]
        elif token[0] == "," and open_groups:
            open_groups[-1][1].extend(current)
            current = [""]
        elif token[0] == "}" and open_groups:
            heads, options = open_groups.pop()
            # As in a shell, braces with no comma are plain characters.
            tails = options + current if options else [f"{{{tail}}}" for tail in current]
            if len(heads) * len(tails) > MOST_ALTERNATIVES:
                raise BadGlob(f"'{pattern}' expands to more than {MOST_ALTERNATIVES} alternatives")
            current = [head + tail for head in heads for tail in tails]
        else:
            character = token[1] or {"*": STAR, "?": ANY, "\\": "/"}.get(token[0], token[0])
            current = [head + character for head in current]
    if open_groups:
        raise BadGlob(f"'{pattern}' has a '{{' that is never closed (write {{{{}} for a plain one)")
    return current


def _split(alternative: str, pattern: str) -> Segments:
    parts = [part for part in alternative.split("/") if part not in ("", ".")]
    if ".." in parts or (":" in alternative and re.match(r"[A-Za-z]:/", alternative)):
        raise BadGlob(f"'{pattern}' leaves the repository; patterns start at its root")
    if alternative.endswith("/") or not parts:
        parts.append(GLOBSTAR)
    segments: list[str] = []
    for part in parts:
        if part != GLOBSTAR:
            segments.append(re.sub(f"{STAR}+", STAR, part) if GLOBSTAR in part else part)
        elif segments[-1:] != [GLOBSTAR]:
            segments.append(part)
    return tuple(segments)


def _any_of(alternatives: list[Segments]) -> str:
    return f"(?:{'|'.join(map(_regex, alternatives))})" if alternatives else "(?!)"


def _regex(segments: Segments) -> str:
    """Every wildcard but the last takes its shortest match atomically, so no pattern backtracks for long."""
    runs: list[list[str]] = [[]]
    for segment in segments:
        if segment == GLOBSTAR:
            runs.append([])
        else:
            runs[-1].append(segment_regex(segment))
    # A plain last name may be a folder, which means all below it.
    ending = r"\Z" if is_wild(segments[-1]) else r"(?:/|\Z)"
    last = "/".join(runs[-1]) + ending if runs[-1] else ".+"
    if len(runs) == 1:
        return last
    first, *middle = ("".join(f"{name}/" for name in run) for run in runs[:-1])
    return first + "".join(f"(?>(?:[^/]+/)*?{run})" for run in middle) + "(?:[^/]+/)*" + last


def segment_regex(segment: str) -> str:
    first, *rest = (re.escape(part).replace(ANY, "[^/]") for part in segment.split(STAR))
    if not rest:
        return first
    return first + "".join(f"(?>[^/]*?{part})" for part in rest[:-1]) + f"[^/]*{rest[-1]}"
