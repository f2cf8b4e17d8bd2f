"""Finds the vitest or jest files that a change can affect, by asking the tool."""

import json
import os
import posixpath
import re
from typing import NamedTuple

from epicgate.ecosystems.barrels import spared_tests
from epicgate.ecosystems.imports import ImportGraph
from epicgate.ecosystems.node.imports import NodeModules
from epicgate.ecosystems.node.workspace import PackageGraph
from epicgate.ecosystems.related import (
    Inquiry,
    Related,
    Untrusted,
    blind_tests,
    is_test_data,
    is_test_support,
    reachable,
)

_VITEST_SCRIPT = os.path.join(os.path.dirname(__file__), "vitest.mjs")
_SOURCES = (*NodeModules.suffixes, ".vue", ".svelte", ".astro")
_TEST = re.compile(r"\.(test|spec)\.\w+$")
_SETTINGS = re.compile(r"(\.config|\.workspace|(^|/)\.\w+rc)\.\w+$")
_SNAPSHOT = re.compile(r"__snapshots__/([^/]+)\.snap$")
_JEST_SET_UP = ("setupFiles", "setupFilesAfterEnv", "snapshotSerializers", "globalSetup", "testEnvironment")
_MOST_SOURCES = 40  # the tool is asked about each one


class TestSuite(NamedTuple):
    """What a test runner says. Its paths are absolute."""

    tests: list[str]
    related: dict[str, list[str]]  # for each source that it was asked about
    set_up: list[str]  # loaded for every test, though none imports them


def related(inquiry: Inquiry) -> Related:
    ask = _ask_jest if inquiry.check.select == "jest" else _ask_vitest
    subjects = {path: _SNAPSHOT.sub(r"\1", path) for path in inquiry.changed}
    sources = _sources(inquiry, subjects)
    if inquiry.record:  # it shows what each test loads, so only the list of tests is needed
        suite = ask(inquiry._replace(ask=inquiry.ask_about_layout), [])
    else:
        suite = ask(inquiry, [os.path.join(inquiry.root, path) for path in sources])
    tests = set(map(inquiry.from_root, suite.tests)) & inquiry.files.keys()
    related = {inquiry.from_root(p): set(map(inquiry.from_root, found)) for p, found in suite.related.items()}
    graph = ImportGraph(inquiry.root, inquiry.files, inquiry.memory)
    set_up = graph.importers(map(inquiry.from_root, suite.set_up))
    packages = PackageGraph(inquiry.root, inquiry.files)
    importers = graph.importers(tests) if sources else {}
    opaque = set(filter(graph.is_opaque, importers))

    selected: set[str] = set()
    unseen: set[str] = set()
    unreached, reached = {}, {}
    for path, subject in subjects.items():
        if subject in set_up:
            raise Untrusted(f"{subject} is part of every test's set-up")
        if inquiry.record:
            related[subject] = inquiry.record.loading(subject) | reachable(importers, [subject])
        found = (related.get(subject, set()) | {subject}) & tests
        # The tool cannot see through another package's built output.
        hidden = packages.dependents(subject).difference(map(packages.package_of, found))
        found |= (built := {test for test in tests if packages.package_of(test) in hidden})
        unseen |= built
        if subject in sources and inquiry.check.needs:
            unseen |= _loading_the_build(inquiry, packages, subject) & tests
        if subject in sources and subject not in tests:
            found = found - spared_tests(inquiry, graph, importers, tests, subject) or found
            if not found and (inquiry.check.needs or is_test_support(subject)):
                raise Untrusted(f"no test imports {subject}, which may be read or built")
            unseen |= blind_tests(importers, opaque, tests, None if found else subject)
        if not found:
            unreached[path] = "no test that this check collects imports it"
        selected |= found
        reached[path] = found
    by_imports = Related(dict.fromkeys(sorted(selected | unseen), ""), len(tests), "test file", unreached)
    return by_imports._replace(reached=reached, suite=frozenset(tests), unseen=frozenset(unseen))


def _loading_the_build(inquiry: Inquiry, packages: PackageGraph, source: str) -> set[str]:
    """Returns the tests that load built files of the source's own package."""
    if not (record := inquiry.record):
        raise Untrusted(f"no record shows yet which tests load a build of {source}")
    loaded = {path for path, _ in record.numbers}.difference(inquiry.files, record.sources)
    own = (path for path in loaded if packages.package_of(path) == packages.package_of(source))
    return set[str]().union(*map(record.loading, own))


def _sources(inquiry: Inquiry, subjects: dict[str, str]) -> list[str]:
    """Returns the files to ask about, which leaves out tests, since hardly anything imports one."""
    sources = [path for path in subjects.values() if not _TEST.search(path)]
    for path in sources:
        if not path.endswith(_SOURCES) or is_test_data(path) or _SETTINGS.search(path):
            raise Untrusted(f"any test may depend on {path}")
        if path not in inquiry.files:
            raise Untrusted(f"any test may have imported {path}, which is gone")
    if len(sources) > _MOST_SOURCES:
        raise Untrusted(f"{len(sources)} sources changed")
    return sources


def _ask_vitest(inquiry: Inquiry, sources: list[str]) -> TestSuite:
    # Under Yarn's Plug'n'Play, only its own launcher knows where packages are.
    node = ("yarn", "node") if os.path.exists(os.path.join(inquiry.root, ".pnp.cjs")) else ("node",)
    said = inquiry.ask((*node, _VITEST_SCRIPT, json.dumps(sources), *inquiry.command("vitest")[1]))
    answer = json.loads(_last_line(said))
    return TestSuite(answer["tests"], answer["related"], answer["setUp"])


def _ask_jest(inquiry: Inquiry, sources: list[str]) -> TestSuite:
    program, options = inquiry.command("jest")
    command = [*program, *(word for word in options if word not in ("--runTestsByPath", "--"))]

    def listed(*words: str) -> list[str]:
        return list(json.loads(_last_line(inquiry.ask((*command, "--listTests", "--json", *words)))))

    said = inquiry.ask((*command, "--showConfig"))
    shown, _ = json.JSONDecoder().raw_decode(said, said.index("{"))
    values = [each.get(key) for each in (shown["globalConfig"], *shown["configs"]) for key in _JEST_SET_UP]
    set_up = [path for value in values if value for path in ([value] if isinstance(value, str) else value)]
    own = [path for path in set_up if posixpath.isabs(path) and "/node_modules/" not in path]
    return TestSuite(listed(), {path: listed("--findRelatedTests", path) for path in sources}, own)


def _last_line(said: str) -> str:
    """A project's config may print too, so the answer is the last line that begins like JSON."""
    return next((line for line in reversed(said.split("\n")) if line.startswith(("[", "{"))), "")
