"""Follows one of a project's commands through its scripts and wrappers, down to the programs that it runs."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from epicgate.ecosystems import ecosystems, tasks
from epicgate.ecosystems.commands import launch
from epicgate.ecosystems.databases import may_reach_database
from epicgate.ecosystems.effects import SETTING_UP, Effect, effect_of, for_whole_tree, mode_of
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.steps import ProjectCall, ToolKind, ToolUse, purpose_of, verbs_of
from epicgate.shell.calls import UNKNOWN, Call, Pattern, Script, has_wildcard
from epicgate.shell.reader import split_commands
from epicgate.shell.walker import outermost_calls
from epicgate.shell.wrappers import unwrap

_DEEPEST = 16
_MOST_CUTS = 100
_MOST_COMMANDS = 5000  # for one line; past this, no further script is opened
# These only fill CI's log, or one of its variables.
_REPORTS = re.compile(
    r"git (status|diff)( --stat| -s| --short)?|echo (.*>> *\S*(GITHUB_|BASH_ENV)\S*|[^|;&>\n]*)"
)
# The shell's own words can make a check too.
_ASSERTS = re.compile(r"\A(test|\[+|jq|awk) (?!.*(&&|\|\|))|(?s:.)\bexit [1-9]")
# From such a line on, a script's commands depend on each other.
_SHELL_STATE = re.compile(
    r"""(?m)^(\w+=\S*$|\w+=["'(].*["')]$|(export )?\w+="?(\$\(|`)|set \+e|trap |function |\w+\(\))"""
)

Callers = tuple[tuple[str, str], ...]  # the folder and the text of each command around one


class Traced(NamedTuple):
    """A command, with all that it runs."""

    command: ProjectCall
    inner: Sequence["Traced"] = ()
    uses: Sequence[ToolUse] = ()  # if it is a tool that an ecosystem can narrow
    effect: Effect | None = None  # its own; see `effects`
    certain: bool = True  # the line around it cannot pass unless it does

    def walk(self) -> Iterator["Traced"]:
        yield self
        for each in self.inner:
            yield from each.walk()

    @property
    def effects(self) -> list[Effect]:
        """Returns all that it does besides checking, the gravest first."""
        found = {self.effect} if self.effect else {effect for each in self.inner for effect in each.effects}
        return [effect for effect in Effect if effect in found and effect is not Effect.NONE]

    @property
    def work(self) -> list["Traced"]:
        """Returns the innermost commands that do more than set things up."""
        if self.effect in SETTING_UP:
            return []
        if (self.inner or not self.command.words) and not self.effect:
            return [leaf for each in self.inner for leaf in each.work]
        return [self]

    @property
    def all_uses(self) -> list[ToolUse]:
        return [use for each in self.walk() if each.certain for use in each.uses]

    @property
    def purposes(self) -> set[ToolKind]:
        """Returns what its tools are for, or else what its words say. OTHER stands for the unknown."""
        found = set()
        for leaf in self.work:
            named = purpose_of(" ".join([leaf.command.name, *verbs_of(leaf.command)]))
            found |= {use.purpose for use in leaf.uses} or {named}
        return found

    @property
    def is_known(self) -> bool:
        """Says whether an ecosystem knows each of its tools."""
        return all(each.uses and not each.uses[0].guessed for each in self.work)

    @property
    def is_check(self) -> bool:
        """Says whether its tools or its words plainly make it a check."""
        says_so = self.command.words and says_check(self.command)
        return bool(self.work and (self.is_known or says_so or ToolKind.OTHER not in self.purposes))

    @property
    def is_test(self) -> bool:
        return ToolKind.TEST in self.purposes or bool(re.search("test|e2e|spec", self.command.text))

    @property
    def is_static(self) -> bool:
        """Says whether it only reads the project's code, and runs none of it."""
        return self.purposes <= {ToolKind.TYPES, ToolKind.LINT, ToolKind.FORMAT}

    @property
    def starts_service(self) -> bool:
        if re.search(r"(?m)(?<![&>])& *$", self.command.text):
            return True
        lines = (each.command.text for each in self.walk() if each.effect is Effect.SERVICE)
        return any(not re.search(r" (build|pull|info|--rm)\b", line) for line in lines)


def says_check(command: ProjectCall) -> bool:
    """Says whether a command's own words name a kind of check."""
    alone = Traced(command._replace(name="", words=command.words or command.text.split()))
    words = " ".join(word for word in alone.command.words if " " not in word)
    return ToolKind.OTHER not in alone.purposes or bool(re.search(r"(?<![a-z])check|--dry-run", words))


def commands_in(project: ProjectFiles, script: ProjectCall) -> list[ProjectCall]:
    """Cuts a script into the commands that can stand alone, each with its folder and variables."""
    text, found = script.text, _SHELL_STATE.search(script.text)
    cuts = [found.start() if found else len(text)]
    cuts += [each.start() for each in re.finditer(r"(?m)^\S", text[: cuts[0]])][:_MOST_CUTS][::-1]
    for cut in (*cuts, 0):  # a cut may fall inside a block, or after a line that the parser cannot read
        *calls, last = split_commands(f"{text[:cut]}\n:", _absolute(project, script.cwd), script.env) or [
            Call((), "")
        ]
        if last.words == (":",):
            break
    if rest := text[cut:]:
        calls.append(last._replace(words=(), text=rest.strip()))
    return [
        _command(project, script, call)._replace(text=re.sub(r" *\\\n *", " ", call.text)) for call in calls
    ]


def trace(project: ProjectFiles, command: ProjectCall) -> Traced:
    inner = _Tracer(project).script(command, (), True)
    found = inner[0] if command.words else Traced(command, inner)
    if _REPORTS.fullmatch(command.text):
        return found._replace(effect=Effect.NONE)
    if found.work or found.effects:
        return found
    if command.words and found.inner and re.search("test|lint|check|build", command.text):
        return Traced(command)  # a script of the shell's own words
    return Traced(command._replace(words=["assert"])) if _ASSERTS.search(command.text) else found


class _Tracer:
    def __init__(self, project: ProjectFiles) -> None:
        self._project = project
        self._count = 0

    def script(self, script: ProjectCall, callers: Callers, certain: bool) -> list[Traced]:
        if script.words:
            return [self.call(script, callers, certain)]
        calls = outermost_calls(script.text, _absolute(self._project, script.cwd), script.env, live=False)
        found = []
        for call in (each for each in calls if not each.wraps):
            command = _command(self._project, script, call)
            command = command._replace(is_last=call is calls[-1])
            found.append(self.call(command, callers, certain and call.certain))
        return found

    def call(self, command: ProjectCall, callers: Callers, certain: bool) -> Traced:
        project, key = self._project, (command.cwd, command.text)
        self._count += 1
        # A variable before the program, as in ${VENV}/bin/ruff, is the script's own way to find it.
        command = command._replace(words=[command.words[0].rpartition(UNKNOWN)[2] or ":", *command.words[1:]])
        is_open = key not in callers and len(callers) < _DEEPEST and self._count < _MOST_COMMANDS
        asked = () if command.cwd.startswith("..") or mode_of(command) else ecosystems()
        uses = next(filter(None, (each.tool_uses(project, command) for each in asked)), ())
        is_known = bool(uses) and not uses[0].guessed
        scripts = self._opened(command) if is_open and not is_known else None
        inner = [each for script in scripts or () for each in self.script(script, (*callers, key), certain)]
        if is_known:
            effect = Effect.REWRITES if uses[0].rewrites else None
        else:
            effect = effect_of(project, command, is_leaf=not inner)
        if effect is Effect.MACHINE and not any(each.work for each in inner):
            effect = Effect.INSTALLS
        if effect is Effect.INSTALLS and command.isolated:
            effect = Effect.NONE
        if effect is None and for_whole_tree(command.text) != command.text:
            effect = Effect.PARTIAL
        in_build = any(purpose_of(text) == ToolKind.BUILD for _, text in callers)
        if not (effect or inner or is_known or in_build) and may_reach_database(project, command):
            effect = Effect.UNKNOWN
        is_usable = UNKNOWN not in command.text and (is_known or not (inner or effect))
        return Traced(command, inner, uses if is_usable else (), effect, certain)

    def _opened(self, command: ProjectCall) -> list[ProjectCall] | None:
        project = self._project
        for unfold in (*(each.unfold for each in ecosystems()), tasks.unfold):
            if (scripts := unfold(project, command)) is not None:
                return scripts
        call = Call(tuple(command.words), _absolute(project, command.cwd), command.env)
        _, inner = launch(call) or unwrap(call)
        return [
            _command(project, command, each.caller).script(each.line)
            if isinstance(each, Script)
            else _command(project, command, each)
            for each in inner
        ]


def _command(project: ProjectFiles, script: ProjectCall, call: Call) -> ProjectCall:
    """Returns one of a script's calls as a command. A wildcard that the script left bare stays so."""

    def is_bare(word: str) -> bool:
        is_quoted = f"'{word}'" in script.text or f'"{word}"' in script.text
        return has_wildcard(word) and not is_quoted and re.fullmatch(r"[\w*?./@=:,+-]+", word) is not None

    words = [Pattern(word) if is_bare(word) else word for word in call.words]
    placed = script._replace(cwd="", env=call.env).within(os.path.relpath(call.cwd, project.root))
    return placed.running(*words)


def _absolute(project: ProjectFiles, folder: str) -> str:
    return os.path.normpath(os.path.join(project.root, folder))
