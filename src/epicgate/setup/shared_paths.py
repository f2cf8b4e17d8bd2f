"""Proposes shared paths: the files that most changes touch, whatever they are about."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Sequence

from epicgate.config.globs import escape
from epicgate.config.text import read_or_empty
from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.languages import is_source
from epicgate.tree.repo import Repo

_COMMITS = 300
_SWEEPING = 30  # a commit of more files than this is a move or a reformat
_FEWEST = 4  # commits that touch a file, below which its share means nothing
_FEWEST_SOURCES = 10  # in a smaller project, index.js is the work itself
_MOST = 8
_MOST_FUNCTIONS = 4  # in an index file that only lists exports
_DEFINITION = re.compile(rb"(?m)^[\w \t]{0,40}\b(?:def|fn|func|function) \w")
# Lists to which each change adds a line need only a tenth of the commits. Any other file needs half.
_LISTS = re.compile(
    r"(change(s|log)|history|news|release[-_]?notes|unreleased)(\.(md|rst|txt|adoc))?"
    r"|(index|routes?|router|urls|registry|__init__|mod)\.\w+"
    r"|package\.json|pyproject\.toml|cargo\.toml|go\.mod|requirements[\w.-]*\.txt",
    re.IGNORECASE,
)


def propose_shared(repo: Repo, files: Collection[str]) -> list[str]:
    """Returns patterns for the files that would keep making cards overlap, judging by the recent commits."""
    shape = ("--format=%x01%an", "--name-only", "-z", "--no-renames", "--no-merges", "--no-show-signature")
    log = repo.attempt("log", f"-{_COMMITS}", *shape, "--").stdout.decode(errors="replace")
    entries = ([name.strip("\n") for name in entry.split("\0")] for entry in log.split("\x01")[1:])
    commits = [list(filter(None, names)) for author, *names in entries if not author.endswith("[bot]")]
    return [escape(path) for path in busiest(commits, files) if not _holds_logic(repo, path)]


def _holds_logic(repo: Repo, path: str) -> bool:
    """Says whether a file that is named like a list of exports is really where the work is done."""
    is_index = is_source(path) and re.fullmatch(r"(index|__init__|mod)\.\w+", posixpath.basename(path))
    return (
        bool(is_index)
        and len(_DEFINITION.findall(read_or_empty(repo.absolute(path), 1 << 20))) > _MOST_FUNCTIONS
    )


def busiest(commits: Sequence[Sequence[str]], files: Collection[str]) -> list[str]:
    """Chooses the files that many commits touch, each time beside different files."""
    known = {path for path in files if path.isprintable()}
    by_stem = {posixpath.splitext(path)[0]: path for path in known}  # CHANGES.rst may now be CHANGES.md
    ordinary = [
        [path if path in known else by_stem.get(posixpath.splitext(path)[0], path) for path in commit]
        for commit in commits
        if 0 < len(commit) <= _SWEEPING
    ]
    chosen = []
    for path, times in Counter(path for commit in ordinary for path in commit).most_common():
        if is_source(path) and sum(map(is_source, known)) < _FEWEST_SOURCES:
            continue
        is_list = _LISTS.fullmatch(posixpath.basename(path))
        if path not in known or times < max(_FEWEST, len(ordinary) / (10 if is_list else 2)):
            continue
        # A file that changes alone, or always with the same few, is the work itself and should have an owner.
        company = {frozenset(commit) for commit in ordinary if path in commit and len(commit) > 1}
        if len(company) >= (_FEWEST - 1 if is_list else times * 2 / 3):
            chosen.append(path)
    locks = [
        posixpath.join(folder, lockfile)
        for path in chosen[:_MOST]
        for folder in (posixpath.dirname(path), "")
        for each in ecosystems()
        if posixpath.basename(path) == each.manifests[0]
        for lockfile in each.lockfiles
        if re.search("lock|sum", lockfile)
    ]
    return sorted({*chosen[:_MOST], *known.intersection(locks)})
