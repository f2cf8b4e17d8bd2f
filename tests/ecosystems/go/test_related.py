import shutil

import pytest

from support.selections import accounts, chosen, selecting

pytestmark = pytest.mark.skipif(not shutil.which("go"), reason="Go is not installed")

FILES = {
    "go.mod": "module example.com/m\n\ngo 1.19\n",
    "m.go": 'package m\nimport _ "example.com/m/a"',
    "a/a.go": "package a",
    "a/a_test.go": "package a",
    "a/never.go": "//go:build never\n\npackage a",
    "a/testdata/case.txt": "",
    "b/b.go": "package b",
    "b/b_test.go": 'package b\nimport _ "example.com/m"',
    "c/c.go": 'package c\nimport _ "example.com/m/b"',
    "api/go.mod": "module example.com/api\n\ngo 1.19\n",
    "api/api.go": "package api",
}


def test_selects_the_changed_package_and_those_that_import_it(project):
    project.configure(selecting("go", "go test ./...", "go test {selected}"), FILES)
    assert chosen(project, "a/a.go", after="test") == [".", "./a", "./b"]
    assert chosen(project, "a/a_test.go", after="test") == ["./a"]
    assert chosen(project, "a/testdata/case.txt", after="test") == ["./..."]


def test_a_file_that_go_does_not_build_is_not_called_checked(project):
    project.configure(
        "[checks.vet]\nrun = 'go vet ./...'\n[changes.go]\npaths = '**/*.go'\nrun = 'vet'", FILES
    )
    answer = project.ask("narrow", "--plan", "a/a.go", "a/never.go", "api/api.go")
    assert accounts(answer) == {"a/a.go": "checked", "a/never.go": "deferred", "api/api.go": "deferred"}
