"""Writes the text of --help, for the binary and for Invoke alike."""

import shlex
from collections.abc import Iterable, Mapping
from inspect import cleandoc

from epicgate import __version__
from epicgate.cli.execute import flags_of
from epicgate.commands import COMMANDS, EVERYDAY, GROUPS
from epicgate.commands.spec import Declaration, Flag
from epicgate.output.text import paragraph

_GLUE = "\xa0"  # a space at which a line does not break
_LONGEST_UNBROKEN_EXAMPLE = 50  # fits beside the longest flag


def overview(everything: bool) -> str:
    """Lists the everyday commands on one screen, or else all of them."""
    summaries = {name: summary for name, (_, summary) in COMMANDS.items()}
    summaries["guard AGENT"] = "The hook that agents call before each tool use."
    groups: Mapping[str, Iterable[str]] = EVERYDAY
    more = "Locks, tokens, dumps, undo, reports and the rest: epicgate --help --all"
    if everything:
        groups = {**GROUPS, "Set-up": [*GROUPS["Set-up"], "guard AGENT"]}
        more = "Shell completion: epicgate --print-completion-script bash|zsh|fish"
    lines = [f"epicgate {__version__}: several agents, one git working tree."]
    lines += ["Usage: epicgate COMMAND [FLAGS]", ""]
    for heading, names in groups.items():
        lines += [f"{heading}:", *(f"  {name:<14}{summaries[name]}" for name in names)]
    return "\n".join([*lines, "", "Flags and examples: epicgate COMMAND --help", more])


def command_help(command: Declaration, program: str) -> str:
    flags = sorted(flags_of(command), key=lambda flag: flag.name == "--")
    words = [(flag.usage if flag.required else f"[{flag.usage}]").replace(" ", _GLUE) for flag in flags]
    usage = _wrap(" ".join(words), f"Usage: {program}{command.name} ", "    ")
    paragraphs = [_wrap(text, "", "") for text in cleandoc(command.function.__doc__ or "").split("\n\n")]
    names = [f"{flag.help.short}, {flag.usage}" if flag.help.short else flag.usage for flag in flags]
    width = max(map(len, names)) + 4
    rows = [
        _wrap(_explain(flag), f"  {name}".ljust(width), " " * width)
        for name, flag in zip(names, flags, strict=True)
    ]
    return "\n\n".join([usage, *paragraphs, "\n".join(rows)]).replace(_GLUE, " ")


def _explain(flag: Flag) -> str:
    text = flag.help.text
    if flag.switch:
        return text
    if isinstance(flag.default, int | float) and "Default:" not in text:
        text += f" Default: {flag.default:g}."
    example = flag.help.example if flag.name == "--" else shlex.quote(flag.help.example)
    example = f"Example: {example}" if flag.positional else f"Example: {flag.name} {example}"
    return f"{text} {example.replace(' ', _GLUE) if len(example) <= _LONGEST_UNBROKEN_EXAMPLE else example}"


def _wrap(text: str, first: str, later: str) -> str:
    return "\n".join(paragraph(text, later, first))
