"""Declares a command once, for Invoke, the binary and --help alike."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

if TYPE_CHECKING:
    from epicgate.report.reply import Reply

Handler = TypeVar("Handler", bound="Callable[..., Reply]")


class HelpGroup(StrEnum):
    """A group says where --help lists a command. Its value is the heading."""

    MAIN = "The three to know"
    WORKER = "Worker"
    COORDINATOR = "Coordinator"
    SET_UP = "Set-up"
    LOCKS = "Locks"


class Flag(NamedTuple):
    """A flag reaches the handler under the name of the API's keyword: `--body-file` as `body_file`.

    name: `--flag`; or `WORD` for a required positional; or `--` for the words after a double dash.
    value: what to call its value in --help; None for a switch.
    example: a value for --help.
    """

    name: str
    value: str | None
    help: str
    example: str = ""
    repeats: bool = False
    required: bool = False
    kind: Literal["text", "seconds", "integer"] = "text"
    short: str | None = None

    @property
    def positional(self) -> bool:
        return not self.name.startswith("-")

    @property
    def usage(self) -> str:
        written = self.name if self.positional or not self.value else f"{self.name} {self.value}"
        return f"{written}..." if self.repeats or self.name == "--" else written

    @property
    def key(self) -> str:
        name = self.value if self.name == "--" and self.value else self.name
        return name.lstrip("-").lower().replace("-", "_")


class Command(NamedTuple):
    name: str
    group: HelpGroup
    flags: tuple[Flag, ...]
    handler: Callable[..., Reply]

    @property
    def description(self) -> str:
        return "\n".join(line.strip() for line in (self.handler.__doc__ or "").strip().splitlines())

    @property
    def summary(self) -> str:
        return self.description.partition("\n")[0]

    def has(self, name: str) -> bool:
        return any(flag.name == name for flag in self.flags)


COMMANDS: dict[str, Command] = {}

JSON = Flag("--json", None, "Print one JSON object; progress goes to standard error.")
CARD = Flag("--card", "ID", "The card. Default: EPICGATE_CARD.", "parser")
CARD_ID = Flag("ID", "ID", "The card's id.", "parser")
PATHS = Flag("--path", "P", "A file or folder. Paths may also follow --.", "src/feed.ts", repeats=True)
WORKER = Flag("--worker", "NAME", "Who holds the card.", "agent-2")
FORCE = Flag("--force", None, "Ignore receipts and run again.")
PLAN = Flag("--plan", None, "Show what would run and why, and run nothing.")


def command(name: str, group: HelpGroup, *flags: Flag) -> Callable[[Handler], Handler]:
    """Registers `handler(workspace, **flags) -> Reply`. Its docstring is its help. It must import late."""

    def register(handler: Handler) -> Handler:
        COMMANDS[name] = Command(name, group, (*flags, JSON), handler)
        return handler

    return register


def all_commands() -> dict[str, Command]:
    import atexit
    import gc
    import os
    from importlib import import_module

    # Every run starts here. Modules and scans are many objects and no garbage, and searching them for
    # cycles, as they load and again at exit, would take a fifth of a cached narrow.
    gc.freeze()
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for name in sorted(os.listdir(os.path.join(os.path.dirname(__file__), "commands"))):
        if name.endswith(".py") and not name.startswith("_"):
            import_module(f"epicgate.cli.commands.{name[:-3]}")
    return COMMANDS
