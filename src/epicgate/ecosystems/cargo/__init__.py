"""Rust, with Cargo."""

from epicgate.ecosystems.protocol import Ecosystem, late


class Cargo(Ecosystem):
    name = "cargo"
    sources = "**/*.rs"
    manifests = ("Cargo.toml",)
    lockfiles = ("Cargo.lock", "rust-toolchain.toml")
    check_variables = "RUSTFLAGS RUSTDOCFLAGS RUSTUP_TOOLCHAIN CARGO_ENCODED_RUSTFLAGS CARGO_BUILD_TARGET"
    scratch_names = ("target/([^/]+/)?(debug|release)/incremental", r"\.global-cache")
    build_folder_variables = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR")
    selectors = {"cargo": "test {selected}"}
    selective_tools = ("cargo",)

    adder = late("setup")
    tool_caches = late("caches:CACHES")
    builds_outside = late("caches")
    read_output = late("results")
    suite = late("results:SUITE")
    related = late("related")
    left_out = late("related")
    usual = late("setup")
    tool_uses = late("setup")
    projects = late("setup")
    complete = late("setup")


ECOSYSTEM = Cargo()
