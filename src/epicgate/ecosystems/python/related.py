"""Finds the pytest files that a change can affect, by following their imports."""

import posixpath
import re
import shlex
from fnmatch import fnmatchcase
from functools import cache
from pathlib import PurePosixPath

from epicgate.config.commands import Run
from epicgate.ecosystems.barrels import spared_tests
from epicgate.ecosystems.commands import option_values
from epicgate.ecosystems.imports import ImportGraph
from epicgate.ecosystems.related import (
    Inquiry,
    Related,
    Untrusted,
    blind_tests,
    folders_of,
    is_test_data,
    is_test_support,
    nearest,
    reachable,
    simple_commands,
)

_NOTHING_COLLECTED = 5
_PLUGIN = re.compile(r"(?m)^(def pytest_|@pytest\.(fixture|hookimpl))")
_NOT_ENTERED = "*.egg .* _darcs build CVS dist node_modules venv {arch}"
# In the order that pytest tries them.
_SETTINGS = (
    ("pytest.toml", "pytest"),
    (".pytest.toml", "pytest"),
    ("pytest.ini", "pytest"),
    (".pytest.ini", "pytest"),
    ("pyproject.toml", "tool.pytest.ini_options"),
    ("pyproject.toml", "tool.pytest"),
    ("tox.ini", "pytest"),
    ("setup.cfg", "tool:pytest"),
)


def related(inquiry: Inquiry) -> Related:
    """Selects each test that imports a changed file, however indirectly, or whose conftest.py does."""
    if other := next((path for path in inquiry.changed if not path.endswith((".py", ".pyi"))), None):
        raise Untrusted(f"any test may read {other}")
    tests = _test_files(inquiry)
    known = {**{path: path for path in inquiry.changed}, **inquiry.files}
    graph = ImportGraph(inquiry.root, known, inquiry.memory)
    conftests = {posixpath.join(folder, "conftest.py"): folder for folder in folders_of(known, "conftest.py")}
    importers = graph.importers([*tests, *conftests])
    opaque = set(filter(graph.is_opaque, importers))
    # Taken before conftest.py counts, or one fixture that starts a program would select every test.
    blind = blind_tests(importers, opaque, tests) | {test for test in tests if not test.endswith(".py")}
    for conftest, folder in conftests.items():
        importers[conftest] |= {test for test in tests if nearest(test, [folder]) is not None}

    selected: set[str] = set()
    unreached, reached = {}, {}
    for path in inquiry.changed:
        found = reachable(importers, loaded := _loaded_with(path, importers)) & tests
        if loaded == [path]:
            found -= spared_tests(inquiry, graph, importers, tests, path)
        if not found and path in inquiry.files and path.endswith(".py"):
            if is_test_data(path) or (_may_serve_tests(inquiry, path) and not _is_named_as_test(path)):
                raise Untrusted(f"no test imports {path}, which may be data or a plugin")
            if not _is_named_as_test(path):
                selected |= blind_tests(importers, opaque, tests, path)
        if not found:
            unreached[path] = "no test that this check collects imports it"
        elif path not in tests and not is_test_support(path):
            selected |= blind
        selected |= found
        reached[path] = found
    for conftest, folder in conftests.items():
        # pytest does not apply this list to a file that it is given by name.
        if any(nearest(t, [folder]) is not None for t in selected) and "collect_ignore" in inquiry.text(
            conftest
        ):
            raise Untrusted(f"{conftest} chooses the files to collect")
    arguments, options = dict.fromkeys(sorted(selected), ""), _same_settings(inquiry, tests)
    if not all(test.endswith(".py") for test in selected):
        globs = option_values(["", *_arguments(inquiry.check.run)], "--doctest-glob")
        options += tuple(f"--doctest-glob={each}" for each in globs)
    found_tests = Related(arguments, len(tests), "test file", unreached, _NOTHING_COLLECTED, options)
    return found_tests._replace(reached=reached, suite=frozenset(tests))


def _same_settings(inquiry: Inquiry, tests: set[str]) -> tuple[str, ...]:
    """Returns the option that names the suite's settings, if naming test files could lead pytest to others.

    pytest takes the first settings that it finds, from the deepest folder that holds all of its arguments.
    """
    if any(re.match("-c|--config-file", word) for word in _arguments(inquiry.check.narrow or "")):
        return ()

    def settings_above(folder: str) -> str:
        for name, section in _SETTINGS:
            path = posixpath.join(folder, name)
            if path in inquiry.files and ("pytest" in name or f"[{section}" in inquiry.text(path)):
                return path
        return settings_above(posixpath.dirname(folder)) if folder else ""

    typed = _arguments(inquiry.check.run)
    named = [
        path
        for path in map(inquiry.from_root, _operands(typed))
        if any(nearest(test, [path]) is not None for test in tests)
    ]
    given = option_values(["", *typed], "-c", "--config-file")
    start = posixpath.commonpath(named or [inquiry.check.cwd])
    suite = inquiry.from_root(given[-1]) if given else settings_above(start)
    if {suite} == set(map(settings_above, set(map(posixpath.dirname, tests)))):
        return ()
    if not suite:
        raise Untrusted("a folder of tests has pytest settings that the whole suite does not use")
    return "-c", inquiry.inside(suite)


def _loaded_with(path: str, files: dict[str, set[str]]) -> list[str]:
    """A package's __init__.py runs before any module in the package does."""
    if posixpath.basename(path) != "__init__.py":
        return [path]
    return [each for each in files if each.startswith(path.removesuffix("__init__.py"))]


def _may_serve_tests(inquiry: Inquiry, path: str) -> bool:
    return is_test_support(path) or bool(_PLUGIN.search(inquiry.text(path)))


def _is_named_as_test(path: str) -> bool:
    return posixpath.basename(path).startswith("test_") or path.endswith("_test.py")


def _test_files(inquiry: Inquiry) -> set[str]:
    """Returns the files that the whole check collects. Asking pytest would import every one of them."""
    settings = inquiry.section(_SETTINGS)

    def setting(name: str, default: str = "") -> list[str]:
        value = settings.get(name, default)
        try:
            return list(map(str, value)) if isinstance(value, list) else shlex.split(str(value))
        except ValueError as error:
            raise Untrusted(f"pytest's {name} cannot be read") from error

    typed = _arguments(inquiry.check.run)
    words = [*setting("addopts"), *typed]
    doctests = option_values(["", *words], "--doctest-glob") or ["test*.txt"]
    doctests = [] if any(word.endswith("no:doctest") for word in words) else doctests
    texts = (p for p in inquiry.files if any(fnmatchcase(posixpath.basename(p), each) for each in doctests))
    modules = [path for path in inquiry.files if path.endswith(".py")]
    modules += [path for path in texts if b">>> " in inquiry.source(path)]

    def within(patterns: list[str]) -> list[str]:
        places = [inquiry.from_root(pattern) or "*" for pattern in patterns]
        return [p for p in modules if any(fnmatchcase(p, x) or fnmatchcase(p, f"{x}/*") for x in places)]

    found = within(_operands(typed)) or within(setting("testpaths"))
    ignored = set(within(option_values(["", *words], "--ignore", "--ignore-glob")))
    names = ["*.py"] if "--doctest-modules" in words else setting("python_files", "test_*.py *_test.py")
    closed = setting("norecursedirs", _NOT_ENTERED)

    @cache
    def is_entered(folder: str) -> bool:
        return not any(
            each.match(name) for each in PurePosixPath(folder, "x").parents[:-1] for name in closed
        )

    tests = {
        path
        for path in found or within(["."])
        if path not in ignored
        and any(map(PurePosixPath(path).match, [*names, *doctests]))
        and is_entered(posixpath.dirname(inquiry.inside(path)))
    }
    if not tests:
        raise Untrusted("no test file was found")
    return tests


def _operands(words: list[str]) -> list[str]:
    given = (word for before, word in zip(["", *words], words, strict=False) if not _takes_path(before))
    return [word for word in given if word and word[0] != "-"]


def _takes_path(option: str) -> bool:
    return option in (
        "--cov",
        "--ignore",
        "--ignore-glob",
        "--deselect",
        "--rootdir",
        "-k",
        "-m",
        "-p",
        "-c",
        "--doctest-glob",
    )


def _arguments(run: Run) -> list[str]:
    """Returns the words after `pytest` in a check's line."""
    for words in simple_commands(run):
        if places := [at for at, word in enumerate(words) if posixpath.basename(word) == "pytest"]:
            return words[places[-1] + 1 :]
    return []
