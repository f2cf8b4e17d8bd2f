"""Writes the text of --help."""

import shlex
from collections.abc import Iterable

from epicgate import __version__
from epicgate.cli.spec import Command, Flag, HelpGroup
from epicgate.documents.words import paragraph

_FIRST = ("narrow", "boundary", "escalate", "init")  # each group is otherwise in alphabetical order
_WHOLE = 50  # fits beside the longest flag


def explain(flag: Flag) -> str:
    if not flag.example:
        return flag.help
    example = flag.example if flag.name == "--" else shlex.quote(flag.example)
    return f"{flag.help} Example: {example if flag.positional else f'{flag.name} {example}'}"


def command_help(command: Command, program: str) -> str:
    flags = sorted(command.flags, key=lambda flag: flag.name == "--")
    # No-break spaces keep a flag on one line with its value.
    words = [(f.usage if f.required or f.positional else f"[{f.usage}]").replace(" ", "\xa0") for f in flags]
    usage = _wrap(" ".join(words), f"Usage: {program}{command.name} ", "    ").replace("\xa0", " ")
    paragraphs = [_wrap(text, "", "") for text in command.description.split("\n\n")]
    rows = [(f"{flag.short}, {flag.usage}" if flag.short else flag.usage, _entry(flag)) for flag in flags]
    return "\n\n".join([usage, *paragraphs, _columns(rows).replace("\xa0", " ")])


def _entry(flag: Flag) -> str:
    """Lays out one flag's help, and keeps a short example on one line."""
    example = explain(flag).removeprefix(flag.help).strip()
    return f"{flag.help} {example.replace(' ', chr(0xA0)) if len(example) <= _WHOLE else example}"


def overview(commands: Iterable[Command]) -> str:
    listed = sorted(commands, key=_place)
    rows = {
        group: [(each.name, each.summary) for each in listed if each.group is group] for group in HelpGroup
    }
    rows[HelpGroup.SET_UP].append(("guard AGENT", "The hook that agents call before each tool use."))
    width = max(len(command.name) for command in listed)
    groups = "\n\n".join(f"{group}:\n{_columns(rows[group], width)}" for group in HelpGroup)
    return (
        f"epicgate {__version__}: several agents, one git working tree.\n\n"
        "Usage: epicgate COMMAND [FLAGS]\n\n"
        "Begin with init. Workers run narrow; the coordinator runs boundary, once.\n\n"
        f"{groups}\n\n"
        "Flags and examples: epicgate COMMAND --help\n"
        "Shell completion:   epicgate --print-completion-script bash|zsh|fish"
    )


def _place(command: Command) -> tuple[int, str]:
    return (_FIRST.index(command.name) if command.name in _FIRST else len(_FIRST), command.name)


def _columns(rows: list[tuple[str, str]], least: int = 0) -> str:
    width = max(least, *(len(name) for name, _ in rows)) + 4
    return "\n".join(_wrap(text, f"  {name}".ljust(width), " " * width) for name, text in rows)


def _wrap(text: str, first: str, later: str) -> str:
    return "\n".join(paragraph(text, later, first))
