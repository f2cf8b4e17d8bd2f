from support.drafts import drafted, in_narrow, steps, workflow

WORKSPACE = {"Cargo.toml": "[workspace]\nmembers = ['a']\n", "a/Cargo.toml": "", "a/src/lib.rs": ""}


def test_cis_flags_are_kept_and_narrow_takes_the_affected_crates(tmp_path):
    lines = ["cargo build", "cargo clippy --workspace --all-targets -- -D warnings", "cargo test"]
    others = ["cargo +nightly udeps", "cargo check --target wasm32-unknown-unknown", "cargo publish"]
    config = drafted(tmp_path, WORKSPACE | workflow(*lines, *others, env={"RUSTFLAGS": "-Dwarnings"}))
    assert steps(config) == [*lines, others[1]]
    narrowed = ["cargo clippy --all-targets {selected} -- -D warnings", "cargo test {selected}"]
    assert in_narrow(config, "a/src/lib.rs") == narrowed
    assert config.checks["test"].env == {"RUSTFLAGS": "-Dwarnings"}


def test_other_features_are_left_to_the_boundary(tmp_path):
    lines = ["cargo test", "cargo test --features extra", "cargo build --release"]
    config = drafted(tmp_path, WORKSPACE | workflow(*lines))
    assert (steps(config), in_narrow(config, "a/src/lib.rs")) == (lines, ["cargo test {selected}"])


def test_a_crate_that_is_named_by_its_manifest_may_write_beside_it(tmp_path):
    files = {"Cargo.toml": "[package]", "src/lib.rs": "", "tests/crate/Cargo.toml": "[package]"}
    config = drafted(tmp_path, files | workflow("cargo test --manifest-path tests/crate/Cargo.toml"))
    writes = config.checks["test"].writes
    assert writes.matches("tests/crate/Cargo.lock")
    assert writes.matches("tests/crate/target/debug/a")


def test_narrow_takes_no_crate_outside_the_default_members(tmp_path):
    files = WORKSPACE | {"Cargo.toml": "[workspace]\nmembers = ['a', 'b']\ndefault-members = ['a']\n"}
    assert in_narrow(drafted(tmp_path, files | workflow("cargo test")), "a/src/lib.rs") == ["cargo test"]


def test_a_crate_outside_the_workspace_has_checks_of_its_own(tmp_path):
    files = {"Cargo.toml": "[package]", "src/lib.rs": "", "cli/Cargo.toml": "[package]", "cli/src/lib.rs": ""}
    config = drafted(tmp_path, files)
    for path, cwd in (("src/lib.rs", ""), ("cli/src/lib.rs", "cli")):
        names = [name for each in config.changes.values() if each.paths.matches(path) for name in each.run]
        assert {config.checks[name].cwd for name in names} == {cwd}
