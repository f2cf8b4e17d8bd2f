"""Finds the file in a path as people write it in an issue: as a link, a mention, or with a line number."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from urllib.parse import unquote, urlsplit

_LINK = re.compile(r"\[((?:[^\[\]]|\[[^\[\]]*\])+)\]\(\s*((?:[^()\s]|\([^()\s]*\))+)(?:\s+\"[^\"]*\")?\s*\)")
_EMPHASIS = re.compile(r"(\*{1,2}|_{1,2})(?=\w)([^*]*[./][^*]*[^*_/.])\1|(<)([^<>]+)>")
# :10, :10-20, :10:4, #L10-L20, ::test_name, :function()
_PLACE = re.compile(r"(?::L?\d[-\u2013:L\d]*|#L?\d[-\u2013CL\d]*|(?<=\w)::?[A-Za-z_][\w.:]*(?:\(\))?)$")
_ON_A_FORGE = re.compile(r"/(?:blob|tree|blame|raw|src/(?:branch|commit))/[^/]+/(.+)")


def without_links(line: str) -> str:
    """Replaces each Markdown link by its text if that is a path, and else by its target."""

    def path_of(link: re.Match[str]) -> str:
        text, target = link.groups()
        # The text may be only the file's name.
        named = _PLACE.sub("", text.strip("`*"))
        fuller = "/" not in named and (plain_path(target, lambda _: False).endswith(f"/{named}"))
        return text if re.search(r"[./]", text) and " " not in text.strip("`") and not fuller else target

    return _LINK.sub(path_of, line)


def plain_path(word: str, exists: Callable[[str], object]) -> str:
    """Returns the path that a word stands for. A word that names a file as it is stays as it is."""
    if exists(word):
        return word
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
