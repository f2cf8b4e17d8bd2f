"""Writes a commit's message from its cards, in the style of the repository's recent commits."""

import posixpath
import re
import textwrap
from collections.abc import Iterable, Sequence

from epicgate.ecosystems.related import is_test_support
from epicgate.state.records import Card
from epicgate.system.secrets import masker
from epicgate.tree.repo import Repo
from epicgate.wording import title_and_body

_WIDTH = 72
_RECENT = 20
_MOST = 0.7  # the share of the recent subjects that makes a convention
_TYPED = re.compile(r"(feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert)(\(.*?\))?!?: ")
_AREA = re.compile(r"[\w./-]+(, [\w./-]+)*: ")
_FIX = re.compile(r"(?i)(fix|mend|repair|correct)")
_DOCUMENTS = (".md", ".mdx", ".rst", ".adoc")


class Convention:
    """Knows Conventional Commits, subjects of the form `area: summary`, and the case of the first letter."""

    def __init__(self, repo: Repo) -> None:
        shown = (f"-{_RECENT}", "--no-merges", "--no-show-signature", "--format=%an%x00%s", "HEAD", "--")
        lines = repo.attempt("log", *shown).stdout.decode(errors="replace").splitlines()
        subjects = [line.partition("\0")[2] for line in lines if "[bot]\0" not in line]

        def is_usual(pattern: str | re.Pattern[str], fewest: int) -> bool:
            matching = sum(bool(re.match(pattern, subject)) for subject in subjects)
            return matching >= max(fewest, _MOST * len(subjects))

        self._typed = is_usual(_TYPED, 1)
        self._areas = is_usual(_AREA, 3)
        self._lower = is_usual(rf"(?>({_TYPED.pattern}|{_AREA.pattern})?)[a-z]", 1 if self._typed else 3)

    def subject(self, summary: str, files: Sequence[str], is_chore: bool = False) -> str:
        """Returns a subject line for a change to these files."""
        summary = " ".join(masker()(summary).split()).removesuffix(".")
        if not (_TYPED.match(summary) or (self._areas and not self._typed and _AREA.match(summary))):
            if self._lower and re.match(r"[A-Z][a-z]*\b", summary):  # not a name such as URL or GitHub
                summary = summary[0].lower() + summary[1:]
            if self._typed:
                summary = f"{'chore' if is_chore else _type_of(summary, files)}: {summary}"
            elif self._areas:
                summary = f"{_area_of(files)}: {summary}"
        return _shortened(summary)


def summary_of(cards: Iterable[Card]) -> str:
    return "; ".join(title_and_body(card.id, card.title, card.body)[0] for card in cards)


def body_of(cards: Iterable[Card], subject: str) -> list[str]:
    """Returns the paragraphs of a message: what the cards say, less what the subject has said."""
    paragraphs = []
    for card in cards:
        title, body = title_and_body(card.id, card.title, card.body)
        if " ".join(title.split()).lower() not in subject.lower():
            paragraphs.append(title)
        if body:
            paragraphs.append(body)
    return paragraphs


def wrapped(paragraph: str) -> str:
    """Masks secrets and breaks long lines, leaving indented ones as they are."""
    lines = masker()(paragraph).replace("\0", "").splitlines()
    fill = textwrap.TextWrapper(_WIDTH, break_long_words=False, break_on_hyphens=False).fill
    return "\n".join(line if line.startswith((" ", "\t")) else fill(line) for line in lines)


def _type_of(summary: str, files: Sequence[str]) -> str:
    if all(path.endswith(_DOCUMENTS) for path in files):
        return "docs"
    if all(map(is_test_support, files)):
        return "test"
    return "fix" if _FIX.match(summary) else "refactor" if summary.lower().startswith("refactor") else "feat"


def _area_of(files: Sequence[str]) -> str:
    sources = [path for path in files if not (is_test_support(path) or path.endswith(_DOCUMENTS))] or files
    common = posixpath.commonpath(sources) if sources else ""
    return posixpath.splitext(posixpath.basename(common))[0] or "all"


def _shortened(subject: str) -> str:
    if len(subject) <= _WIDTH:
        return subject
    cut = subject[:_WIDTH]
    return (cut.rpartition(" ")[0] if " " in cut[_WIDTH // 2 :] else cut[:-1]).rstrip(".,;:") + "…"
