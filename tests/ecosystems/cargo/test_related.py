import os
import shutil

import pytest

from support.selections import accounts, chosen, selecting
from support.site_fixtures import REAL_ENVIRONMENT

pytestmark = pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")


def test_selects_the_changed_crate_and_those_that_depend_on_it(project, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", f"{REAL_ENVIRONMENT['HOME']}/.rustup"))
    files = {"Cargo.toml": "[workspace]\nmembers = ['a', 'b', 'c']\nexclude = ['fuzz']", "a/tests/t.rs": ""}
    for name, needs in {"a": "", "b": "a = { path = '../a' }", "c": "", "fuzz": ""}.items():
        files[f"{name}/Cargo.toml"] = (
            f"[package]\nname = '{name}'\nversion = '0.1.0'\n[dependencies]\n{needs}"
        )
        files[f"{name}/src/lib.rs"] = ""
    project.configure(selecting("cargo", "cargo test --workspace", "cargo test {selected}"), files)
    assert chosen(project, "a/src/lib.rs", after="test") == ["--package=a@0.1.0", "--package=b@0.1.0"]
    assert chosen(project, "a/tests/t.rs", after="test") == ["--package=a@0.1.0"]
    assert chosen(project, "Cargo.toml", after="test") == ["--workspace"]
    assert accounts(project.ask("narrow", "fuzz/src/lib.rs")) == {"fuzz/src/lib.rs": "deferred"}
    for name, text in {"lib": "mod used;", "used": "", "orphan": ""}.items():
        project.write(f"c/src/{name}.rs", text)
    found = accounts(project.ask("narrow", "--plan"))
    assert found == {"c/src/lib.rs": "checked", "c/src/used.rs": "checked", "c/src/orphan.rs": "deferred"}
