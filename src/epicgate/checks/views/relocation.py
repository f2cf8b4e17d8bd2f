"""Redirects links, variables, commands, text files and installs from the live tree to a copy."""

import contextlib
import os
import re
import shutil

from epicgate.checks.views.copies import INSTALL_DOT_NAMES
from epicgate.tree.content import LINK, mode_from
from epicgate.tree.files import remove_tree, replace_file

_LARGEST_REWRITTEN = 1_000_000
_PYTHON_PATH = os.path.join(os.path.dirname(__file__), "python_path")
# Of an install, these folders are made anew, since something in them may lead back to the live tree.
_OPENED = re.compile(
    r"bin|lib|lib/[^/]+|lib/[^/]+/site-packages"  # of a Python environment
    r"|\.bin|@[^/]+"  # of node_modules
)


class Relocation:
    def __init__(self, live: str, copy: str, variables: dict[str, str]) -> None:
        """`variables` are set for every command in the copy."""
        self._variables = variables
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
        return list(map(self.moved, argv)), env | {
            "PYTHONPATH": os.pathsep.join(filter(None, [_PYTHON_PATH, env.get("PYTHONPATH")])),
            "EPICGATE_LIVE_ROOT": self._live,
            "EPICGATE_VIEW_ROOT": self._copy,
            # Else `uv run` and `pnpm run` would remove the live tree's packages through our links.
            "UV_NO_SYNC": "1",
            "pnpm_config_verify_deps_before_run": "false",
            **self._variables,
        }

    def adapt(self, path: str) -> None:
        """Rewrites a file or link of the copy that names the live tree."""
        # A root such as /app is too likely to mean something else in a project's own files.
        if (self._live.count(os.sep) > 1 or os.path.islink(path)) and (found := self._rewritten(path)):
            st = os.lstat(path)
            replace_file(path, *found)
            os.utime(path, ns=(st.st_atime_ns, st.st_mtime_ns), follow_symlinks=False)

    def share_install(self, top: str, inside: str = "") -> None:
        """Gives the copy an install that is made of links to the live one, and keeps its own caches in it."""
        live, private = (os.path.join(root, top, inside).rstrip("/") for root in (self._live, self._copy))
        if os.path.islink(private) or not os.path.isdir(private):
            remove_tree(private)
            os.mkdir(private)
        is_cache = _is_node_cache if os.path.basename(private) == "node_modules" else "__pycache__".__eq__
        names = [name for name in os.listdir(live) if not is_cache(name)]
        for name in set(os.listdir(private)).difference(names):
            if not is_cache(name):
                remove_tree(f"{private}/{name}")
        for name in names:
            if _OPENED.fullmatch(path := os.path.join(inside, name)) and _is_folder(f"{live}/{name}"):
                self.share_install(top, path)
            else:
                with contextlib.suppress(FileNotFoundError):
                    self._share(f"{live}/{name}", f"{private}/{name}")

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


def _is_node_cache(name: str) -> bool:
    return name.startswith(".") and name not in (*INSTALL_DOT_NAMES, ".prisma", ".yarn-state.yml")


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
