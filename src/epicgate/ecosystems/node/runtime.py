"""Chooses the Node that checks run on."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import NamedTuple

from epicgate.config.model import Node
from epicgate.config.versions import find_version, parse_range
from epicgate.ecosystems import check_environment
from epicgate.ecosystems.caches import text_of
from epicgate.ecosystems.node.manifest import installed_packages, read_package, section
from epicgate.ecosystems.runtime import Tools
from epicgate.errors import Unavailable
from epicgate.state.workspace import Workspace
from epicgate.system.asking import NoAnswer, ask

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


class NodeRuntime:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._chosen: dict[str, FoundNode] = {}  # by folder

    def choose(self, tools: Tools, folders: list[str], programs: Sequence[str]) -> None:
        settings = self._workspace.config.node
        bins = [os.path.join(folder, "node_modules", ".bin") for folder in folders if _has_package(folder)]
        required = bool(settings.version) or any(
            program in OWN_PROGRAMS
            or "node_modules/" in program
            or any(os.path.isfile(f"{folder}/{program}") for folder in bins)
            for program in programs
        )
        if not (required or bins or settings.path):
            return
        try:
            if folders[0] not in self._chosen:
                self._chosen[folders[0]] = _first_that_fits(settings, needs(settings, folders), folders[-1])
        except Unavailable:
            if required:
                raise
            tools.first.extend(bins)
        else:
            node = self._chosen[folders[0]]
            tools.first.extend(leading_folders(self._workspace, node.folder, bins))
            tools.versions["node"] = node.version

    def inspect(self, tools: Tools, folders: list[str], words: Sequence[str], purpose: str) -> list[str]:
        program, *arguments = words
        if program in OWN_PROGRAMS[1:]:
            tools.versions.update(self._under_manager(program, folders, tools.environment(self._workspace)))
        if program == "pnpm" and arguments[:1] == ["exec"]:
            arguments = arguments[1:]
        elif program != "npx":
            arguments = list(words) if program == "astro" else []
        checker = (os.path.join(folder, "node_modules", "@astrojs", "check") for folder in folders)
        if arguments[:2] == ["astro", "check"] and not any(map(os.path.isdir, checker)):
            raise Unavailable(
                f"{purpose} runs `astro check`, which checks nothing without @astrojs/check.",
                "Add @astrojs/check and typescript to devDependencies, and install.",
            )
        return arguments[:1] if arguments and re.fullmatch(r"\w[\w.-]*", arguments[0]) else []

    def describe(self, tools: Tools) -> tuple[str, str] | None:
        if "node" not in tools.versions:
            return None
        return "node", f"{tools.versions['node']} at {os.path.realpath(os.path.join(tools.first[0], 'node'))}"

    def _under_manager(self, manager: str, folders: list[str], environment: dict[str, str]) -> dict[str, str]:
        """A package manager prefers the project's own Node to PATH, so that is the one that counts."""
        pinned = [os.path.join(folder, "node_modules", ".bin", "node") for folder in folders]
        program = next(([path] for path in pinned if os.path.exists(path)), None)
        if program is None and manager == "pnpm" and _pins_node(folders[-1]):
            program = ["pnpm", "exec", "node"]
        version = program and version_of(program, folders[0], environment | check_environment())
        if not program or not version:
            return {}
        wanted = needs(self._workspace.config.node, folders)
        if unmet(version, wanted):
            raise wrong_node(
                [FoundNode(" ".join(program), version)],
                wanted,
                f"The project pins this Node, and {manager} prefers it to PATH.",
                "Raise the pinned version (the `node` dependency, or use-node-version), then install again.",
            )
        return {f"node under {manager}": version}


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


def _first_that_fits(settings: Node, wanted: list[Need], root: str) -> FoundNode:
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
        "The repository is not broken: this is the machine's set-up.",
        next_step,
    )


def version_of(program: list[str], cwd: str, env: dict[str, str] | None = None) -> str | None:
    try:
        return find_version(ask([*program, "--version"], cwd, env).stdout.decode(errors="replace"))
    except NoAnswer:
        return None


def _pins_node(root: str) -> bool:
    settings = text_of(f"{root}/.npmrc") + text_of(f"{root}/pnpm-workspace.yaml")
    return "use-node-version" in settings or "useNodeVersion" in settings


def _has_package(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in ("package.json", "node_modules"))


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
