"""A file is `checked` only if a tool really looks at it."""

import json

import pytest

from support.node_packages import lend, packages, with_node  # noqa: F401
from support.selections import accounts


def checked(project, run, files):
    project.configure(f"[checks.c]\nrun = {json.dumps(run)}\n[changes.c]\npaths = 'p/'\nrun = 'c'", files)
    found = accounts(project.ask("narrow", "--plan", "p"))
    assert set(found.values()) == {"checked", "deferred"}
    return [path for path, status in found.items() if status == "checked"]


@pytest.mark.parametrize("run", ["tsc --noEmit -p tsconfig.app.json", "npm run types"])
def test_tsc_covers_what_it_includes_or_imports(project, lend, run):  # noqa: F811
    lend("typescript")
    files = {
        "package.json": '{"scripts": {"types": "tsc -b"}}',
        "tsconfig.json": '{"files": [], "references": [{"path": "tsconfig.app.json"}]}',
        "tsconfig.app.json": '{"compilerOptions": {"noLib": true, "types": []}, "include": ["p/src"]}',
        "p/src/a.ts": "import '../used';",
        "p/used.ts": "",
        "p/outside.ts": "",
    }
    assert checked(project, run, files) == ["p/src/a.ts", "p/used.ts"]


def test_node_check_does_not_cover_an_undeclared_es_module(project, with_node):  # noqa: F811
    files = {
        "package.json": "{}",
        "p/esm.js": "import fs from 'fs';",
        "p/old.js": "require('fs');",
        "p/typed/package.json": '{"type": "module"}',
        "p/typed/a.js": "export {};",
    }
    assert checked(project, "node --check {file}", files) == [
        "p/old.js",
        "p/typed/a.js",
        "p/typed/package.json",
    ]


def test_mypy_covers_its_files_and_their_imports(project):
    files = {"mypy.ini": "[mypy]\nfiles = p/src", "p/src/a.py": "import used", "p/used.py": "", "p/b.py": ""}
    assert checked(project, "mypy", files) == ["p/src/a.py", "p/used.py"]


@pytest.mark.parametrize("run", ["ruff check .", "ruff format --check --force-exclude {files}"])
def test_ruff_does_not_cover_what_it_excludes(project, run):
    assert checked(project, run, {"ruff.toml": "exclude = ['p/old']", "p/a.py": "", "p/old/b.py": ""}) == [
        "p/a.py"
    ]
