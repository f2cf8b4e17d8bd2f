"""Finds the folder that holds the state. It imports little, since the guard loads it."""

import os
from contextlib import suppress

from epicgate.config.source import state_setting
from epicgate.config.text import read_or_empty
from epicgate.errors import GateError, Invalid, Unavailable
from epicgate.tree.repo import Repo

_OPEN = "epicgate-open"


class StateFolder:
    """Gives paths in the state folder. EPICGATE_STATE or epic.toml may say where that is."""

    def __init__(self, repo: Repo, config_source: bytes | None) -> None:
        self.repo = repo
        chosen = os.environ.get("EPICGATE_STATE") or state_setting(config_source)
        if chosen:
            # From the main worktree, so that all worktrees share one set of leases.
            in_main = repo.git_dir != repo.common_dir and os.path.basename(repo.common_dir) == ".git"
            start = os.path.dirname(repo.common_dir) if in_main else repo.root
            self.path = os.path.realpath(os.path.join(start, os.path.expanduser(chosen)))
            if os.path.join(start, "").startswith(os.path.join(self.path, "")):
                raise Invalid(
                    f"The state folder '{chosen}' holds the whole working tree.",
                    'Give it a folder of its own, in EPICGATE_STATE or in epic.toml: state = ".epicgate"',
                )
        else:
            self.path = os.path.join(repo.common_dir, "epicgate")
        self.database = os.path.join(self.path, "state.db")
        self._worktree = os.path.join("worktrees", repo.worktree)

    def shared(self, *parts: str) -> str:
        """Returns a path that all worktrees share, and makes its folder."""
        path = os.path.join(self.path, *parts)
        self.require_access()
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
        except OSError as error:
            raise self.unwritable(error) from error
        return path

    def local(self, *parts: str) -> str:
        """Returns a path for this worktree alone, and makes its folder."""
        return self.shared(self._worktree, *parts)

    def peek(self, *parts: str) -> str:
        """Returns the same path as `local`, but makes no folder."""
        return os.path.join(self.path, self._worktree, *parts)

    def cached(self, name: str) -> bytes | None:
        """Returns what `cache` stored under this name, or None."""
        return read_or_empty(self.peek("cache", name)) or None

    def cache(self, name: str, data: bytes) -> None:
        """Stores the data whole or not at all. A cache that cannot be written is no error."""
        from epicgate.tree.content import FILE
        from epicgate.tree.files import replace_file

        with suppress(OSError):
            replace_file(self.peek("cache", name), FILE, data)

    def note_open_epic(self) -> None:
        """Notes beside git's index that an epic is open here, and keeps `git clean -fdx` off the state."""
        from epicgate.tree.content import FILE
        from epicgate.tree.files import replace_file

        replace_file(os.path.join(self.repo.git_dir, _OPEN), FILE, os.fsencode(self.path))
        if not self.path.startswith(os.path.join(self.repo.common_dir, "")):
            _shield(self.path)

    def note_no_epic(self, anywhere: bool = False) -> None:
        """Takes that note back, in this worktree or in all."""
        for note in self._open_notes() if anywhere else [os.path.join(self.repo.git_dir, _OPEN)]:
            with suppress(OSError):  # one that is left only matters if the state is deleted
                os.unlink(note)

    def open_epics_folder(self) -> str | None:
        """Returns the state folder in which some worktree has an epic open, as far as the notes tell."""
        for note in self._open_notes():
            with suppress(OSError), open(note, "rb") as file:
                folder = os.fsdecode(file.read())
                on_purpose = os.environ.get("EPICGATE_STATE") and folder != self.path
                if not (on_purpose and os.path.exists(folder)):
                    return folder
        return None

    def _open_notes(self) -> list[str]:
        linked = os.path.join(self.repo.common_dir, "worktrees")
        others = [os.path.join(linked, name) for name in os.listdir(linked)] if os.path.isdir(linked) else []
        return [os.path.join(folder, _OPEN) for folder in (self.repo.common_dir, *others)]

    def require_access(self) -> None:
        """Raises Unavailable if the state is another user's, unless both can write what the other makes."""
        try:
            owner = os.stat(self.path).st_uid
        except OSError:
            return
        if os.geteuid() in (0, owner):
            return
        mask = os.umask(0o002)
        os.umask(mask)
        there = filter(os.path.exists, (self.path, self.database))
        if mask & 0o020 or not all(os.access(path, os.W_OK) for path in there):
            raise self.not_shared(owner)

    def not_shared(self, owner: int) -> Unavailable:
        """Returns the error that says how two users can work in one epic."""
        import shlex

        return Unavailable(
            f"The state in {self.path} holds files of another user (uid {owner}), and is not shared.",
            "To work in one epic, every user sets `umask 002` in a repository made with `git init --shared`, "
            f"and that user runs: chmod -R g+rwX {shlex.quote(self.path)}\n  Or work in your own clone.",
        )

    def unwritable(self, error: OSError) -> Unavailable:
        """Returns the error that says why the state cannot be written, and how to go on."""
        return Unavailable(
            f"Cannot write the state in {self.path}: {error.strerror}.",
            "Free some space or make that folder writable, or name another with `state` in epic.toml.",
        )


def _shield(folder: str) -> None:
    """Makes a folder in a working tree an ignored repository, which `git clean` spares unless given -ff."""
    from epicgate.tree.listing import exclude_locally, rule_for

    try:
        around = Repo.find(os.path.dirname(folder))
    except GateError:
        return
    if not (inside := around.relative(folder, "")):
        return
    # First, since git would list a repository that only its own .gitignore hides.
    exclude_locally(around, rule_for(inside))
    for name in ("objects", "refs"):
        os.makedirs(os.path.join(folder, ".git", name), exist_ok=True)
    with open(os.path.join(folder, ".git", "HEAD"), "w") as head:
        head.write("ref: refs/heads/none\n")
