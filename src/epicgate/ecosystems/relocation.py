"""Redirects links, variables, commands, text files and installs from the live tree to a copy."""

import contextlib
import os
import re
import shutil
from collections.abc import Collection, Mapping, Sequence

from epicgate.ecosystems import ecosystems, install_folders
from epicgate.ecosystems.runners import outside_make_folders
from epicgate.system.clones import clone, clone_or_link
from epicgate.tree.content import LINK, mode_from
from epicgate.tree.files import remove_tree, replace_file

# These ignored files are copied like any other, but a change to them says nothing about a check's result.
BYPRODUCT = re.compile(r".*\.(tsbuildinfo|log|swp)|\.coverage(\..*)?|\.DS_Store")
# Steps write these anew at each run, and build nothing from them.
REPORT = re.compile(
    rf"{BYPRODUCT.pattern}|(.*/)?(\.nyc_output|coverage|htmlcov|logs|playwright-report|test-results)/.*"
    r"|(.*/)?(lcov\.info|cover[^/]*\.(out|json)|(cover|junit|report|TEST-)[^/]*\.(xml|html))"
)
_LARGEST_REWRITTEN = 1_000_000
# Of the hidden names in node_modules only these are the install. The rest are caches that builds write to.
_NODE_INSTALL = (
    ".bin",
    ".pnpm",
    ".bun",
    ".store",
    ".prisma",
    ".modules.yaml",
    ".package-lock.json",
    ".yarn-state.yml",
)
_FOR_MAKE = "make "  # marks a variable that only make's own arguments can override
# Of an install, these folders are made anew, since something in them may lead back to the live tree.
_OPENED = re.compile(
    r"bin|lib|lib/[^/]+|lib/[^/]+/site-packages"  # of a Python environment
    r"|\.bin|@[^/]+"  # of node_modules
)


def is_install(folder: str) -> bool:
    """Says whether a folder holds installed packages."""
    is_environment = os.path.exists(f"{folder}/pyvenv.cfg") or os.path.isdir(f"{folder}/conda-meta")
    return is_environment or os.path.basename(folder) in install_folders()


def outside_builds(root: str, files: Collection[str], environments: Sequence[Mapping[str, str]]) -> list[str]:
    """Returns the variables that a view must set, lest it share a build folder outside `root`."""
    theirs = (each for each in ecosystems() if each.builds_outside(root, files, environments))
    variables = [name for each in theirs for name in each.build_folder_variables]
    return [*variables, *(f"{_FOR_MAKE}{name}" for name in outside_make_folders(root, files))]


class Relocation:
    def __init__(self, live: str, copy: str, builds: Sequence[str] = ()) -> None:
        """`builds` are from `outside_builds`. Each is sent to a folder beside the copy."""
        self._builds = builds
        self._live = live
        self._copy = copy
        # The copy itself may lie in a folder that begins with the live tree's path.
        self._pattern = rf"(?<![\w.-])(?:{re.escape(copy)}|{re.escape(live)})(?![\w.-])"

    def moved(self, text: str) -> str:
        """Returns the text with the copy's path wherever it had the live tree's."""
        return re.sub(self._pattern, lambda _: self._copy, text)

    def enter(self, argv: list[str], env: dict[str, str], cwd: str) -> tuple[list[str], dict[str, str]]:
        """Returns a command's words and variables as they are for the copy."""
        env = {name: self.moved(value) for name, value in env.items()}
        # Else `pnpm run` would take the copy for a new project, and install into it.
        env["pnpm_config_verify_deps_before_run"] = "false"
        for each in ecosystems():
            env |= each.copy_environment(self._live, self._copy, cwd, env)
        for variable in self._builds:
            name, folder = variable.removeprefix(_FOR_MAKE), f"{os.path.dirname(self._copy)}/builds"
            if name == variable:
                env[name] = folder
            else:
                os.makedirs(f"{folder}/{name}", exist_ok=True)
                env["MAKEFLAGS"] = f"{env.get('MAKEFLAGS', '')} {name}=" + f"{folder}/{name}".replace(
                    " ", r"\ "
                )
        return list(map(self.moved, argv)), env

    def adapt(self, path: str) -> None:
        """Rewrites a file or link of the copy that names the live tree."""
        # A root such as /app is too likely to mean something else in a project's own files.
        if (self._live.count(os.sep) > 1 or os.path.islink(path)) and (found := self._rewritten(path)):
            st = os.lstat(path)
            replace_file(path, *found)
            os.utime(path, ns=(st.st_atime_ns, st.st_mtime_ns), follow_symlinks=False)

    def share_install(self, top: str, inside: str = "", *, only_links: bool = False) -> None:
        """Gives the copy the live tree's install, with caches of its own.

        Most of it is symlinks. Node's packages are cloned unless `only_links` is set, since Vite and
        Turbopack refuse one that lies outside the project.
        """
        live, private = (os.path.join(root, top, inside).rstrip("/") for root in (self._live, self._copy))
        if os.path.islink(private) or not os.path.isdir(private):
            remove_tree(private)
            os.mkdir(private)
        is_cache = _is_node_cache if os.path.basename(private) == "node_modules" else "__pycache__".__eq__
        clones = (
            os.path.basename(top) == "node_modules" and not only_links and _is_folder(f"{self._live}/{top}")
        )
        names = [name for name in os.listdir(live) if not is_cache(name)]
        for name in set(os.listdir(private)).difference(names):
            if not is_cache(name):
                remove_tree(f"{private}/{name}")
        for name in names:
            if _OPENED.fullmatch(path := os.path.join(inside, name)) and _is_folder(f"{live}/{name}"):
                self.share_install(top, path, only_links=only_links)
                continue
            with contextlib.suppress(FileNotFoundError):  # an install is under way
                share = self._clone if clones and _is_folder(f"{live}/{name}") else self._share
                share(f"{live}/{name}", f"{private}/{name}")

    def _clone(self, live: str, private: str) -> None:
        """Makes the folder `private` like `live`, by renewing only the files that differ."""
        if not _is_folder(private):
            remove_tree(private)
            if not clone(live, private):
                os.mkdir(private)
        with os.scandir(live) as theirs, os.scandir(private) as ours:
            entries, present = list(theirs), {entry.name: entry for entry in ours}
        for entry in entries:
            path, old = f"{private}/{entry.name}", present.pop(entry.name, None)
            if entry.is_symlink():
                self._link(self.moved(os.readlink(entry)), path)
            elif entry.is_dir():
                self._clone(entry.path, path)
            elif entry.is_file() and not (old and _is_clone(old, entry)):
                remove_tree(path)
                clone_or_link(entry.path, path)
        for extra in present.values():
            remove_tree(extra.path)

    def _share(self, live: str, private: str) -> None:
        if os.path.islink(live):  # a workspace package's must lead to the copy, as a relative one does
            self._link(self.moved(os.readlink(live)), private)
        elif found := self._rewritten(live):  # an editable install, or a script that names its interpreter
            remove_tree(private)
            replace_file(private, *found)
        elif live.endswith(".dist-info") and self._rewritten(f"{live}/direct_url.json"):
            remove_tree(private)
            shutil.copytree(live, private)
            self._share(f"{live}/direct_url.json", f"{private}/direct_url.json")
        else:
            self._link(live, private)

    def _link(self, target: str, private: str) -> None:
        if not os.path.islink(private) or os.readlink(private) != target:
            remove_tree(private)
            os.symlink(target, private)

    def _rewritten(self, path: str) -> tuple[str, bytes] | None:
        """Returns the mode and new bytes of a link or a small text file that names the live tree."""
        try:
            st = os.lstat(path)
            if (mode := mode_from(st.st_mode)) == LINK:
                data = os.readlink(os.fsencode(path))
            elif st.st_size > _LARGEST_REWRITTEN or not os.path.isfile(path):
                return None
            else:
                with open(path, "rb") as file:
                    data = file.read()
        except OSError:
            return None
        if os.fsencode(self._live) not in data or b"\0" in data:
            return None
        moved = os.fsencode(self.moved(os.fsdecode(data)))
        return (mode, moved) if moved != data else None


def _is_clone(copy: os.DirEntry[str], live: os.DirEntry[str]) -> bool:
    if copy.inode() == live.inode():
        return True
    ours, theirs = copy.stat(follow_symlinks=False), live.stat()
    same = (ours.st_size, ours.st_mtime_ns) == (theirs.st_size, theirs.st_mtime_ns)
    return same and ours.st_ctime_ns > theirs.st_ctime_ns


def _is_node_cache(name: str) -> bool:
    return name.startswith(".") and name not in _NODE_INSTALL


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
