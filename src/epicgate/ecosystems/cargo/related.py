"""Asks cargo which crates a change can affect, and which files it does not compile."""

import json
import posixpath
import re
from typing import Any

from epicgate.ecosystems.related import Inquiry, Related, Untrusted, folders_of, nearest, reachable

_METADATA = ("cargo", "metadata", "--no-deps", "--offline", "--format-version=1")


def listed_members(inquiry: Inquiry) -> dict[str, dict[str, Any]]:
    """Returns each member's metadata, by its folder."""
    packages = json.loads(inquiry.ask_about_layout(_METADATA))["packages"]
    return {posixpath.dirname(inquiry.from_root(each["manifest_path"])): each for each in packages}


def related(inquiry: Inquiry) -> Related:
    """Selects the changed members of the workspace, and those that depend on them."""
    members = listed_members(inquiry)
    dependents: dict[str, list[str]] = {}
    for folder, package in members.items():
        for dependency in package["dependencies"]:
            if dependency.get("path"):
                dependents.setdefault(inquiry.from_root(dependency["path"]), []).append(folder)
    crates = folders_of(inquiry.files, "Cargo.toml")
    selected: set[str] = set()
    unreached = {}
    for path in inquiry.changed:
        crate = nearest(path, crates)
        if not path.endswith(".rs") or crate is None:
            raise Untrusted(f"any crate may depend on {path}")
        # No other crate can use a crate's tests, examples or benchmarks.
        private = path.removeprefix(crate).lstrip("/").startswith(("tests/", "examples/", "benches/"))
        found = ({crate} if private else reachable(dependents, [crate])) & members.keys()
        if not found:
            unreached[path] = "its crate is not in this workspace"
        selected |= found
    arguments = {
        posixpath.join(folder, "Cargo.toml"): "--package={name}@{version}".format_map(members[folder])
        for folder in sorted(selected)
    }
    return Related(arguments, len(members), "crate", unreached)


def left_out(inquiry: Inquiry, program: list[str], arguments: list[str]) -> dict[str, str]:
    """A file counts if it is the root of a member's target, or if a source of that member declares it."""
    sources = [path for path in inquiry.changed if path.endswith(".rs")]
    if not sources or any(word.startswith("--manifest-path") for word in arguments):
        return {}
    members, crates = listed_members(inquiry), folders_of(inquiry.files, "Cargo.toml")
    roots = {inquiry.from_root(each["src_path"]) for member in members.values() for each in member["targets"]}
    reasons = {}
    for path in (each for each in sources if each not in roots):
        crate = nearest(path, crates)
        name = re.escape(posixpath.basename(path.removesuffix("/mod.rs").removesuffix(".rs")))
        declaration = re.compile(rf'\bmod\s+(r#)?{name}\s*;|\b{name}(/mod)?\.rs"')
        others = (each for each in inquiry.files if each.endswith(".rs") and nearest(each, crates) == crate)
        if crate not in members:
            reasons[path] = "its crate is not in this workspace"
        elif not any(declaration.search(inquiry.text(each)) for each in others):
            reasons[path] = "no `mod` declares it, so cargo does not compile it"
    return reasons
