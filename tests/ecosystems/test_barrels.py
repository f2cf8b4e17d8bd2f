import pytest

from epicgate.config.model import Check
from epicgate.ecosystems.barrels import spared_tests
from epicgate.ecosystems.imports import ImportGraph
from epicgate.ecosystems.related import Inquiry


@pytest.fixture
def spared(tmp_path):
    def answer(files, changed, earlier=b""):
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        known, tests = {path: path for path in files}, {path for path in files if path.startswith("test_")}
        inquiry = Inquiry(str(tmp_path), Check(run="x"), known, [changed], None, None, lambda _: earlier, {})
        graph = ImportGraph(str(tmp_path), known)
        return sorted(spared_tests(inquiry, graph, graph.importers(tests), tests, changed))

    return answer


def library(index, **more):
    return {
        "lib/index.ts": f"{index}; export * from './y'",
        "lib/x.ts": "export const note = 1; export function box() {}",
        "lib/y.ts": "export class Spinner {}",
        "test_note.ts": "import * as all from './lib'; all.note",
        "test_spinner.ts": "import { Spinner } from './lib'",
        **{f"lib/{name}.ts": text for name, text in more.items()},
    }


@pytest.mark.parametrize(
    "files",
    [
        library("export * from './x'"),
        library("export { box as note } from './x'"),
        library("export * as note from './x'"),
        library("export * from './inner'", inner="export { note } from './x'"),
        library("export * from './z'", z="import { box } from './x'; const note = box; export { note }"),
    ],
)
def test_a_test_that_uses_other_names_of_a_barrel_is_spared(spared, files):
    assert spared(files, "lib/x.ts") == ["test_spinner.ts"]


@pytest.mark.parametrize(
    "files",
    [
        library("import './x'"),
        library("import { box } from './x'; box(); export * from './x'"),
        library("export { box } from './x'"),  # no test would be left to load it
        library("export { note, box as default } from './x'"),
        library("export * from './x'", x="export const note = 1; export * from './y'"),
        library("export * from './x'", y="import { box } from './x'; export class Spinner {}"),
    ],
)
def test_none_is_spared_if_it_may_be_affected(spared, files):
    assert spared(files, "lib/x.ts") == []


def test_a_name_that_the_change_removed_still_counts(spared):
    assert spared(library("export * from './x'"), "lib/x.ts", b"export class Spinner {}") == []


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, ["test_y.py"]),
        ({"test_y.py": "import pkg; pkg.x.hidden"}, []),
        ({"pkg/y.py": "from . import note"}, []),
        ({"pkg/__init__.py": "from .x import note\nfrom .y import spin\nnote()"}, []),
        ({"pkg/__init__.py": "from .x import *\nfrom .y import spin"}, []),
    ],
)
def test_python(spared, more, expected):
    files = {
        "pkg/__init__.py": "from .x import note as note\nfrom .y import spin\n__all__ = ['note', 'spin']",
        "pkg/x.py": "",
        "pkg/y.py": "",
        "test_x.py": "from pkg import note",
        "test_y.py": "import pkg; pkg.spin()",
    }
    assert spared(files | more, "pkg/x.py") == expected
