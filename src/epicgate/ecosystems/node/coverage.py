"""Finds the files that tsc, or `node --check`, passes without looking at them."""

import json
import os
import posixpath
import re

from epicgate.ecosystems.commands import option_values
from epicgate.ecosystems.node.manifest import read_package
from epicgate.ecosystems.related import Inquiry, folders_of, nearest

_SOURCE = re.compile(r"\.([cm]?[jt]sx?|astro|vue|svelte)$")
_MODULE_SYNTAX = re.compile(r"""(?m)^\s*(import\s*[\s{*"']|export\b|await\b)|\bimport\.meta\b""")


def left_out(inquiry: Inquiry, program: list[str], arguments: list[str]) -> dict[str, str]:
    return _tsc(inquiry, program, arguments) if program[-1].endswith("tsc") else _node(inquiry, arguments)


def _tsc(inquiry: Inquiry, program: list[str], arguments: list[str]) -> dict[str, str]:
    """A file counts if a project includes it, or imports it from one that it includes."""
    left = set(filter(_SOURCE.search, inquiry.changed))
    operands = [word for word in arguments if not word.startswith("-") and word not in ("true", "false")]
    if any(_SOURCE.search(word) or word.startswith("{") for word in operands):  # it reads no tsconfig
        return {}
    builds = "-b" in arguments or "--build" in arguments
    projects = (operands if builds else option_values(["", *arguments], "-p", "--project")) or ["."]
    for project in projects:  # which grows by each one's references
        if not left:
            break
        shown = json.loads(inquiry.ask_about_layout((*program, "--project", project, "--showConfig")))
        folder = posixpath.dirname(project) if project.endswith(".json") else project
        left -= {inquiry.from_root(posixpath.join(folder, path)) for path in shown.get("files", ())}
        references = (posixpath.join(folder, each["path"]) for each in shown.get("references", ()))
        projects += {posixpath.normpath(each) for each in references if builds}.difference(projects)
    for project in projects:
        if left:  # only now, since this parses the whole program
            listed = inquiry.ask((*program, "--project", project, "--listFilesOnly"))
            left -= set(map(inquiry.from_root, listed.splitlines()))
    return dict.fromkeys(left, "tsconfig's `include` leaves it out")


def _node(inquiry: Inquiry, arguments: list[str]) -> dict[str, str]:
    """Node passes any .js file that turns out to be an ES module, unless its package says that it is one."""
    if not {"--check", "-c"}.intersection(arguments) or any("--input-type" in word for word in arguments):
        return {}
    packages = folders_of(inquiry.files, "package.json")
    return {
        path: 'node --check passes any ES module whose package.json has no "type"'
        for path in inquiry.changed
        if path.endswith(".js")
        and _MODULE_SYNTAX.search(inquiry.text(path))
        and "type" not in read_package(os.path.join(inquiry.root, nearest(path, packages) or ""))
    }
