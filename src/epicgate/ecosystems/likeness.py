"""Scores tests by the rare names that they share with the edited lines.

Most tests may run a central function, but the few that reach one branch of it tend to name what it names.
"""

from collections import Counter, defaultdict
from collections.abc import Collection

from epicgate.ecosystems.parts import words_in
from epicgate.ecosystems.records import TestRecord
from epicgate.ecosystems.related import Inquiry
from epicgate.ecosystems.results import file_of

_MOST_FILES = 20  # of a change; in more, the names say little
_RARE = 0.2  # the largest share of the tests that may hold a name


def likeness(
    inquiry: Inquiry, record: TestRecord, tests: Collection[str], names: set[str]
) -> dict[str, float]:
    """Returns a score for each test function, or test file. `names` are those of the changed functions."""
    edited = set(names)
    for path in inquiry.changed[:_MOST_FILES]:
        old, new = (set(text.split(b"\n")) for text in (inquiry.committed(path), inquiry.source(path)))
        edited |= words_in(b"\n".join(old ^ new))
    functions = {test.partition("[")[0] for test in tests}
    shared: dict[str, set[str]] = defaultdict(set)
    for file in set(map(file_of, functions)) & record.sources.keys():
        for part in record.sources[file][1]:
            for test in functions & {file, f"{file}::{part.key.lstrip('.').replace('.', '::')}"}:
                shared[test] |= edited & part.words
    holders = Counter(word for words in shared.values() for word in words)
    rare = {word for word, count in holders.items() if count <= max(_RARE * len(functions), 1)}
    return {test: sum(1 / holders[word] for word in sorted(words & rare)) for test, words in shared.items()}
