"""A record says which functions each test ran, in one run of a suite.

Our hooks inside a test runner write what it is made from, as one JSON object for each process:

    code     [[file, place], ...]: a function's first line, or 0 for the file's own statements; or
             for the whole file, the names of the functions that did not run
    shared   the indexes of the code whose results any test may use, such as what ran during an import
    tests    {id: [seconds, [index, ...], whether it may have run more in another process]}
    seconds  the CPU that the process used
"""

import marshal
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any, NamedTuple

from epicgate.ecosystems.parts import Part

Key = tuple[str, str]  # a file, and the key of a part of it
Source = tuple[str, list[Part]]  # a file's entry, and its parts


class RecordedTest(NamedTuple):
    seconds: float
    ran: frozenset[int]  # the numbers of the parts
    unseen: bool  # it started a process, which may have run anything
    failed: bool = False  # so it may not have reached all that it runs


class TestRecord(NamedTuple):
    sources: dict[str, Source]  # each file that was loaded, as it was then
    numbers: dict[Key, int]  # of each part that ran; the key "" stands for loading the file
    shared: frozenset[int]
    tests: dict[str, RecordedTest]
    seconds: float  # of the whole run

    def loading(self, path: str) -> set[str]:
        """Returns the tests during which a file was loaded."""
        number = self.numbers.get((path, ""))
        return {test for test, each in self.tests.items() if number in each.ran}

    def dumps(self) -> bytes:
        sources = {path: (entry, list(map(tuple, parts))) for path, (entry, parts) in self.sources.items()}
        tests = {test: tuple(each) for test, each in self.tests.items()}
        return marshal.dumps((sources, self.numbers, self.shared, tests, self.seconds))

    @classmethod
    def loads(cls, data: bytes) -> "TestRecord":
        sources, numbers, shared, tests, seconds = marshal.loads(data)
        sources = {path: (entry, list(map(Part._make, parts))) for path, (entry, parts) in sources.items()}
        return cls(sources, numbers, shared, {test: RecordedTest(*t) for test, t in tests.items()}, seconds)


def make_record(
    calls: Iterable[Mapping[str, Any]], source_of: Callable[[str], Source | None], failed: Container[str]
) -> TestRecord:
    """Joins what the processes of one run wrote. `source_of` gives None for a file that is not a source."""
    record = TestRecord({}, {}, frozenset(), {}, 0.0)
    for each in calls:
        for path in {path for path, _ in each["code"]} - record.sources.keys():
            if source := source_of(path):
                record.sources[path] = source
        numbers = [_numbers(record, path, place) for path, place in each["code"]]
        for test, (seconds, ran, unseen) in each["tests"].items():
            old = record.tests.get(test, RecordedTest(0, frozenset(), False))
            parts = old.ran.union(*map(numbers.__getitem__, ran))
            record.tests[test] = RecordedTest(
                old.seconds + seconds, parts, old.unseen or unseen, test in failed
            )
        shared = record.shared.union(*map(numbers.__getitem__, each["shared"]))
        record = record._replace(shared=shared, seconds=record.seconds + each["seconds"])
    return record


def _numbers(record: TestRecord, path: str, place: int | list[str]) -> list[int]:
    if path not in record.sources:  # it is built, so only that it was loaded is of use
        return [record.numbers.setdefault((path, ""), len(record.numbers))]
    parts = record.sources[path][1]
    if isinstance(place, list):  # so a function that a compiler has renamed counts as run
        idle = set(place)
        keys = ["", *(part.key for part in parts if part.runs and part.name not in idle)]
    else:
        keys = [part.key for part in parts if part.lines[0] <= place <= part.lines[1]][-1:] if place else [""]
    return [record.numbers.setdefault((path, key), len(record.numbers)) for key in keys]
