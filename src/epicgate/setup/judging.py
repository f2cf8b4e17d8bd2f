"""Judges the commands of one CI job in order. Each can be a step, unless there is a reason against it.

A seed script can have any name. So in a project with a database, a line that runs the project's own code is a
step only if it is named as a test, a check, a lint or a build.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from epicgate.config.commands import placeholders
from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.effects import Effect, changes_packages, for_whole_tree, is_ci_setting, is_generator
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.steps import ProjectCall, ToolKind, below, purpose_of
from epicgate.ecosystems.tracing import Traced, commands_in, trace
from epicgate.setup import ci
from epicgate.setup.ci import CiJob, CiStep
from epicgate.shell.calls import UNKNOWN

CI_VALUES = "it depends on values that only CI has"
_CHANGED_TREE = "its job has changed the tree or the packages first"
_PAIRED = "CI runs it to see whether it changes a file"
_UNSETTLING = {Effect.EDITS, Effect.REWRITES, Effect.DATABASE, Effect.UNKNOWN, Effect.NETWORK}
_VARIABLE = re.compile(r"\$\{?([A-Z_][A-Z0-9_]*)(?![\w:+-]*[:+-][^}]*\})")  # with no default
_TARGET = re.compile(rf" --target[= ](?!wasm)({ci.PROCESSORS})\w*-\w")
_ALWAYS_SET = re.compile("HOME|PATH|PWD|CI|USER|TMPDIR|SHELL|RANDOM|SECONDS|PIPESTATUS|NF")


class Candidate(NamedTuple):
    """A command of CI, and what is to become of it."""

    traced: Traced
    source: str  # the file that has it; empty for a guess
    why_not: str = ""
    is_disabled: bool = False  # it is written commented out
    is_spare: bool = False  # a step in spite of `why_not`, unless a surer one runs its tools


class _Context(NamedTuple):
    """What a job has done before a command, which that command may depend on."""

    needs: str  # it has secrets or a service, so only what runs none of the project's code is safe
    doubt: str  # it differs from a developer's tree in another way, so only plain checks are taken
    earlier: str = ""  # its commands so far


class Judge:
    def __init__(self, project: ProjectFiles) -> None:
        self.installs: list[ProjectCall] = []
        self.needs_services = False  # some job has a service or a secret
        self._project = project
        self._traced: dict[str, list[Traced]] = {}

    def candidates(self, job: CiJob) -> Iterator[Candidate]:
        lines = [(job.why_not or line.why_not, each) for line in job.lines for each in self._commands(line)]
        commands = [each for _, each in lines]
        running = [each for why, each in lines if why != ci.NOT_ON_CHANGES and not job.why_not]
        context = _Context(
            job.needs, ci.SERVICES if any(each.starts_service for each in running) else job.doubt
        )
        if any(Effect.PUBLISHES in each.effects for each in running):
            context = context._replace(doubt=ci.RELEASE)
            if not any(each.is_test or each.purposes - {ToolKind.BUILD, ToolKind.OTHER} for each in running):
                lines = [(why or ci.RELEASE, each) for why, each in lines]  # it only builds what it publishes
        for at, (why_not, traced) in enumerate(lines):
            if traced.work and (why_not or _is_paired(commands[at:])):
                yield Candidate(traced, job.source, why_not or _PAIRED)
            elif traced.work:
                yield from self._judged(Candidate(traced, job.source), context)
            if why_not != ci.NOT_ON_CHANGES and not job.why_not:
                context = self._after(traced, context)

    def _after(self, traced: Traced, context: _Context) -> _Context:
        if traced.effects == [Effect.INSTALLS]:
            self.installs.append(traced.command)
        needs = ci.SERVICES if traced.starts_service else context.needs
        self.needs_services |= bool(needs)
        doubt = _CHANGED_TREE if _unsettles(traced) else context.doubt
        return _Context(needs, doubt, f"{context.earlier}\n{traced.command.text}")

    def _judged(self, whole: Candidate, context: _Context) -> Iterator[Candidate]:
        """Yields the command itself. If it cannot be a step, the plain checks that it runs may be."""
        traced, command = whole.traced, whole.traced.command
        if not self._exists(command.cwd):
            made = re.search(rf"(?m)^(\S+) .*(?<![\w/-]){re.escape(command.cwd)}\b", context.earlier)
            if context.doubt or not made or command.cwd.startswith(".."):
                yield whole._replace(why_not="its folder is not in the repository")
                return
            folder = shlex.quote(command.cwd)
            start = f"mkdir -p {folder} && cd {folder}" if made[1] == "mkdir" else f"cd {folder}"
            placed = command.script(f"{start} && {command.text}")._replace(cwd="")
            whole = whole._replace(traced=trace(self._project, placed))
        if is_generator(command) and not traced.is_known:
            yield whole._replace(why_not=Effect.REWRITES)
        elif context.needs and traced.effects == [Effect.UNKNOWN]:
            yield whole._replace(why_not=context.needs, is_disabled=traced.is_test)
        elif why_not := self._why_not(traced, context):
            yield whole._replace(why_not=why_not)
            is_live = Effect.SERVICE in traced.effects or Effect.DATABASE in traced.effects
            needs = context.needs or (ci.SERVICES if is_live else "")
            for part in self._checks_in(whole, context):
                if not needs or part.traced.is_static:
                    yield part
                elif part.traced.is_test:
                    yield part._replace(why_not=needs, is_disabled=True, is_spare=False)
        elif context.needs and not traced.is_static:
            yield whole._replace(why_not=context.needs, is_disabled=traced.is_test)
        else:
            yield whole._replace(why_not=context.doubt, is_spare=bool(context.doubt) and traced.is_check)

    def _why_not(self, traced: Traced, context: _Context) -> str:
        command, text = traced.command, traced.command.text
        if traced.effects:
            return traced.effects[0]
        if any(_TARGET.search(each.command.text) for each in traced.work):
            return ci.OTHER_PLATFORM
        for name in set(_VARIABLE.findall(text)).difference(command.env):
            if not (_ALWAYS_SET.fullmatch(name) or re.search(rf"\b{name}=|\b(for|read|-r) {name}\b", text)):
                return CI_VALUES
        if self._project.root in text or UNKNOWN in text:
            return CI_VALUES
        if placeholders(text):
            return "epicgate would take its braces for file names"
        # Such as dist/*.whl, which the job has downloaded.
        folders = re.findall(r"(?:^|[ =])(?:\./)?([\w-]+)/\*", text)
        is_here = all(self._exists(posixpath.join(command.cwd, each)) for each in folders)
        return "" if is_here else context.doubt

    def _exists(self, folder: str) -> bool:
        return not folder or bool(self._project.under(folder))

    def _checks_in(self, whole: Candidate, context: _Context) -> Iterator[Candidate]:
        """Yields the largest parts of a command that only check."""
        traced, command = whole.traced, whole.traced.command
        if _TARGET.search(command.text):
            return
        if traced.uses and traced.is_known:
            use = traced.uses[0]
            # A formatter that follows a generator only tidies its output.
            tidies = use.rewrites and context.doubt == _CHANGED_TREE
            # pre-commit pins its own copy of a tool. Another version would not pass the same files.
            is_here = use.is_dependency if whole.is_spare else use.available
            is_wanted = is_here if command.isolated else not tidies
            if traced.certain and use.purpose != ToolKind.BUILD and is_wanted:
                yield from self._as(whole, use.call._replace(isolated=False))
        elif traced.effect is Effect.PARTIAL:
            yield from self._as(whole, command)
        elif traced.effect in (None, Effect.REWRITES, Effect.MACHINE) and not is_generator(command):
            # A hook's tool stands in for it only where CI does not run that tool itself.
            is_hook = traced.effect is Effect.REWRITES
            whole = whole._replace(is_spare=whole.is_spare or is_hook)
            for part in traced.inner:
                is_changed = context.doubt == _CHANGED_TREE
                if is_changed and not self._project.own_files(below(part.command.cwd, "**")):
                    continue  # a sample project, which the script has set up
                is_helper = is_changed or purpose_of(command.text) == ToolKind.BUILD
                is_plain = part.is_known or (not is_helper and (part.inner or part.is_test))
                is_whole = not (part.uses or part.command.isolated or self._why_not(part, context))
                if is_whole and is_plain and part.is_check and ToolKind.BUILD not in part.purposes:
                    yield from self._as(whole, part.command)
                else:
                    yield from self._checks_in(whole._replace(traced=part), context)
                if not is_hook and (_unsettles(part) or (part.work and not part.is_check)):
                    context = context._replace(doubt=_CHANGED_TREE)

    def _as(self, candidate: Candidate, command: ProjectCall) -> list[Candidate]:
        return [candidate._replace(traced=each) for each in self._commands(CiStep(command))]

    def _commands(self, line: CiStep) -> list[Traced]:
        """Returns a line's commands as they would run here. A matrix repeats most, so they are remembered."""
        if not line.is_shell:
            return [Traced(line.script._replace(words=[line.script.text]), effect=line.effect)]
        if (key := repr(line.script)) not in self._traced:
            found = commands_in(self._project, line.script._replace(text=for_whole_tree(line.script.text)))
            self._traced[key] = [trace(self._project, self._here(each)) for each in found]
        return self._traced[key]

    def _here(self, command: ProjectCall) -> ProjectCall:
        """Returns a command without what only concerns CI's machine, and with its program found on ours."""
        root, used = self._project.root, _VARIABLE.findall(command.text)
        env = {
            name: value
            for name, value in command.env.items()
            if name.isidentifier() and UNKNOWN not in value and root not in value
            if name in used or not is_ci_setting(name, value)
        }
        command = command._replace(env=env)
        if command.words and root in command.text:  # it stands for CI's checkout
            up = posixpath.relpath("/", f"/{command.cwd}")
            words = [word.replace(root, up) for word in command.words]
            command = command._replace(text=command.text.replace(root, up), words=words)
        for ecosystem in ecosystems() if command.words else ():
            command = ecosystem.located(self._project, command)
        return command


def _unsettles(traced: Traced) -> bool:
    """Says whether the commands after this one may depend on something that a developer's tree lacks."""
    return bool(_UNSETTLING.intersection(traced.effects)) or changes_packages(traced.command)


def _is_paired(commands: Sequence[Traced]) -> bool:
    """Says whether the first command makes what a later one compares with the last commit."""
    if not {*commands[0].effects} <= {Effect.REWRITES, Effect.EDITS}:
        return False
    for each in commands:
        if each.work and each.work[0].effect is Effect.COMPARES:
            return True
        if each.purposes & {ToolKind.TEST, ToolKind.LINT, ToolKind.TYPES}:
            return False
    return False
