"""Finds the files that cargo passes without looking at them."""

import posixpath
import re

from epicgate.ecosystems.cargo.members import listed_members
from epicgate.ecosystems.related import Inquiry, folders_of, nearest


def cargo(inquiry: Inquiry, program: list[str], arguments: list[str]) -> dict[str, str]:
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
