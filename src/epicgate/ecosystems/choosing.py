"""Chooses, from a record of what each test ran, the tests that a change can affect."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping

from epicgate.ecosystems.likeness import likeness
from epicgate.ecosystems.parts import IMPORT, STATEFUL, STATEMENT, Part, changed_parts, parts_of
from epicgate.ecosystems.records import Key, TestRecord
from epicgate.ecosystems.related import Inquiry, Related
from epicgate.ecosystems.results import file_of

Placed = tuple[str, Part]  # a part, after its file

_BUDGET = 0.03  # of the whole suite's cost
_LEAST_BUDGET = 0.2  # seconds; less would save nothing beside the start of the runner
_FILE_COST = 0.1  # of the budget, to load one more test file
_MOST_FAILED = 20  # of the tests that have just failed, so many run whatever the budget
_MOST_DRIFT = 0.25  # the share of the recorded functions that others may have changed
_TEST_FILE = re.compile(r"(^|/)test[^/]*$|[._](test|spec)\.\w+$")
_CACHE = re.compile(r"(?i)cache|memo|once")
_IMPLICIT = ("__", "pytest_", "setup", "teardown", "setUp", "tearDown")  # called without being named
# A test's rank says how likely it is to notice a change:
_RAN = 0  # it ran a changed function
_NEAR = 1  # it ran code that names what changed, in the same file
_FAR = 2  # the same, in another file
_LOADS = 3  # it is the one test that is chosen only to load a changed file
_MAYBE = 4  # it imports a file whose change cannot be followed, or it starts a process


def narrowed(
    inquiry: Inquiry,
    by_imports: Related,
    record: TestRecord,
    head: Mapping[str, str],
    failed: Collection[str],
    *,
    budgeted: bool,
) -> Related:
    """Returns the tests that the record ties to the change, and the test files that it does not know."""
    entries = {path: entry for path, (entry, _) in record.sources.items()}
    moved = {*inquiry.changed, *(path for path in entries if inquiry.files.get(path) != entries[path])}
    now = {path: parts_of(path, inquiry.source(path)) if path in inquiry.files else [] for path in moved}
    impact = Impact(record, now)
    if len(impact.others_changes(inquiry.changed)) > max(_MOST_DRIFT * len(record.numbers), 20):
        return by_imports._replace(basis="by imports, since the record of what each test ran is stale")
    for path in inquiry.changed:
        entry, parts = record.sources.get(path, ("", []))
        committed = parts if entry == head.get(path) else parts_of(path, inquiry.committed(path))
        impact.add(path, committed, by_imports.reached.get(path, ()))
    ours = [test for test in record.tests if file_of(test) in by_imports.suite]
    importing = {test for test in ours if file_of(test) in by_imports.arguments}
    # A name in another file may be a namesake, unless the test imports the change.
    ranks = {test: rank for test, rank in impact.ranked(ours).items() if rank != _FAR or test in importing}
    ranks |= impact.loaders(ours, ranks)
    ranks = {test: _MAYBE for test in ours if file_of(test) in by_imports.unseen} | ranks
    cut_short = {test for test in importing if record.tests[test].failed}
    drifted = (impact.through_other_changes(ours) | cut_short) - ranks.keys()
    chosen = {*ranks, *drifted}
    if budgeted:
        scores = likeness(inquiry, record, ranks, {part.name for _, part in impact.changed})
        chosen = impact.within_budget(ranks, scores, failed)
    unknown = {path for path in by_imports.arguments if inquiry.files.get(path) != entries.get(path)}
    files = unknown.union(map(file_of, chosen)) & inquiry.files.keys()
    wanted = {test.partition("[")[0] for test in chosen}
    left_out = (test for test in ours if test not in chosen and file_of(test) in files and "::" in test)
    skip = {test if (function := test.partition("[")[0]) in wanted else function for test in left_out}
    whole_files = not any("::" in test for test in ours)
    skip |= set() if whole_files else _deselected(record, (files & entries.keys()) - moved)
    unrecorded = len(files.difference(map(file_of, ours)))
    return by_imports._replace(
        arguments=dict.fromkeys(sorted(files), ""),
        unreached={path: why for path, why in by_imports.unreached.items() if path not in record.sources},
        size=len(files) if whole_files else len(chosen) + unrecorded,
        total=by_imports.total if whole_files else len(ours) + unrecorded,
        unit="test file" if whole_files else "test",
        skip=tuple(sorted(skip)),
        basis="by what each ran",
        left_for_done=len(ranks) + len(drifted) - len(chosen),
    )


def _deselected(record: TestRecord, files: Collection[str]) -> set[str]:
    """Returns the marked functions that the suite left out, since making their cases can take seconds."""
    parts = (
        (file, part) for file in files for part in record.sources[file][1] if part.runs and part.decorated
    )
    marked = {f"{file}::{part.key.lstrip('.').replace('.', '::')}" for file, part in parts}
    return marked.difference(test.partition("[")[0] for test in record.tests)


def touched_by(record: TestRecord, tests: Collection[str], earlier: Mapping[str, bytes]) -> dict[str, bool]:
    """Returns the tests that would run other code with these `earlier` versions of the record's files.

    Each comes with whether that is certain.
    """
    impact = Impact(record, {})
    for path, source in earlier.items():
        impact.add(path, parts_of(path, source), set(map(file_of, tests)))
    return {test: rank < _MAYBE for test, rank in impact.ranked(tests).items()}


class Impact:
    """What a change can affect. `now` has the parts of each file that differs from the record."""

    def __init__(self, record: TestRecord, now: Mapping[str, list[Part]]) -> None:
        self._record = record
        self._now = now
        self._sources = {path: parts for path, (_, parts) in record.sources.items()} | dict(now)
        self._parts = [(path, part) for path, parts in self._sources.items() for part in parts]
        self._ranks: dict[Key, int] = {}  # of the affected parts
        self._edited_tests: set[Key] = set()  # the affected parts of the changed test files
        self.changed: list[Placed] = []
        self._loading: dict[str, Collection[str]] = {}  # the test files that import each changed file
        self._unbounded: set[str] = set()  # the changed files that can affect any test that loads them

    def add(self, path: str, committed: list[Part], loading: Collection[str]) -> None:
        """Adds a file's change since its commit, and since the record."""
        self._loading[path] = loading
        parts, record = self._sources[path], self._record
        changes = changed_parts(committed, parts)
        if path in record.sources:
            changes += changed_parts(record.sources[path][1], parts)
        elif committed or not parts:  # it may be loaded from a copy, or in another process
            self._unbounded.add(path)
        if not changes:  # it was named, or only its comments or its order changed
            changes = [(part, not part.runs) for part in parts]
        functions = [(path, part) for part, _ in changes if part.runs]  # those whose results may differ
        for part, beyond_body in dict.fromkeys(changes):
            self.changed.append((path, part))
            self._affect((path, part.key), _RAN, path)
            if not beyond_body or (part.runs and part.name.startswith("test") and _TEST_FILE.search(path)):
                continue
            is_new = all((old.key, old.decorated) != (part.key, part.decorated) for old in committed)
            users = self._follow_names(path, part, is_new)
            if not self._is_bounded(path, part, [user for _, user in users]):
                self._unbounded.add(path)
            if not part.runs and part.name != "__doc__":
                functions += [(file, user) for file, user in users if user.runs]
        if any(record.numbers.get((file, part.key)) in record.shared for file, part in functions):
            self._unbounded.add(path)
        if path not in self._unbounded:
            self._follow_caches(functions)

    def ranked(self, tests: Collection[str]) -> dict[str, int]:
        """Returns the affected ones among these tests, each with its rank."""
        record = self._record
        ranks = {record.numbers[key]: rank for key, rank in self._ranks.items() if key in record.numbers}
        wide = set[str]().union(*map(self._loading.__getitem__, self._unbounded))
        sources_changed = not all(map(_TEST_FILE.search, self._loading))
        found = {}
        for test in tests:
            if hit := record.tests[test].ran.intersection(ranks):
                found[test] = min(map(ranks.__getitem__, hit))
            elif file_of(test) in wide or (record.tests[test].unseen and sources_changed):
                found[test] = _MAYBE
        return found

    def loaders(self, tests: Collection[str], ranks: Mapping[str, int]) -> dict[str, int]:
        """Returns a test for each changed file that no likely test loads, since loading it may fail."""
        record, found = self._record, {}
        for path, loading in self._loading.items():
            inside = {number for (file, _), number in record.numbers.items() if file == path}
            loaders = [test for test in tests if not inside.isdisjoint(record.tests[test].ran)]
            loaders = loaders or [test for test in tests if file_of(test) in loading]
            if loaders and all(ranks.get(test, _MAYBE) == _MAYBE for test in loaders):
                found[self._likeliest_first(dict.fromkeys(loaders, _LOADS))[0]] = _LOADS
        return found

    def within_budget(
        self, ranks: Mapping[str, int], scores: Mapping[str, float], failed: Collection[str]
    ) -> set[str]:
        """Returns the likeliest tests that fit the budget, and all that were edited or have just failed."""
        tests, numbers, order = self._record.tests, self._record.numbers, self._likeliest_first(ranks, scores)
        edited = set(map(numbers.get, self._edited_tests))
        always = {test for test in order if file_of(test) in self._unbounded or edited & tests[test].ran}
        chosen = {test for test in order if ranks[test] == _LOADS}
        uncovered = {numbers.get(key) for key, rank in self._ranks.items() if rank == _RAN}
        for test in order:  # each changed function is run at least once
            if not (chosen and uncovered.isdisjoint(tests[test].ran)):
                chosen.add(test)
                uncovered -= tests[test].ran
        # A test's cost includes some of its waiting, so on a busy machine the tests add up to more.
        whole = max(self._record.seconds, sum(test.seconds for test in tests.values()))
        budget = max(_BUDGET * whole, _LEAST_BUDGET)
        left = budget - sum(tests[test].seconds for test in chosen - always)
        chosen |= always
        files = set(map(file_of, chosen))
        for test in order:
            cost = tests[test].seconds + (0 if file_of(test) in files else _FILE_COST * budget)
            if test not in chosen and cost <= left:
                chosen.add(test)
                files.add(file_of(test))
                left -= cost
        return chosen.union([test for test in order if test in failed][:_MOST_FAILED])

    def others_changes(self, own: Collection[str]) -> set[Key]:
        """Returns the parts of other files that have changed since the record."""
        return {
            (path, part.key)
            for path in self._now.keys() - own
            for part, _ in changed_parts(self._record.sources[path][1], self._now[path])
        }

    def through_other_changes(self, tests: Iterable[str]) -> set[str]:
        """Returns the tests that ran code which others have changed since, and which may now call ours."""
        theirs = self.others_changes(self._loading)
        if not theirs:
            return set()
        callers = {(path, part.key) for path, part in _callers(self._parts, self.changed)}
        numbers = set(map(self._record.numbers.get, theirs & callers))
        return {test for test in tests if not numbers.isdisjoint(self._record.tests[test].ran)}

    def _follow_caches(self, functions: list[Placed]) -> None:
        """Marks the users of each cache that the functions may fill. Only its first user ran them."""
        numbers = self._record.numbers
        changed = {numbers.get((path, part.key)) for path, part in functions}
        beside = set[int]().union(
            *(t.ran for t in self._record.tests.values() if not changed.isdisjoint(t.ran))
        )
        names = set()
        ran = [(file, part) for file, part in self._parts if numbers.get((file, part.key)) in beside]
        callers = _callers(ran, functions)
        called = {caller.name for _, caller in callers}
        for _, part in self._parts:  # as in `get = lru_cache()(load)`
            if part.kind == STATEMENT and part.words & called and any(map(_CACHE.search, part.words)):
                names.add(part.name)
        for file, caller in callers:
            if caller.kind == STATEFUL:
                kept = (
                    part.name for part in self._sources[file] if part.kind == STATEMENT and not part.owner
                )
                names |= {caller.name, *caller.words.intersection(kept)}
                self._affect((file, caller.key), _FAR)
        self._mark_users(names, "")

    def _affect(self, key: Key, rank: int, changed_file: str = "") -> None:
        self._ranks[key] = min(rank, self._ranks.get(key, rank))
        if key[0] == changed_file and _TEST_FILE.search(changed_file):
            self._edited_tests.add(key)

    def _follow_names(self, path: str, changed: Part, is_new: bool) -> list[Placed]:
        """Marks and returns the code that names what this part defines."""
        names = {changed.name}
        if is_new or not changed.runs or _is_special(changed):  # it may be looked up by a computed name
            names.update(changed.owner.split("."))
        private = changed.kind == IMPORT and (is_new or bool(_TEST_FILE.search(path)))
        return self._mark_users(names, path, near_only=private)

    def _is_bounded(self, path: str, changed: Part, users: list[Part]) -> bool:
        """Says whether a changed part can affect only the `users` of its name."""
        is_gone = all(part.name != changed.name for part in self._sources[path])
        if any(not (user.name or user.owner) or (is_gone and user.kind == IMPORT) for user in users):
            return False  # a call that registers it, or an import that now fails
        if changed.owner or changed.name == "__doc__":
            return True
        registers = changed.decorated or (is_gone and changed.kind == IMPORT)
        if not changed.name or changed.name == "__all__" or (registers and not _TEST_FILE.search(path)):
            return False  # it acts while the file is loaded
        if changed.decorated and "autouse" in changed.words:
            return False  # tests get this fixture without naming it
        named = any(user.kind != IMPORT and user.key != changed.key for user in users)
        return named or (changed.runs and not (changed.decorated or changed.name.startswith(_IMPLICIT)))

    def _mark_users(self, names: set[str], path: str, *, near_only: bool = False) -> list[Placed]:
        """Marks and returns the parts that hold these names, or names that are computed from them."""
        among = [(file, part) for file, part in self._parts if file == path or not near_only]
        found = _users(among, names, lambda part: () if part.runs else (part.name, *part.owner.split(".")))
        for file, user in found:
            self._affect((file, user.key), _NEAR if file == path else _FAR, path)
        return found

    def _likeliest_first(self, ranks: Mapping[str, int], scores: Mapping[str, float] = {}) -> list[str]:
        """Orders by rank, one case of each function, `scores`, and then files named like a changed one."""
        tests, cases = self._record.tests, Counter[str]()
        stems = {_stem(path) for path, _ in self.changed}
        named = {file for file in set(map(file_of, ranks)) if _stem(file) in stems}
        keys = {}
        for test in sorted(ranks, key=lambda test: tests[test].seconds):
            cases[function := test.partition("[")[0]] += 1
            keys[test] = (ranks[test], cases[function], -scores.get(function, 0), file_of(test) not in named)
        return sorted(keys, key=keys.__getitem__)  # among equals, the cheapest stays first


def _users(parts: list[Placed], names: set[str], leads_to: Callable[[Part], Iterable[str]]) -> list[Placed]:
    """Returns the parts that hold one of the names or are of such a class, and so on by `leads_to`."""
    found: list[Placed] = []
    seen = {""}
    while names := names - seen:
        seen |= names
        users = [
            (file, p)
            for file, p in parts
            if p.owner.rpartition(".")[2] in names or not names.isdisjoint(p.words)
        ]
        found += users
        names = {name for _, part in users for name in leads_to(part)}
    return found


def _callers(parts: list[Placed], called: list[Placed]) -> list[Placed]:
    """Returns `called`, and those of `parts` that lead to one of them by name, in any number of steps."""

    def called_as(part: Part) -> list[str]:
        return [part.owner.rpartition(".")[2] if _is_special(part) else part.name]

    return [*called, *_users(parts, {name for _, part in called for name in called_as(part)}, called_as)]


def _is_special(part: Part) -> bool:
    """Says whether it is a method that is called without being named."""
    return bool(part.owner) and (part.name.startswith("__") or part.name == part.owner)


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0].removeprefix("test_").removesuffix("_test").strip("_")
