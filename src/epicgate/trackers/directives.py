"""Finds the `Owns:`, `Needs:` and `After:` lines in a card's body. No tracker has fields for them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

_BULLET = r"(?:[-+\u2022\u2013\u2014]|\*(?=\s)|\d{1,3}[.)])"
_LABEL = re.compile(
    rf"(?:>\s*)*(?:{_BULLET}\s*)?(?:\[[ x]\]\s*)?(?P<heading>#+\s*)?(?P<mark>[*_`]{{0,3}})"
    r"(?P<name>owns|needs|after)"
    r"(?:(?P=mark)\s*[:\uff1a]|\s*[:\uff1a](?P=mark)|(?(heading)(?P=mark)$|(?!))|(?P<whole>\s*:))(?P<value>.*)",
    re.IGNORECASE,
)
_ITEM = re.compile(rf"(?:>\s*)*{_BULLET}\s+(?:\[[ xX]\]\s*)?(.*)")
_FENCE = re.compile(r"(`{3,}|~{3,})[^`]*")
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_QUOTED = re.compile(r"`([^`]+)`|\"([^\"]+)\"|\u201c([^\u201c\u201d]+)\u201d|(?<!\w)'([^']+)'(?!\w)")
_PIECE = re.compile(rf"{_QUOTED.pattern}|((?:\{{[^{{}}]*\}}|[^,;`\"\u201c])+)")
_ASIDE = re.compile(r"(?:^|\s)(?:\([^()]*\)(?![/\w])|[-\u2013\u2014]\s.*)")
_USE = re.compile(r"(?<=[\w`])\s?(?::\s*(read|write)\b|\((read|write)\))", re.IGNORECASE)
_JOINS = ("and", "&", "->", "=>", "\u2192")
_NOTHING = ("", "-", "none", "nothing", "n/a", "tbd", "[]", "_no response_")

_LINK = re.compile(r"\[((?:[^\[\]]|\[[^\[\]]*\])+)\]\(\s*((?:[^()\s]|\([^()\s]*\))+)(?:\s+\"[^\"]*\")?\s*\)")
# HTML's mark for code, invisible characters, and a compiler's (10,5)
_NO_PART_OF_A_PATH = re.compile(r"</?code>|[\u200b\u200e\u200f\u2060\ufeff]|(?<=\w)\(\d+,\d+\)")
_EMPHASIS = re.compile(r"(\*{1,2}|_{1,2})(?=\w)([^*]*[./][^*]*[^*_/.])\1|(<)([^<>]+)>")
# :10, :10-20, :10:4, #L10-L20, ::test_name, :function()
_PLACE = re.compile(r"(?::L?\d[-\u2013:L\d]*|#L?\d[-\u2013CL\d]*|(?<=\w)::?[A-Za-z_][\w.:]*(?:\(\))?)$")
_ON_A_FORGE = re.compile(r"/(?:blob|tree|blame|raw|src/(?:branch|commit))/[^/]+/(.+)")


class KnownNames(NamedTuple):
    """Tests whether a word is a known card, resource or path.

    That tells a list of names from a sentence, and a path with a space in it from two paths.
    """

    card: Callable[[str], object]
    resource: Callable[[str], object]
    path: Callable[[str], object]


class Directives(NamedTuple):
    """Holds what a body's lines name, and a warning for each line that may have been misread."""

    owns: list[str]
    needs: list[str]
    after: list[str]
    warnings: list[str]


def read(body: str, known: KnownNames) -> Directives:
    """Returns the paths, resources and cards that the body's lines name."""
    found = Directives([], [], [], [])
    for name, value in _labelled(body):
        if value.lower().rstrip(".") in _NOTHING:
            continue
        if name == "owns":
            value = _without_links(_NO_PART_OF_A_PATH.sub("", value))
            for written in _pieces(value, known.path):
                words = [_plain_path(word, known.path) for word in written]
                plain = [word for word in words if not (_like_a_path(word) or known.path(word))]
                if "`" in value:  # then a plain word beside the quoted paths is a remark
                    words = [word for word in words if word not in plain or f"`{word}`" in value]
                elif plain and len(words) > 1:
                    found.warnings.append(
                        f"'{' '.join(words)[:60]}' is read as {len(words)} paths; quote one that has spaces."
                    )
                for word in words:
                    if "://" in word:
                        found.warnings.append(f"'{word[:80]}' is a link to no file, so it is not owned.")
                    else:
                        found.owns.append(word)
        elif (names := _names(name, value, known)) is None:
            found.warnings.append(f"'{name.title()}: {value[:60]}' reads as a sentence, so it fills nothing.")
        else:
            (found.needs if name == "needs" else found.after).extend(names)
    return found


def _labelled(body: str) -> Iterator[tuple[str, str]]:
    """Yields each label with the rest of its line or, if that is empty, with each item of the list below."""
    fence = listing = ""
    under_heading, depth, items = False, 0, 0
    for raw in _COMMENT.sub("", body).splitlines():
        line, indent = raw.strip().replace("\xa0", " "), len(raw) - len(raw.lstrip())
        if fence:
            if line.startswith(fence):
                fence = listing = ""
            elif listing:
                yield listing, line
        elif opened := _FENCE.fullmatch(line):
            fence, listing = opened[1], "" if items else listing
        elif label := _LABEL.fullmatch(line):
            value = label["value"].removesuffix(label["mark"] if label["whole"] else "").strip()
            listing, items = "" if value else label["name"].lower(), 0
            under_heading, depth = bool(label["heading"]), indent + 1 if _ITEM.match(line) else 0
            if value:
                yield label["name"].lower(), value
        elif not line:
            listing = "" if items else listing
        elif listing and (item := _ITEM.fullmatch(line)) and indent >= depth:
            items += 1
            yield listing, item[1]
        elif listing and (under_heading or indent > depth) and not line.startswith("#"):
            items += 1
            yield listing, line
        else:
            listing = ""


def _pieces(value: str, is_whole: Callable[[str], object]) -> Iterator[list[str]]:
    """Yields the words between each pair of commas.

    Quoted text is one word, and a remark in brackets or after a dash is left out.
    """
    if re.fullmatch(r"\[[^\[\]]*\]", value):
        value = value[1:-1]
    masked = _QUOTED.sub(lambda quoted: "x" * len(quoted[0]), value)
    for aside in reversed(list(_ASIDE.finditer(masked))):
        value = value[: aside.start()] + value[aside.end() :]
    for piece in _PIECE.finditer(re.sub(r"([,;])\s+", r"\1", value)):
        *quoted, bare = piece.groups()
        text = (bare or "").strip()
        text = text if value == "." else text.removesuffix(".")  # the sentence's full stop
        words = [text] if is_whole(text) else [word for word in text.split() if word not in _JOINS]
        if bare is None:
            yield ["".join(filter(None, quoted))]
        elif text and words:
            yield [word.replace("\\*", "*").replace("\\_", "_") for word in words]


def _names(label: str, value: str, known: KnownNames) -> list[str] | None:
    """Returns the names after a label, or None if the text is prose.

    The second half of a bug report's "Before: … After: …" is such prose.
    """

    def is_known(word: str) -> object:
        if label == "needs":
            return known.resource(word.partition(":")[0]) or _USE.search(word)
        return known.card(word) or re.fullmatch(r"#\d+", word)

    if label == "needs":
        value = _USE.sub(lambda use: f":{(use[1] or use[2]).lower()}", value)
        value = re.sub(r"`(:\w+)", r"\1`", value)
    pieces = list(_pieces(value, lambda _: False))
    if any(len(words) > 1 and not all(map(is_known, words)) for words in pieces):
        return None
    names = [word for words in pieces for word in words]
    return names if all(re.fullmatch(r"[\w#][\w.:/#@+-]*", name) for name in names) else None


def _like_a_path(word: str) -> bool:
    return any(mark in word for mark in "/.*\\")


def _without_links(line: str) -> str:
    """Replaces each Markdown link by its text if that is a path, and else by its target."""

    def path_of(link: re.Match[str]) -> str:
        text, target = link.groups()
        # The text may be only the file's name.
        named = _PLACE.sub("", text.strip("`*"))
        fuller = "/" not in named and (_plain_path(target, lambda _: False).endswith(f"/{named}"))
        return text if re.search(r"[./]", text) and " " not in text.strip("`") and not fuller else target

    return _LINK.sub(path_of, line)


def _plain_path(word: str, exists: Callable[[str], object]) -> str:
    """Returns the path in a link, a mention or a name with a line number. An existing name is kept."""
    if spelled := next(filter(exists, (word, unquote(word))), None):
        return spelled
    if marked := _EMPHASIS.fullmatch(word):
        word = marked[2] or marked[4]
    if re.match(r"https?://[\w.:-]+/", word):
        found = _ON_A_FORGE.search(urlsplit(word).path)
        return unquote(found[1]) if found else word
    if word.startswith("@") and not exists(word.partition("/")[0]):  # a folder may be called @types
        word = word[1:]
    return _PLACE.sub("", word)


class Lookalikes:
    """Finds the file that someone probably meant by a path that does not exist."""

    def __init__(self, files: Iterable[str]) -> None:
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in files:
            self._by_name[path.rpartition("/")[2].lower()].append(path)

    def of(self, path: str) -> str | None:
        """Returns a file whose path differs only by letter case, or by folders at its start."""
        typed = f"/{path.lower()}"
        for file in self._by_name.get(typed.rpartition("/")[2], ()):
            real = f"/{file.lower()}"
            if real.endswith(typed) or ("/" in file and typed.endswith(real)):
                return file
        return None
