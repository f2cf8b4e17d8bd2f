"""A class name means one thing in the whole package, so that a search for it finds one definition."""

import ast
from collections import defaultdict
from pathlib import Path

import epicgate


def test_no_class_name_is_used_twice():
    package = Path(epicgate.__file__).parent
    places = defaultdict(list)
    for path in sorted(package.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(f"{path.relative_to(package)}:{node.lineno}")
    assert "GateError" in places
    assert {name: found for name, found in places.items() if len(found) > 1} == {}
