import json

import pytest

from epicgate.ecosystems.imports import imported_by

PYTHON = ["src/pkg/__init__.py", "src/pkg/a.py", "src/pkg/sub/__init__.py", "src/pkg/sub/b.py", "tool.py"]
NODE = ["web/a.ts", "web/lib/index.tsx", "web/data.json", "web/src/x.ts", "core/src/index.ts"]


def imports(tmp_path, path, source, known):
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / path).write_bytes(source.encode())
    return imported_by(str(tmp_path), [path], [*known, path])[path]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from pkg.a import N", {"src/pkg/a.py"}),
        ("from pkg import a as z, N", {"src/pkg/a.py", "src/pkg/__init__.py"}),
        ("import pkg.a", {"src/pkg/a.py", "src/pkg/__init__.py"}),
        ("from . import b", {"src/pkg/sub/b.py"}),
        ("from . import N", {"src/pkg/sub/__init__.py"}),
        ("from .. import a", {"src/pkg/a.py"}),
        ("from ..a import *", {"src/pkg/a.py"}),
        ("def f():\n    import tool, os", {"tool.py"}),
        ("import a, b  # import tool", set()),
        ("\ufeffimport tool\r\ndef half_written(:\r\n", {"tool.py"}),
    ],
)
def test_python(tmp_path, source, expected):
    assert imports(tmp_path, "src/pkg/sub/me.py", source, PYTHON) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('import { a } from "./a.js"; // import "./lib"', {"web/a.ts"}),
        ("export * from './lib'", {"web/lib/index.tsx"}),
        ("const d = require('./data.json'); log('./a')", {"web/data.json"}),
        ("await import('@/x')", {"web/src/x.ts"}),
        ("import type { T } from '@acme/core'; import 'react'", {"core/src/index.ts"}),
    ],
)
def test_typescript(tmp_path, source, expected):
    for folder in ("web", "core"):
        (tmp_path / folder).mkdir()
    (tmp_path / "web/tsconfig.json").write_text('{"compilerOptions": {"paths": {"@/*": ["./src/*"],}}} // c')
    (tmp_path / "core/package.json").write_text('{"name": "@acme/core"}')
    assert (
        imports(tmp_path, "web/me.ts", source, [*NODE, "core/package.json", "web/tsconfig.json"]) == expected
    )


def test_a_file_that_is_gone_imports_nothing(tmp_path):
    assert imported_by(str(tmp_path), ["a.py", "b.txt"], ["a.py"]) == {"a.py": set(), "b.txt": set()}


ALIAS = {"compilerOptions": {"paths": {"~/*": ["../web/src/*"]}}}
FROM_CONFIG_DIR = {"compilerOptions": {"paths": {"~/*": ["${configDir}/src/*"]}}}


@pytest.mark.parametrize(
    ("tsconfig", "others"),
    [
        ({"extends": "../config/base"}, {"config/base.json": ALIAS}),
        (
            {"extends": ["./tsconfig.json", "./a.json"]},
            {"web/a.json": {"extends": "./b"}, "web/b.json": ALIAS},
        ),
        (
            {"extends": "@acme/ts/a.json"},
            {"ts/package.json": {"name": "@acme/ts"}, "ts/a.json": FROM_CONFIG_DIR},
        ),
        ({"references": [{"path": "./tsconfig.app.json"}]}, {"web/tsconfig.app.json": ALIAS}),
        (
            {"extends": "../a.json", "compilerOptions": {"paths": {"~/*": ["*"]}}},
            {"a.json": {"compilerOptions": {"baseUrl": "web/src"}}},
        ),
    ],
)
def test_an_alias_may_be_inherited(tmp_path, tsconfig, others):
    files = {"web/tsconfig.json": tsconfig, **others}
    for path, table in files.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(json.dumps(table))
    assert imports(tmp_path, "web/me.ts", "import '~/x'", [*NODE, *files]) == {"web/src/x.ts"}
