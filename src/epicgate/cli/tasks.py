"""Offers the commands as Invoke tasks."""

import sys
from collections.abc import Mapping
from typing import Any

from invoke.collection import Collection
from invoke.context import Context
from invoke.parser.argument import Argument
from invoke.tasks import Task

from epicgate.cli.binary import collect_garbage_rarely, keeping_bytecode
from epicgate.cli.execute import CommandLine, execute, flags_of, show
from epicgate.commands import COMMANDS
from epicgate.commands.spec import load


class CommandTask(Task[Any]):
    """A task that takes its flags as they are declared. It adds no short flags, and parses no numbers."""

    def __init__(self, command: str, prefix: str, program: str) -> None:
        def body(context: Context, **given: Any) -> None:
            _run(command, program, context, given)

        _, body.__doc__ = COMMANDS[command]
        super().__init__(body, name=command, positional=())
        self.command, self.prefix = command, prefix

    def __deepcopy__(self, memo: object) -> "CommandTask":
        """Invoke copies every task as it loads tasks.py, and ours never change."""
        return self

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        # Invoke asks every task on each run, and answering would import every command.
        if _started_by_inv() and not any(f".{word}".endswith(f".{self.command}") for word in sys.argv):
            return []
        with keeping_bytecode():
            flags = flags_of(load(self.command))
        return [
            Argument(
                names=[
                    flag.key.rstrip("_").replace("_", "-"),
                    *([flag.help.short[1:]] if flag.help.short else []),
                ],
                kind=list if flag.repeats else bool if flag.switch else str,
                default=[] if flag.repeats else False if flag.switch else None,
                positional=flag.positional,
                attr_name=flag.key if "_" in flag.key else None,
                help=flag.help.text,
            )
            for flag in flags
            if flag.name != "--"
        ]


def build_namespace(scope: Mapping[str, object], prefix: str | None) -> Collection:
    """Returns the tasks in `scope` and ours. Where both have a name, the user's wins."""
    collect_garbage_rarely()
    root = Collection()
    for value in {id(value): value for value in scope.values()}.values():
        if isinstance(value, Task):
            root.add_task(value)
        elif isinstance(value, Collection) and value.name:
            root.add_collection(value)

    prefix = root.transform((prefix or "").strip("."))  # Invoke spells an underscore as a dash
    prefix = f"{prefix}." if prefix else ""
    tops = {name: (prefix + name).partition(".")[0] for name in COMMANDS}
    free = [name for name, top in tops.items() if top not in root.tasks and top not in root.collections]
    # A line that we suggest must not start the user's task of the same name.
    program = f"inv {prefix}" if len(free) == len(COMMANDS) else "epicgate "
    for command in free:
        *groups, name = (prefix + command).split(".")
        parent = root
        for group in groups:
            if group not in parent.collections:
                parent.add_collection(Collection(group))
            parent = parent.collections[group]
        parent.add_task(CommandTask(command, prefix, program), name)
    _answer_help(root)
    return root


@keeping_bytecode()
def _run(command: str, program: str, context: Context, values: dict[str, Any]) -> None:
    given = {key: value for key, value in values.items() if value is not False and value not in (None, [])}
    # Context.remainder is joined by spaces; only argv is exact.
    words = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    call = CommandLine(given, words, dry=bool(context.config.run.dry))
    if code := execute(command, lambda _: call, program, as_json="json" in given):
        sys.exit(code)


def _started_by_inv() -> bool:
    """Says whether sys.argv is what Invoke will parse. A program that embeds Invoke may give other words."""
    return "invoke.main" in sys.modules


def _answer_help(root: Collection) -> None:
    """Answers --help before Invoke parses, since Invoke may take it for a name or a flag's value."""
    words = sys.argv[1 : sys.argv.index("--") if "--" in sys.argv else None]
    if {"--help", "-h"} & set(words) and _started_by_inv():
        task = next((root[word] for word in words if word in root.task_names), None)
        if isinstance(task, CommandTask):
            from epicgate.cli.help import command_help

            sys.exit(show(command_help(load(task.command), f"inv {task.prefix}") + "\n"))
