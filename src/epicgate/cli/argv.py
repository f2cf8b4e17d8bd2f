"""Reads the binary's command line. Invoke's parser cannot take bare paths, nor answer a mistake in JSON."""

import argparse
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from epicgate import __version__
from epicgate.cli.execute import CommandLine, execute, flags_of, refuse, show
from epicgate.commands import COMMANDS
from epicgate.commands.spec import Declaration, Flag, load
from epicgate.errors import Invalid, did_you_mean

PROGRAM = "epicgate "


def run(words: list[str]) -> int:
    """Runs one command line, and returns its exit code. It leaves this process as it found it."""
    if words[:1] in (["--complete"], ["--print-completion-script"]):
        return _complete(words)
    if words in (["--version"], ["-V"]):
        return show(f"epicgate {__version__}\n")
    split = words.index("--") if "--" in words else len(words)
    options, rest = words[:split], words[split + 1 :]
    name, *later = [word for word in options if not word.startswith("-") and word != "help"] or [""]
    wants_help = not words or options[:1] == ["help"] or bool({"--help", "-h"} & set(options))
    if wants_help and name in ("", "guard", *COMMANDS):
        return show(_help(name, everything="--all" in options) + "\n")
    if name not in COMMANDS:
        return refuse(name, _no_such_command(name, later), as_json="--json" in options)
    options.remove(name)
    return execute(name, lambda command: _parse(command, options, rest), PROGRAM, "--json" in options)


def _help(name: str, everything: bool) -> str:
    if name == "guard":
        from epicgate.cli.guard import HELP

        return HELP
    from epicgate.cli.help import command_help, overview

    return command_help(load(name), PROGRAM) if name else overview(everything)


def _no_such_command(name: str, later: list[str]) -> Invalid:
    if name == "guard":  # as the first word, it never gets here
        return Invalid("guard takes no flag before it.", "See: epicgate guard --help")
    if not name:
        return Invalid("No command was given.", "See: epicgate --help")
    dotted = ".".join([name, *later[:1]])
    if dotted not in COMMANDS and (group := [each for each in COMMANDS if each.startswith(f"{name}.")]):
        return Invalid(f"'{name}' is a group of commands.", f"Name one: {', '.join(group)}")
    nearest = did_you_mean(dotted if dotted in COMMANDS else name, [*COMMANDS, "guard"])
    return Invalid(f"There is no command '{name}'.{nearest}", "See: epicgate --help --all")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Invalid(
            message if message.endswith((".", "?")) else f"{message}.", f"See: {PROGRAM}{self.prog} --help"
        )


def _parse(command: Declaration, words: list[str], rest: list[str]) -> CommandLine:
    flags = [flag for flag in flags_of(command) if flag.name != "--" and not flag.positional]
    by_name = {name: flag for flag in flags for name in (flag.name, flag.help.short) if name}
    parser = _Parser(command.name, add_help=False, allow_abbrev=False, argument_default=argparse.SUPPRESS)
    parser.add_argument("--dry", "-R", action="store_true")
    for flag in flags:
        parser.add_argument(flag.name, dest=flag.key, action="store_true" if flag.switch else "append")
    parsed, bare = parser.parse_known_args(list(_attach_values(parser, by_name, words)))
    if unknown := next((word.partition("=")[0] for word in bare if re.match("-.", word)), None):
        parser.error(f"{command.name} has no flag {unknown}.{did_you_mean(unknown, by_name)}")
    given: dict[str, Any] = vars(parsed)
    for flag in flags:
        if flag.key in given and not flag.switch:
            # Before Python 3.13, argparse turns the value "--" into [].
            values = ["--" if value == [] else value for value in given[flag.key]]
            if len(values) > 1 and not flag.repeats:
                parser.error(f"{flag.name} is given twice")
            given[flag.key] = values if flag.repeats else values[0]
    for flag in command.flags:
        if flag.positional and bare:
            given[flag.key] = bare.pop(0)
    dry = given.pop("dry", False) or os.environ.get("INVOKE_RUN_DRY", "") not in ("", "0")
    return CommandLine(given, [*bare, *rest], dry)


def _attach_values(parser: _Parser, flags: Mapping[str, Flag], words: list[str]) -> Iterator[str]:
    """Turns `--body -x` into `--body=-x`, since argparse takes no value that looks like a flag."""
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if name in flags and flags[name].switch and equals:
            parser.error(f"{name} takes no value")
        if name not in flags or flags[name].switch:
            yield word
            continue
        if not equals:
            following = next(remaining, None)
            if following is None or (following.startswith("--") and following in flags):
                parser.error(f"{name} needs a value: {flags[name].usage}")
            value = following
        yield f"{flags[name].name}={value}"


def _complete(words: list[str]) -> int:
    from epicgate.cli.completion import candidates, script

    try:
        lines = candidates(words[2:]) if words[0] == "--complete" else [script(" ".join(words[1:]))]
    except Invalid as error:
        return refuse("", error, as_json=False)
    return show("".join(f"{line}\n" for line in lines))
