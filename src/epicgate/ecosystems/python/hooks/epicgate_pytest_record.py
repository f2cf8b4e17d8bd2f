"""Inside pytest, runs a selection of tests and writes which functions each test ran.

What it writes is described in ecosystems/records.py. The project's own Python runs this file.
"""

from __future__ import annotations

import gc
import inspect
import json
import os
import resource
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

import pytest
from epicgate_report import ORDERS  # type: ignore[import-not-found]

_ROOT = os.path.join(ORDERS["root"], "")
_SKIP = set(ORDERS["skip"])
_STARTS_PROCESSES = ("/subprocess.py", "/multiprocessing/process.py", "/concurrent/futures/process.py")
_LIBRARY = (os.path.dirname(os.__file__) + "/", os.path.dirname(__file__) + "/")
_IS_FUNCTION = 2  # the flag of a code object that a class body lacks
_ELSEWHERE = -1  # among the ids of code objects, it stands for code that ran out of our sight
_clock, _cpu, _usage = time.monotonic, time.process_time, resource.getrusage  # a test may replace them


def _place(path: object) -> str:
    """Returns a file's path from the root, or "" if it is not the project's."""
    real = os.path.realpath(str(path))
    return real[len(_ROOT) :] if real.startswith(_ROOT) and "/site-packages/" not in real else ""


class Selector:
    """Leaves out the tests in `skip`, and starts with those in `first`. Any test that is new runs."""

    def __init__(self) -> None:
        self._files: dict[object, str] = {}

    def id_of(self, node: Any) -> str:
        path = getattr(node, "path", None) or node.fspath
        if path not in self._files:
            self._files[path] = _place(path)
        return f"{self._files[path]}::{node.nodeid.partition('::')[2]}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str) -> list[object] | None:
        """Spares the making of a function's cases, which is most of the cost of collecting."""
        return [] if _SKIP and f"{self.id_of(collector).rstrip(':')}::{name}" in _SKIP else None

    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        if _SKIP:
            named = ((item, self.id_of(item)) for item in items)
            items[:] = [item for item, test in named if _SKIP.isdisjoint((test, test.partition("[")[0]))]
        first = set(ORDERS["first"])
        if first:
            items.sort(key=lambda item: self.id_of(item) not in first)
        config.option.maxfail = config.option.maxfail or ORDERS["stop_after"]


class Recorder:
    """Credits each function that starts to the test, the shared fixture or the file being collected."""

    def __init__(self, selector: Selector) -> None:
        self._id_of = selector.id_of
        self._codes: dict[int, Any] = {}  # by id; holding them keeps the ids unique
        self._own: set[int] = set()
        self._shared: set[int] = set()
        self._ran = self._shared
        self._fixtures: dict[str, set[int]] = {}
        self._collected: dict[str, set[int]] = {}
        self._tests: dict[str, tuple[float, set[int]]] = {}
        self._profiler: Any = None
        self._watch()

    def _watch(self) -> None:
        monitoring = getattr(sys, "monitoring", None)
        if monitoring is None:
            from _lsprof import Profiler  # type: ignore[import-not-found,unused-ignore]

            self._profiler = Profiler(subcalls=False, builtins=False)
            self._profiler.enable()
            threading.setprofile(lambda frame, event, _: event == "call" and self._saw(frame.f_code))
            return
        own, disable = self._own, monitoring.DISABLE

        def started(code: Any, offset: int) -> object:
            if id(code) in own:
                self._ran.add(id(code))
                return None
            return None if self._saw(code) else disable

        tool = next(number for number in (4, 3) if monitoring.get_tool(number) is None)
        monitoring.use_tool_id(tool, "epicgate")
        for event in (monitoring.events.PY_START, monitoring.events.PY_RESUME):
            monitoring.register_callback(tool, event, started)
        monitoring.set_events(tool, monitoring.events.PY_START | monitoring.events.PY_RESUME)

    def _saw(self, code: Any) -> bool:
        """Notes that this code ran, and says whether it is of interest."""
        file = code.co_filename
        if file.endswith(_STARTS_PROCESSES) and code.co_name in ("__init__", "submit"):
            self._ran.add(_ELSEWHERE)
            return True
        if file[:1] == "<" or "/site-packages/" in file or file.startswith(_LIBRARY):
            return False
        self._codes[id(code)] = code  # its path is resolved later, since a test may have replaced os.path
        self._own.add(id(code))
        self._ran.add(id(code))
        return True

    def _switch(self, ran: set[int]) -> set[int]:
        """Credits what runs from now on to `ran`, and returns what it was credited to until now."""
        profiler = self._profiler
        if profiler:
            if sys.getprofile() is not profiler:  # a test has a profiler of its own
                self._ran.add(_ELSEWHERE)
            profiler.disable()
            for entry in profiler.getstats():
                self._saw(entry.code)
            profiler.clear()
            profiler.enable()
        before, self._ran = self._ran, ran
        return before

    def _crediting(self, ran: set[int]) -> Iterator[None]:
        children, before = _usage(resource.RUSAGE_CHILDREN), self._switch(ran)
        yield
        self._switch(before)
        if _usage(resource.RUSAGE_CHILDREN) != children:
            ran.add(_ELSEWHERE)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Iterator[None]:
        file = self._id_of(collector).partition("::")[0]
        is_file = type(collector).__name__ not in ("Session", "Dir", "Package", "DoctestModule")
        yield from self._crediting(self._collected.setdefault(file, set()) if is_file else self._shared)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        if fixturedef.scope == "function":
            yield
        else:
            yield from self._crediting(self._fixtures.setdefault(fixturedef.argname, set()))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        test, request, began, spent = self._id_of(item), getattr(item, "_request", None), _clock(), _cpu()
        ran: set[int] = set()
        yield from self._crediting(ran)
        cost = max(_cpu() - spent, (_clock() - began) / (1 if _ELSEWHERE in ran else 4))
        for name in (*getattr(item, "fixturenames", ()), *getattr(request, "_fixture_defs", ())):
            ran.update(self._fixtures.get(name, ()))
        function = inspect.unwrap(getattr(item, "function", len))
        if hasattr(function, "__code__") and self._saw(function.__code__):  # even if it was skipped
            self._ran.discard(id(function.__code__))
            ran.add(id(function.__code__))
        if hasattr(item, "dtest"):  # the names that a doctest uses are in no function
            ran.add(_ELSEWHERE)
        self._tests[test] = (cost, ran)

    def pytest_unconfigure(self) -> None:
        self._switch(set())
        if self._profiler:
            self._profiler.disable()
        codes = dict(self._codes)
        places = {file: _place(file) for file in {code.co_filename for code in codes.values()}}
        where = {
            key: (places[code.co_filename], 0 if code.co_name == "<module>" else code.co_firstlineno)
            for key, code in codes.items()
            if places[code.co_filename] and (code.co_flags & _IS_FUNCTION or code.co_name == "<module>")
        }
        # A module that is imported keeps what it computed, for every test that comes later.
        modules = {key: file for key, (file, line) in where.items() if not line and file.endswith(".py")}
        imports = {key for key, file in modules.items() if file not in self._collected}
        scopes = (*self._collected.values(), *(ran for _, ran in self._tests.values()))
        shared = self._shared.union(*(ran for ran in scopes if not imports.isdisjoint(ran)))
        numbers = {key: number for number, key in enumerate(where)}

        def listed(ran: set[int]) -> list[int]:
            return [numbers[key] for key in list(ran) if key in numbers]

        tests = {
            test: (cost, listed(ran | self._collected.get(test.partition("::")[0], set())), _ELSEWHERE in ran)
            for test, (cost, ran) in self._tests.items()
        }
        calls = {"code": list(where.values()), "shared": listed(shared), "tests": tests, "seconds": _cpu()}
        with open(os.path.join(os.path.dirname(__file__), f"{os.getpid()}.calls"), "wb") as file:
            file.write(json.dumps(calls).encode())


def pytest_addoption(pluginmanager: Any) -> None:
    """The first hook, which comes before any conftest.py is imported."""
    if _SKIP:
        gc.freeze()  # searching pytest's own objects for garbage is a tenth of a short run
    selector = Selector()
    pluginmanager.register(selector)
    if ORDERS["record"]:
        pluginmanager.register(Recorder(selector))
