"""The guard and the checks follow package scripts to the same programs."""

import json

import pytest

from epicgate.ecosystems.commands import calls, launch, missing_scripts
from epicgate.ecosystems.node.manifest import read_package
from epicgate.shell.reader import read_calls

SCRIPTS = {
    "build": "tool build",
    "all": "run-s build",
    "lint:js": "tool js",
    "lint:css": "tool css",
    "lint:css:fix": "tool fix",
    "loop": "tool once && run-s loop",
}


@pytest.fixture
def root(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "src").mkdir()
    (tmp_path / "web").mkdir()
    (tmp_path / "package.json").write_text(json.dumps({"scripts": SCRIPTS}))
    (tmp_path / "web/package.json").write_text(json.dumps({"scripts": {"style": "tool style"}}))
    return str(tmp_path)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("npm run all", [["build"]]),
        ("run-p --max-parallel 2 'lint:*'", [["js"], ["css"]]),
        ("npm-run-all -s build -p 'lint:**'", [["build"], ["js"], ["css"], ["fix"]]),
        ("run-s 'build -- --fast'", [["build", "--fast"]]),
        ("npm run build -- 'a b'", [["build", "a b"]]),
        ("node --run build", [["build"]]),
        ("/usr/bin/pnpm --loglevel warn build", [["build"]]),
        ("cd src && yarn build", [["build"]]),
        ("npm run style --prefix web", [["style"]]),
        ("pnpm -C web run build", []),
        ("pnpm exec run-s build", [["build"]]),
        ("yarn tool x", [["x"]]),
        ("npm run loop", [["once"]]),
    ],
)
def test_the_guard_and_the_checks_find_the_same_programs(root, line, expected):
    assert [list(call.words[1:]) for call in calls(root, "", line) if call.program == "tool"] == expected
    assert [
        list(call.words[1:]) for call in read_calls(line, root, launch) if call.program == "tool"
    ] == expected


def test_a_script_runs_in_its_packages_folder(root):
    assert [call.cwd for call in calls(root, "src", "npm run build && pnpm -C ../web style")] == ["", "web"]


def test_only_a_script_that_must_be_in_this_package_is_missing(root):
    line = "run-s build biuld && pnpm --recursive run style && cd web && npm run build"
    assert missing_scripts(root, "", line) == ["biuld", "build"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_package_json_opens_as_it_was_saved(tmp_path, encoding):
    (tmp_path / "package.json").write_bytes('{\r\n"name": "é"}'.encode(encoding))
    assert read_package(str(tmp_path)) == {"name": "é"}


@pytest.mark.parametrize("raw", [b"", b'{"scripts": {', b"[]", b'{"a": "\xff"}', b"[" * 100_000], ids=len)
def test_a_broken_package_json_counts_as_empty(tmp_path, raw):
    (tmp_path / "package.json").write_bytes(raw)
    assert read_package(str(tmp_path)) == {}
