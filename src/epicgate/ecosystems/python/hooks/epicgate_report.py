"""Writes each test's result from inside pytest or unittest, as `read_hook_report` reads it.

Only the outermost runner reports: a test that starts another one is not followed.
"""

from __future__ import annotations

import json
import os
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

_FOLDER = os.path.dirname(__file__)
with open(os.path.join(_FOLDER, "orders.json"), "rb") as _file:
    ORDERS = json.load(_file)
_IN_TOX = "EPICGATE_IN_TOX"
if _IN_TOX in os.environ:  # its tests run an installed copy, so a record would name none of the sources
    ORDERS["record"] = False
_running: list[object] = []


class Report:
    def __init__(self, runner: str) -> None:
        self._path = os.path.join(_FOLDER, f"{runner}-{os.getpid()}-{id(self)}.report")
        self._pid = os.getpid()
        self._rows: list[object] = [("start", runner)]
        self._flush()

    def add(self, status: str, file: str, name: str, message: str = "") -> None:
        self._rows.append((status, file, name, message[:4000]))
        if status == "failed":  # at once, so that it is known even if a later test hangs
            self._flush()

    def end(self, complete: bool) -> None:
        self._rows.append(("end", complete))
        self._flush()

    def _flush(self) -> None:
        if os.getpid() != self._pid:  # a test has forked
            return
        try:
            with open(self._path, "a", encoding="utf-8") as file:
                file.writelines(json.dumps(row) + "\n" for row in self._rows)
            self._rows = []
        except OSError:  # a test has replaced the file system, or a sandbox forbids the folder
            pass


def _hide_from_tests() -> None:
    """Takes every language's hook out of the variables that a test's processes inherit."""
    for name, ours in ORDERS["hooks"].items():
        before, found, after = os.environ.get(name, "").partition(ours)
        if found:
            os.environ[name] = before + after[1:] if after else before[:-1]  # less one separator
            if not os.environ[name]:
                del os.environ[name]


_ONLY = {os.path.join(ORDERS["root"], each) for each in ORDERS["only"]}
_ONLY_FILES = {each.partition("::")[0] for each in _ONLY}


def _is_wanted(file: str, name: str) -> bool:
    return not _ONLY or file in _ONLY or f"{file}::{name}" in _ONLY


class PytestPlugin:
    def __init__(self) -> None:
        self._report: Report | None = None
        self._root = ""
        self._complete = True
        self._tests: dict[str, tuple[str, str]] = {}  # the status and message of those under way
        self._subtests: Counter[str] = Counter()  # that failed

    def pytest_addoption(self) -> None:
        # The first hook, so that an exit in a conftest.py leaves a report with no end.
        asks_version = {"--version", "-V"} & set(sys.argv)
        if not (asks_version or ("PYTEST_XDIST_WORKER" in os.environ and "execnet" in sys.modules)):
            self._report = Report("pytest")

    def pytest_configure(self, config: Any) -> None:
        self._root = str(config.rootdir)
        if ORDERS["keep_going"]:
            config.option.maxfail = 0
            config.option.continue_on_collection_errors = True
        if _ONLY:  # a part of the suite cannot reach pytest-cov's floor
            config.option.cov_fail_under = config.known_args_namespace.cov_fail_under = 0

    def pytest_collection(self) -> None:
        _hide_from_tests()  # only now, when xdist has started its workers

    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        if _ONLY:
            items[:] = [item for item in items if _is_wanted(*self._place(item.nodeid))]

    def pytest_pycollect_makemodule(self, module_path: Any, parent: Any) -> Any:
        """Spares the import of a test file that is not wanted."""
        if not _ONLY or str(module_path) in _ONLY_FILES or module_path.name == "__init__.py":
            return None
        module = sys.modules["pytest"].Module.from_parent(parent, path=module_path)
        module.collect = list
        return module

    def pytest_collectreport(self, report: Any) -> None:
        if self._report and not report.passed:
            self._report.add(report.outcome, *self._place(report.nodeid), _pytest_message(report))

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = report.nodeid
        if report.failed and hasattr(report, "context"):
            self._subtests[test] += 1
        if report.outcome == "rerun":
            self._tests.pop(test, None)
        elif self._tests.get(test, ("",))[0] != "failed" and (report.when == "call" or not report.passed):
            self._tests[test] = (report.outcome, _pytest_message(report))
        if report.when not in ("setup", "call") and test in self._tests and self._report:
            status, message = self._tests.pop(test)
            self._report.add(status, *self._place(test), _with_count(message, self._subtests.pop(test, 0)))

    def pytest_keyboard_interrupt(self) -> None:
        self._complete = False  # pytest.exit() comes here too

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        self._complete = self._complete and not session.shouldfail and exitstatus not in (2, 3, 4)
        self.pytest_unconfigure()

    def pytest_unconfigure(self) -> None:
        if self._report:
            self._report.end(self._complete)
        self._report = None

    def _place(self, node: str) -> tuple[str, str]:
        file, _, name = node.partition("::")
        return f"{self._root}/{file}", name


def _with_count(message: str, subtests: int) -> str:
    """A test of which more subtests fail than before has a new failure."""
    return f"{message[:3900]}\n({subtests} subtests fail)" if subtests > 1 else message


def _pytest_message(report: Any) -> str:
    if not report.failed:
        return ""
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return f"{crash.path}:{crash.lineno}: {crash.message}"
    lines = str(report.longrepr).splitlines()
    return "\n".join([line[1:].strip() for line in lines if line.startswith("E ")] or lines)


def hook_pytest(module: Any, load: Callable[[str], object]) -> None:
    get_config = module.get_config

    def with_plugins(*args: object, **options: object) -> Any:
        config = get_config(*args, **options)
        if not _running:
            _running.append(config)
            config.add_cleanup(_running.clear)
            if int(sys.modules["_pytest"].__version__.partition(".")[0]) < 7:
                PytestPlugin.pytest_pycollect_makemodule = None  # type: ignore[assignment]
            config.pluginmanager.register(PytestPlugin(), "epicgate")
            for name in sorted(os.listdir(_FOLDER)):
                if name.startswith("epicgate_pytest_"):
                    config.pluginmanager.register(load(name[:-3]))
            if ORDERS["lenient"]:
                load("epicgate_imports")
        return config

    module.get_config = with_plugins


def hook_tox(module: Any, load: Callable[[str], object]) -> None:
    """Hands this folder on to tox's commands. tox drops PYTHONPATH, and still drops the rest of it."""
    original = getattr(getattr(module, "ToxEnv", None), "environment_variables", None)
    if not isinstance(original, property):
        return

    def with_folder(self: object) -> dict[str, str]:
        variables: dict[str, str] = original.__get__(self)
        paths = variables.get("PYTHONPATH", "")
        if not _running and _FOLDER not in paths.split(os.pathsep):
            variables["PYTHONPATH"] = os.pathsep.join(filter(None, [_FOLDER, paths]))
            variables[_IN_TOX] = "1"
        return variables

    module.ToxEnv.environment_variables = original.getter(with_folder)


def hook_unittest(module: Any, load: Callable[[str], object]) -> None:
    runner = sys.modules["unittest.runner"].TextTestRunner
    create_tests, run = module.TestProgram.createTests, runner.run
    begun: list[Report] = []

    def start_first(self: object, *args: object, **options: object) -> None:
        """Starts the report before the tests are imported, since an import may end the process."""
        if not _running and not begun:
            begun.append(Report("unittest"))
            if ORDERS["lenient"]:
                load("epicgate_imports")
        create_tests(self, *args, **options)

    def run_tests(self: Any) -> None:
        try:
            run_program(self)
        finally:
            if begun:  # the program has a runner of its own, which tells us nothing
                os.unlink(begun.pop()._path)

    def reporting_run(self: Any, suite: Any) -> Any:
        if _running:
            return run(self, suite)
        report = begun.pop() if begun else Report("unittest")
        _hide_from_tests()
        _running.append(self)
        try:
            return _run_unittest(run, self, suite, report)
        finally:
            _running.clear()

    run_program = module.TestProgram.runTests
    module.TestProgram.createTests, module.TestProgram.runTests = start_first, run_tests
    runner.run = reporting_run


def _run_unittest(run: Any, runner: Any, suite: Any, report: Report) -> Any:
    make_result = runner._makeResult

    def noting_passes() -> Any:
        result = make_result()
        add_success = result.addSuccess

        def passed(test: object) -> None:
            report.add("passed", *_unittest_place(test))
            add_success(test)

        result.addSuccess = passed
        return result

    runner._makeResult = noting_passes
    runner.failfast = runner.failfast and not ORDERS["keep_going"]
    if _ONLY:
        _keep_wanted(suite)
    result = run(runner, suite)
    del runner._makeResult
    surprises = [(test, "It was expected to fail.") for test in result.unexpectedSuccesses]
    failed = {_unittest_place(test): text for test, text in (*result.errors, *result.failures, *surprises)}
    counts = Counter(
        _unittest_place(test) for test, _ in (*result.errors, *result.failures) if hasattr(test, "test_case")
    )
    for place, text in failed.items():
        # The exception, without the stack above it.
        lines = [line for line in text.splitlines() if not line.startswith(("  ", "Traceback ("))]
        report.add("failed", *place, _with_count("\n".join(lines), counts[place]))
    for test, _ in (*result.skipped, *result.expectedFailures):
        report.add("skipped", *_unittest_place(test))
    report.end(not result.shouldStop)
    return result


def _keep_wanted(suite: Any) -> bool:
    if not hasattr(suite, "_tests"):
        return _is_wanted(*_unittest_place(suite))
    suite._tests = list(filter(_keep_wanted, suite._tests))
    return True


def _unittest_place(test: Any) -> tuple[str, str]:
    test = getattr(test, "test_case", test)  # a subtest counts as its test
    kind = type(test)
    if kind.__module__ == "unittest.loader":  # it stands for a module that could not be imported
        path = test._testMethodName.replace(".", "/") + ".py"
        found = (os.path.abspath(os.path.join(folder, path)) for folder in sys.path)
        return next(filter(os.path.exists, found), os.path.abspath(path)), ""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if not file or kind.__module__.startswith(("unittest.", "doctest")):
        return "", test.id()
    return os.path.abspath(file), f"{kind.__qualname__}::{test._testMethodName}"
