"""Gives a command its repository, config, state and scanner. Each opens on first use."""

from __future__ import annotations

import os
import shlex
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING

from epicgate.config.source import read_source
from epicgate.errors import Invalid, Unavailable
from epicgate.state.database import Database
from epicgate.state.events import EventLog
from epicgate.state.folder import StateFolder
from epicgate.system.secrets import remember_dotenv
from epicgate.tree.repo import Repo
from epicgate.wording import on_one_line

if TYPE_CHECKING:
    from epicgate.config.model import Config
    from epicgate.tree.content import Content
    from epicgate.tree.scan import Scanner

LONGEST_SILENCE = 20  # seconds without a line, while a check runs or is waited for


class Progress:
    """Receives progress messages. This base class drops them."""

    def note(self, text: str) -> None:
        """Receives a message to show at once, such as that a wait has begun."""

    def step(self, text: str) -> None:
        """Receives the end of one part of a long command, which is shown only on a terminal."""

    @contextmanager
    def running(self, label: str, log: str | None = None) -> Iterator[None]:
        yield


class Workspace:
    def __init__(self, cwd: str, program: str = "epicgate ", progress: Progress | None = None) -> None:
        self.cwd = cwd
        self.program = program
        self.progress = progress or Progress()
        self.as_json = False  # if so, standard output is not for a child to write to
        # Set when the command is interrupted, to end the waits of its other threads.
        self.stopping = threading.Event()
        self._finding_secrets, self._found_secrets = threading.Lock(), False

    @cached_property
    def repo(self) -> Repo:
        repo = Repo.find(self.cwd)
        remember_dotenv(repo.root, os.listdir(repo.root))
        return repo

    @cached_property
    def config_source(self) -> bytes | None:
        return read_source(self.repo.root)

    @cached_property
    def state(self) -> StateFolder:
        return StateFolder(self.repo, self.config_source)

    @cached_property
    def config(self) -> Config:
        """Loads epic.toml. The config is empty where there is no such file."""
        from epicgate.config.load import load
        from epicgate.shell.reader import use_cache

        use_cache(self.repo.root, self.state.cached("shell"), partial(self.state.cache, "shell"))
        return load(self.config_source, self.state.cached("config"), partial(self.state.cache, "config"))

    @cached_property
    def db(self) -> Database:
        return Database(self.state)

    @cached_property
    def events(self) -> EventLog:
        return EventLog(self.db, self.repo.worktree)

    @cached_property
    def scanner(self) -> Scanner:
        from epicgate.tree.scan import Scanner

        inside = self.repo.relative(self.state.path, "") or ""
        return Scanner(self.repo, self.state.cached("scan"), partial(self.state.cache, "scan"), skip=inside)

    def committed(self) -> Content:
        """Returns the files that HEAD holds now."""
        from epicgate.tree.content import cached_content

        return cached_content(
            self.repo, self.repo.head(), self.state.cached("head"), partial(self.state.cache, "head")
        )

    def find_secrets(self) -> None:
        """Has the secrets of .env files in every folder masked from now on. Those at the root always are."""
        with self._finding_secrets:
            if self._found_secrets:
                return
            names = (".env*", "*.env", ".dev.vars")
            # Ignored files count, but not those in an ignored folder, such as a package's own.
            even_if_ignored = [*(f"--exclude=!{name}" for name in names), "--exclude=.env/"]
            paths = [f":(glob)**/{name}" for name in names]
            found = self.repo.records("ls-files", "-zo", "--exclude-standard", *even_if_ignored, "--", *paths)
            remember_dotenv(self.repo.root, found)
            self._found_secrets = True

    def close(self) -> None:
        """Closes this thread's connection to the state. Another thread's closes when that thread ends."""
        if "db" in self.__dict__:
            self.db.close()

    def require_config(self) -> Config:
        if self.config_source is None:
            raise Invalid(f"There is no epic.toml in {self.repo.root}.", f"Write one: {self.line('init')}")
        return self.config

    def path(self, typed: str) -> str:
        """Turns a path that the user gave into a path from the repository root."""
        path = self.repo.relative(typed, self.cwd) if typed else None
        if path is None or ".git" in path.split("/"):
            raise Invalid(
                f"'{typed}' is not a path in the working tree at {self.repo.root}.",
                "Give paths relative to the folder that you are in.",
            )
        return path

    def typed(self, path: str) -> str:
        """Turns a path from the root into one from the user's folder, so that a printed command runs."""
        relative = os.path.relpath(self.repo.absolute(path), os.path.realpath(self.cwd))
        return f"./{relative}" if relative.startswith("-") else relative

    def line(self, command: str, *arguments: str) -> str:
        """Returns a command line for the user to run, spelled the way that they ran this one."""
        return f"{self.program}{command} {on_one_line(shlex.join(arguments))}".rstrip()

    def path_flags(self, paths: list[str]) -> list[str]:
        return [word for path in paths for word in ("--path", self.typed(path))]

    def scratch(self, *parts: str) -> str:
        """Returns a folder outside the tree, private to this user and shared by all their repositories."""
        top = os.path.join(os.path.realpath(os.environ.get("TMPDIR") or "/tmp"), f"epicgate-{os.getuid()}")
        os.makedirs(top, 0o700, exist_ok=True)
        if os.lstat(top).st_uid != os.getuid():
            raise Unavailable(f"{top} belongs to another user.", "Set TMPDIR to a folder of your own.")
        folder = os.path.join(top, *parts)
        os.makedirs(folder, exist_ok=True)
        return folder

    def pause(self, seconds: float) -> None:
        if self.stopping.wait(seconds):
            raise KeyboardInterrupt

    def wait_until(self, ready: Callable[[], object], note: str = "", seconds: float | None = None) -> bool:
        """Polls with back-off, and returns False if time runs out. It says `note` if the wait is long."""
        began, delay, due = time.monotonic(), 0.002, 1.0
        while not ready():
            waited = time.monotonic() - began
            if seconds is not None and waited >= seconds:
                return False
            if note and waited > due:
                self.progress.note(note)
                due = waited + LONGEST_SILENCE
            self.pause(delay)
            delay = min(delay * 1.5, 0.05 + waited / 50, 0.5)
        return True
