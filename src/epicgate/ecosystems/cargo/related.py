"""Finds the crates that a change can affect, by asking cargo."""

import posixpath

from epicgate.ecosystems.cargo.members import listed_members
from epicgate.ecosystems.related import Inquiry, Related, Untrusted, folders_of, nearest, reachable


def cargo(inquiry: Inquiry) -> Related:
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
