"""Finds out whether `inv` will find epicgate's tasks. The file is read, never run."""

import ast
import os

from epicgate.config.text import no_stream
from epicgate.tree.repo import Repo

_LINE = "ns = epicgate.namespace(globals())"
TASKS = f"import epicgate\n\n{_LINE}\n"
# A project's type checker may run where epicgate is not installed, and would fail on a plain import.
UNTYPED_TASKS = (
    '''\
"""Adds the commands of epicgate to Invoke."""

import importlib

epicgate = importlib.import_module("epicgate")
'''
    + f"{_LINE}\n"
)


def tasks_file(repo: Repo) -> str | None:
    names = ("tasks.py", "tasks/__init__.py")
    return next((name for name in names if os.path.lexists(repo.absolute(name))), None)


def tasks_problem(repo: Repo) -> tuple[str, str] | None:
    """Returns what is wrong with tasks.py and the next step, or None if it is fine or absent."""
    name = tasks_file(repo)
    if name is None:
        return None
    try:
        with open(repo.absolute(name), "rb", opener=no_stream) as file:
            module = ast.parse(file.read(), name)
    except (OSError, SyntaxError, ValueError) as error:
        return f"{name} cannot be loaded: {error}.", "Mend it, or use `epicgate` in place of `inv`."
    ours = {
        alias.asname or alias.name
        if isinstance(node, ast.ImportFrom)
        else f"{alias.asname or alias.name}.namespace"
        for node in ast.walk(module)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
        if (getattr(node, "module", None), alias.name) in ((None, "epicgate"), ("epicgate", "namespace"))
    }
    if "import_module('epicgate')" in ast.unparse(module):
        ours.add("epicgate.namespace")
    calls = [
        node for node in ast.walk(module) if isinstance(node, ast.Call) and ast.unparse(node.func) in ours
    ]
    if not calls:
        return (
            f"{name} does not load epicgate, so `inv` lacks its commands.",
            f"Add `import epicgate` at its top, and as its last line: {_LINE}",
        )
    late = [
        node.name
        for node in module.body
        if isinstance(node, ast.FunctionDef)
        and node.lineno > calls[-1].lineno
        and any("task" in ast.unparse(decorator) for decorator in node.decorator_list)
    ]
    if late and ".add_task(" not in ast.unparse(module):
        return (
            f"{name} defines {', '.join(late)} after epicgate.namespace, so `inv` does not see it.",
            f"Move line {calls[-1].lineno} to the end of the file.",
        )
    return None
