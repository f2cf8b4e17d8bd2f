"""Chooses the Node that checks run on."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

from epicgate.config.model import Node
from epicgate.config.versions import find_version, parse_range
from epicgate.ecosystems.node.manifest import installed_packages, read_package, section
from epicgate.errors import Unavailable
from epicgate.state.workspace import Workspace
from epicgate.system.asking import answer_of

OWN_PROGRAMS = ("node", "npx", "pnpx", "corepack", "npm", "pnpm", "yarn")
_MANAGED = (
    ("NVM_DIR", "~/.nvm", "versions/node/*/bin"),
    ("FNM_DIR", "~/.local/share/fnm", "node-versions/*/installation/bin"),
    ("XDG_CONFIG_HOME", "~/.config", "nvm/versions/node/*/bin"),
    ("XDG_DATA_HOME", "~/.local/share", "fnm/node-versions/*/installation/bin"),
    ("XDG_DATA_HOME", "~/.local/share", "mise/installs/node/*/bin"),
    ("", "~/.fnm", "node-versions/*/installation/bin"),
    ("", "~/Library/Application Support/fnm", "node-versions/*/installation/bin"),
    ("MISE_DATA_DIR", "~/.local/share/mise", "installs/node/*/bin"),
    ("ASDF_DATA_DIR", "~/.asdf", "installs/nodejs/*/bin"),
    ("VOLTA_HOME", "~/.volta", "tools/image/node/*/bin"),
    ("HOMEBREW_PREFIX", "/opt/homebrew", "opt/node*/bin"),
    ("", "/usr/local", "opt/node*/bin"),
    ("", "/home/linuxbrew/.linuxbrew", "opt/node*/bin"),
)


class Need(NamedTuple):
    range: str
    source: str


class FoundNode(NamedTuple):
    folder: str
    version: str


def needs(settings: Node, folders: list[str]) -> list[Need]:
    if settings.version:
        return [Need(settings.version, "epic.toml")]
    found = []
    for folder in folders:
        for name, package in {"package.json": read_package(folder), **installed_packages(folder)}.items():
            wanted = section(package, "engines").get("node")
            try:
                parse_range(wanted if isinstance(wanted, str) else "none")
            except ValueError:  # npm ignores such a range too
                continue
            found.append(Need(str(wanted), name))
    return found


def choose(settings: Node, wanted: list[Need], root: str) -> FoundNode:
    """Returns the first Node that meets every need, or raises Unavailable."""
    rejected = []
    for folder in dict.fromkeys(_candidates(settings, root)):
        if version := version_of([os.path.join(folder, "node")], root):
            if not unmet(version, wanted):
                return FoundNode(folder, version)
            rejected.append(FoundNode(folder, version))
    places = [*settings.path, "PATH", "the folders of nvm, fnm, mise, asdf, volta and Homebrew"]
    raise wrong_node(
        rejected,
        wanted,
        f"Looked in: {', '.join(places)}.",
        "Install a Node that fits, or name its bin folder under [node] path in epic.toml.",
    )


def leading_folders(workspace: Workspace, folder: str, bins: list[str]) -> list[str]:
    """Returns the start of a check's PATH: Node's folder, then the project's `bins`.

    A folder such as /usr/bin would also put its python3 before a virtual environment's, and a global tsc
    before the project's. Then a folder of links to Node's own programs takes its place. A package manager
    that comes earlier on PATH stays the one that runs, unless it came with another Node or epic.toml names
    this folder.
    """
    path = os.get_exec_path()
    same = (at for at, each in enumerate(path) if os.path.realpath(each) == os.path.realpath(folder))
    passed = [_names_in(each) for each in (*bins, *path[: next(same, len(path))])]
    names = _names_in(folder)
    own = names.intersection(OWN_PROGRAMS)
    if folder not in _configured(workspace.config.node, workspace.repo.root):
        own = {name for name in own if "node" in next(each for each in (*passed, names) if name in each)}
    if all((names - own).isdisjoint(each) for each in passed):
        return [folder, *bins]
    links = workspace.scratch("node", sha256(os.fsencode(" ".join([folder, *sorted(own)]))).hexdigest()[:12])
    for name in own - _names_in(links):
        with contextlib.suppress(FileExistsError):
            os.symlink(os.path.join(folder, name), os.path.join(links, name))
    return [links, *bins]


def _names_in(folder: str) -> set[str]:
    try:
        return set(os.listdir(folder))
    except OSError:
        return set()


def unmet(version: str, wanted: list[Need]) -> list[Need]:
    return [need for need in wanted if not parse_range(need.range)(version)]


def wrong_node(found: list[FoundNode], wanted: list[Need], where: str, next_step: str) -> Unavailable:
    missed = dict.fromkeys(need for node in found for need in unmet(node.version, wanted)) or wanted
    needed = " and ".join(f"{need.range} ({need.source})" for need in missed) or "any version"
    versions = ", ".join(f"{node.version} in {node.folder}" for node in found) or "none"
    return Unavailable(
        f"No suitable Node.\n  Needed: {needed}\n  Found: {versions}\n  {where}\n"
        "The repository is not broken: this is the machine's set-up, and nothing was run.",
        next_step,
    )


def version_of(program: list[str], cwd: str, env: dict[str, str] | None = None) -> str | None:
    done = answer_of([*program, "--version"], cwd, env)
    return find_version(done.stdout.decode(errors="replace")) if done else None


def _configured(settings: Node, root: str) -> Iterator[str]:
    for entry in settings.path:
        folder = os.path.join(root, os.path.expanduser(os.path.expandvars(entry.replace("\\", "/"))))
        yield from _holding_node([folder, os.path.join(folder, "bin")])


def _candidates(settings: Node, root: str) -> Iterator[str]:
    yield from _configured(settings, root)
    yield from _holding_node([folder for folder in os.get_exec_path() if os.path.isabs(folder)])
    for variable, default, pattern in _MANAGED:
        home = os.environ.get(variable) or os.path.expanduser(default)
        folders = glob.glob(os.path.join(glob.escape(home), pattern))
        yield from _holding_node(sorted(folders, key=_numbers, reverse=True))


def _holding_node(folders: list[str]) -> list[str]:
    return [os.path.normpath(folder) for folder in folders if os.path.isfile(os.path.join(folder, "node"))]


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]
