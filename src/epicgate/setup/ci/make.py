"""Reads the recipes of a Makefile's targets. Even `make -n` would run its `$(shell ...)`."""

import posixpath
import re
from collections.abc import Iterator

from epicgate.ecosystems.lines import ProjectCall, commands_in
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.steps import LeftOut, Unfolded
from epicgate.shell.arguments import Arguments

_RULE = re.compile(r"(?m)^([^\s:=#][^:=#\n]*?) *::?(?!=)([^\n=;]*)(?:;(.*))?\n((?:(?:\t.*|#.*|)\n)*)")
_VARIABLE = re.compile(r"(?m)^(?:export +)?(\w+) *(?::|::|\?)?= *([^#\n]*)")
_MESSAGE = re.compile(r"(?<!\$)\$\((info|warning) ([^()]|\([^()]*\))*\)")
_MAKES_OWN = re.compile(r"(?<!\$)\$(\((?!shell )([^()]|\([^()]*\))*\)|[<^?])")


def targets_of(project: ProjectFiles, folder: str) -> dict[str, tuple[list[str], str]]:
    """Returns the prerequisites and the recipe of each target."""
    targets: dict[str, tuple[list[str], str]] = {}
    for names, before, inline, recipe in _RULE.findall(_makefile(project, folder)):
        for name in names.split():
            earlier, lines = targets.get(name, ([], ""))
            targets[name] = ([*earlier, *before.partition("#")[0].split()], f"{lines}{inline}\n{recipe}")
    return targets


def unfold_make(project: ProjectFiles, call: ProjectCall) -> Unfolded | LeftOut:
    given = Arguments(call.words[1:], "-C --directory -f --file")
    placed = call.within(given.value("-C --directory") or ".")
    targets = targets_of(project, placed.cwd)
    variables = dict(_VARIABLE.findall(_makefile(project, placed.cwd))) | {"MAKE": "make"}
    variables |= dict(word.split("=", 1) for word in given.operands if "=" in word)
    asked = [word for word in given.operands if "=" not in word and not word.isdigit()]
    asked = asked or [name for name in targets if not name.startswith(".")][:1]
    if given.has("-f --file") or not asked or any(name not in targets for name in asked):
        return LeftOut(call.text, "init cannot read its commands")
    return Unfolded([each for name in asked for each in _calls(placed, name, targets, variables)])


def _calls(
    call: ProjectCall, name: str, targets: dict[str, tuple[list[str], str]], variables: dict[str, str]
) -> Iterator[ProjectCall]:
    before, recipe = targets[name]
    yield from (call.running("make", each) for each in before if each in targets)
    for line in map(str.strip, recipe.splitlines()):
        for _ in range(5):
            line = re.sub(r"(?<!\$)\$[({](\w+)[)}]", lambda found: variables.get(found[1], "").strip(), line)
        # As a variable, what only make can work out keeps its line inside the Makefile.
        line = _MAKES_OWN.sub("${MAKE_VALUE}", _MESSAGE.sub("", line))
        if not re.match(r"[@+]*-", line):  # make ignores the result of such a line
            text = line.lstrip("@+").replace("$$", "$").replace("$(shell ", "$(")
            yield from commands_in(call._replace(text=text, name=name))


def _makefile(project: ProjectFiles, folder: str) -> str:
    paths = (posixpath.join(folder, name) for name in ("GNUmakefile", "makefile", "Makefile"))
    return project.text(next(filter(project.has, paths), "Makefile")).replace("\\\n", " ") + "\n"
