"""Lets a test file import a name that is not there, so that only the tests that use it fail.

Only runs that mix one version's tests with another version's code load this.
"""

from __future__ import annotations

import builtins
import linecache
import os
import sys
from types import ModuleType
from typing import Any

__tracebackhide__ = True
_real_import = builtins.__import__


class _Missing:
    """Stands for a name that a test file could not import, and raises that error when it is used."""

    def __init__(self, error: ImportError) -> None:
        self.__dict__["error"] = error

    def _fail(self, *args: object, **options: object) -> Any:
        raise self.error

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("_", "pytest")):  # the runner looks at every global of a test file
            raise AttributeError(name)
        raise self.error

    __call__ = __eq__ = __ne__ = __bool__ = __iter__ = __getitem__ = __contains__ = __len__ = _fail
    __hash__ = object.__hash__


def _import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
    if not (fromlist and _is_plain_import_of_a_test(sys._getframe(1))):
        return _real_import(name, globals, locals, fromlist, level)
    stand_in = ModuleType(name)
    try:
        module = _real_import(name, globals, locals, fromlist, level)
    except ModuleNotFoundError as error:
        vars(stand_in).update(dict.fromkeys(fromlist, _Missing(error)))
        return stand_in
    if all(each == "*" or hasattr(module, each) for each in fromlist):
        return module
    for each in fromlist:
        gone = _Missing(ImportError(f"cannot import name {each!r} from {name!r}"))
        setattr(stand_in, each, getattr(module, each, gone))
    return stand_in


def _is_plain_import_of_a_test(frame: Any) -> bool:
    """Says whether a test file is at an import that is not indented, and so in no `try`."""
    path = frame.f_code.co_filename
    folder, name = os.path.split(path)
    is_test = name.startswith(("test", "conftest")) or path.endswith("_test.py") or folder.endswith("/tests")
    return is_test and linecache.getline(path, frame.f_lineno).startswith("from ")


builtins.__import__ = _import
