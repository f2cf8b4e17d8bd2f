"""Keeps compiled code outside the tree for a pytest that may write no bytecode, as in many containers.

Otherwise compiling is half the cost of a short selection. An entry counts only for the very same source.
"""

from __future__ import annotations

import marshal
import os
import sys
import warnings
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.util import source_hash
from typing import Any

from epicgate_report import ORDERS  # type: ignore[import-not-found]

__tracebackhide__ = True
_compile: Any = SourceFileLoader.source_to_code


def _is_on() -> bool:
    return bool(ORDERS["bytecode"] and sys.dont_write_bytecode)


def _entry(path: object, compiler: str) -> str:
    """Returns the file that keeps the code for this path, or "" if none should."""
    if not _is_on() or str(path).startswith(os.path.dirname(__file__)):
        return ""
    name = source_hash(os.fsencode(f"{path} {compiler} {sys.flags.optimize}")).hex()
    return os.path.join(ORDERS["bytecode"], name)


def _key(source: bytes) -> bytes:
    """A filter can make an error of a warning from the compiler."""
    return source_hash(source + ascii(warnings.filters).encode())


def _load(entry: str, source: bytes) -> Any:
    with suppress(OSError, EOFError, ValueError), open(entry, "rb") as file:
        if file.read(8) == _key(source):
            return marshal.loads(file.read())
    return None


def _store(entry: str, source: bytes, code: Any) -> Any:
    with suppress(OSError):
        draft = f"{entry}.{os.urandom(4).hex()}"
        with open(draft, "wb") as file:
            file.write(_key(source) + marshal.dumps(code))
        os.replace(draft, entry)
    return code


def _source_to_code(self: Any, data: Any, path: Any, *more: Any, **options: Any) -> Any:
    entry = _entry(path, "python")
    if options or not isinstance(data, bytes) or not entry:
        return _compile(self, data, path, *more, **options)
    return _load(entry, data) or _store(entry, data, _compile(self, data, path, *more))


def pytest_addoption() -> None:
    """pytest compiles test files itself, after rewriting their assertions."""
    rewrite: Any = sys.modules["_pytest.assertion.rewrite"]
    original: Any = getattr(rewrite, "_rewrite_test", None)

    def rewrite_test(path: Any, config: Any) -> Any:
        entry = _entry(path, f"{rewrite.PYC_TAIL} {config.getini('enable_assertion_pass_hook')}")
        if not entry:
            return original(path, config)
        source = path.read_bytes()
        code = _load(entry, source)
        if code:
            return None, code  # pytest needs the first only to write bytecode
        stamp, code = original(path, config)
        return stamp, _store(entry, source, code) if path.read_bytes() == source else code

    if _is_on() and original and hasattr(sys.modules["pytest"], "version_tuple"):  # since pytest 7
        rewrite._rewrite_test = rewrite_test


def pytest_collection_finish() -> None:
    """A test may replace `open`, or count its calls."""
    ORDERS["bytecode"] = ""


if _is_on():
    SourceFileLoader.source_to_code = _source_to_code  # type: ignore[method-assign]
