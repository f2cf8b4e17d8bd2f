"""Reads the binary's command line. Invoke's parser cannot take bare paths, nor answer a mistake in JSON."""

import os
import re
from typing import Any

from epicgate import __version__
from epicgate.cli.execute import answer, execute, ignoring_output_errors
from epicgate.cli.spec import Command, all_commands
from epicgate.errors import Exit, Invalid, did_you_mean
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace

PROGRAM = "epicgate "


def run(words: list[str]) -> int:
    if words[:1] in (["--complete"], ["--print-completion-script"]):
        return _complete(words)
    if words in (["--version"], ["-V"]):
        return _show(f"epicgate {__version__}")
    split = words.index("--") if "--" in words else len(words)
    options, rest = words[:split], words[split + 1 :]
    name, *later = [word for word in options if not word.startswith("-") and word != "help"] or [""]
    wants_help = not words or options[:1] == ["help"] or bool({"--help", "-h"} & set(options))
    commands = all_commands()
    try:
        if name == "guard":  # as the first word, it never gets here
            from epicgate.cli.guard import HELP

            if wants_help:
                return _show(HELP)
            raise Invalid("guard takes no flag before it.", "See: epicgate guard --help")
        if name and name not in commands:
            dotted = ".".join([name, *later[:1]])
            nearest = did_you_mean(dotted if dotted in commands else name, [*commands, "guard"])
            raise Invalid(f"There is no command '{name}'.{nearest}", "See: epicgate --help")
        if wants_help:
            from epicgate.cli.help import command_help, overview

            return _show(command_help(commands[name], PROGRAM) if name else overview(commands.values()))
        if not name:
            raise Invalid("No command was given.", "See: epicgate --help")
        options.remove(name)
        given, bare = _parse(commands[name], options)
    except Invalid as error:
        return _refuse(name, error, as_json="--json" in options)
    dry = given.pop("dry", False) or os.environ.get("INVOKE_RUN_DRY", "") not in ("", "0")
    return execute(commands[name], given, [*bare, *rest], PROGRAM, dry)


def _show(text: str) -> int:
    with ignoring_output_errors():
        print(text, flush=True)
    return Exit.OK


def _parse(command: Command, words: list[str]) -> tuple[dict[str, Any], list[str]]:
    flags = {name: flag for flag in command.flags for name in (flag.name, flag.short) if name}
    positionals = [flag for flag in command.flags if flag.positional]
    usage = f"See: epicgate {command.name} --help"
    given: dict[str, Any] = {}
    bare = []
    remaining = iter(words)
    for word in remaining:
        name, equals, inline = word.partition("=")
        if word in ("--dry", "-R"):
            given["dry"] = True
        elif not re.match(r"-.", word):
            if positionals:
                given[positionals.pop(0).key] = word
            else:
                bare.append(word)
        elif name not in flags:
            raise Invalid(f"{command.name} has no flag {name}.{did_you_mean(name, flags)}", usage)
        elif flags[name].value is None:
            if equals:
                raise Invalid(f"{name} takes no value.", usage)
            given[flags[name].key] = True
        else:
            flag, value = flags[name], inline if equals else next(remaining, None)
            if value is None or (not equals and value.startswith("--") and value in flags):
                raise Invalid(f"{name} needs a value: {flag.usage}", usage)
            if not flag.repeats and flag.key in given:
                raise Invalid(f"{name} is given twice.", usage)
            given[flag.key] = [*given.get(flag.key, []), value] if flag.repeats else value
    return given, bare


def _refuse(name: str, error: Invalid, as_json: bool) -> int:
    def handle(_: Workspace) -> Reply:
        raise error

    return answer(name, handle, as_json, PROGRAM)


def _complete(words: list[str]) -> int:
    from epicgate.cli.completion import candidates, script

    try:
        lines = candidates(words[2:]) if words[0] == "--complete" else [script(" ".join(words[1:]))]
    except Invalid as error:
        return _refuse("", error, as_json=False)
    print("".join(f"{line}\n" for line in lines), end="")
    return Exit.OK
