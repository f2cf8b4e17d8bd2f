"""Offers the commands as Invoke tasks."""

import sys
from collections.abc import Mapping
from typing import Any

from invoke.collection import Collection
from invoke.context import Context
from invoke.parser.argument import Argument
from invoke.tasks import Task

from epicgate.cli.bytecode import keeping_bytecode
from epicgate.cli.help import command_help, explain
from epicgate.cli.spec import COMMANDS, Command, all_commands
from epicgate.errors import Exit

# A user's own task may not have one of these names. It wins over any other command, since a tasks.py that
# works must go on working when a release adds commands. So this set never grows.
_NAMES_IN_0_1 = """audit blame boundary brief card commit doctor dump escalate finish hold init install
lock log narrow repair report resolve restore schema serve start status token verify waves"""
_RESERVED = frozenset(_NAMES_IN_0_1.split())


class CommandTask(Task[Any]):
    """This task takes its flags as they are declared. It adds no short flags, and parses no numbers."""

    def __init__(self, command: Command, program: str) -> None:
        def body(context: Context, **given: Any) -> None:
            _run(command, program, context, given)

        body.__doc__ = command.description
        super().__init__(body, name=command.name, positional=())
        self.command = command
        self.prefix = program.rpartition(" ")[2]

    def __deepcopy__(self, memo: object) -> "CommandTask":
        """Invoke copies every task as it loads tasks.py, and ours never change."""
        return self

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        # Invoke deep-copies every task's flags on each run, which for all of ours would cost 30 ms.
        named = {word.removeprefix(self.prefix) for word in sys.argv} & COMMANDS.keys()
        if named and self.command.name not in named and "--complete" not in sys.argv:
            return []
        return [
            Argument(
                names=[flag.key.replace("_", "-"), *([flag.short[1:]] if flag.short else [])],
                kind=list if flag.repeats else str if flag.value else bool,
                default=[] if flag.repeats else None if flag.value else False,
                positional=flag.positional,
                attr_name=flag.key if "_" in flag.key else None,
                help=explain(flag),
            )
            for flag in self.command.flags
            if flag.name != "--"
        ]


@keeping_bytecode()
def _run(command: Command, program: str, context: Context, given: dict[str, Any]) -> None:
    from epicgate.cli.execute import execute

    # Context.remainder is joined by spaces; only argv is exact.
    rest = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    if code := execute(command, given, rest, program, dry=bool(context.config.run.dry)):
        sys.exit(code)


def build_namespace(scope: Mapping[str, object], prefix: str | None, program: str = "inv ") -> Collection:
    root = Collection()
    for value in {id(value): value for value in scope.values()}.values():
        if isinstance(value, Task):
            root.add_task(value)
        elif isinstance(value, Collection) and value.name:
            root.add_collection(value)

    prefix = (prefix or "").strip(".")
    ours = Collection(prefix) if prefix else root
    commands = all_commands()
    taken = {
        name
        for name in ([prefix] if prefix else map(_top_name, commands))
        if name in root.tasks or name in root.collections
    }
    if clashes := sorted(taken if prefix else taken & _RESERVED):
        print(
            f"error: tasks.py and epicgate both define: {', '.join(clashes)}.\n"
            'Next: rename yours, or use epicgate.namespace(globals(), prefix="gate") and run inv gate.narrow',
            file=sys.stderr,
        )
        sys.exit(Exit.INVALID)

    for command in commands.values():
        if _top_name(command.name) in taken:
            continue
        group, _, name = command.name.rpartition(".")
        if group and group not in ours.collections:
            ours.add_collection(Collection(group))
        task = CommandTask(command, f"{program}{prefix}." if prefix else program)
        (ours.collections[group] if group else ours).add_task(task, name)
    if prefix:
        root.add_collection(ours)
    _answer_help(root, program)
    return root


def _top_name(command: str) -> str:
    return command.partition(".")[0]


def _answer_help(root: Collection, program: str) -> None:
    """Answers --help before Invoke parses, since Invoke may take it for a name or a flag's value."""
    words = sys.argv[1 : sys.argv.index("--") if "--" in sys.argv else None]
    if {"--help", "-h"} & set(words) and "invoke.main" in sys.modules:
        task = next((root[word] for word in words if word in root.task_names), None)
        if isinstance(task, CommandTask):
            from epicgate.cli.execute import ignoring_output_errors

            with ignoring_output_errors():
                print(command_help(task.command, program + task.prefix), flush=True)
            sys.exit(Exit.OK)
