"""Chooses the boundary's steps. Each command of CI is one, unless there is a reason against it."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.effects import Effect, changes_packages, for_whole_tree, is_generator
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.steps import STATIC, LeftOut, ProjectCall, ToolKind, is_inside, without
from epicgate.ecosystems.tracing import Traced, commands_in, trace
from epicgate.setup import ci
from epicgate.setup.ci import CiJob, CiStep
from epicgate.shell.calls import UNKNOWN

CI_VALUES = "it depends on values that only CI has"
_CHANGED_TREE = "its job has changed the tree or the packages first"
_PAIRED = "CI runs it to see whether it changes a file"
_OTHER_VERSION = "a step does the same with another version"
_MANY_LEGS = "it is one of many legs of a matrix"
_UNSETTLING = {Effect.EDITS, Effect.REWRITES, Effect.DATABASE, Effect.NETWORK}  # for the lines after
_MOST_LEGS = 4  # of a command that is not plainly a check
_VERSION = re.compile(r"(?<![\w.])(py(py)?-?[23][\d.]*t?|\d+\.\d+[\w.]*)|\bpy\b")
_VARIABLE = re.compile(r"\$\{?([A-Z_][A-Z0-9_]*)(?![\w:+-]*[:+-][^}]*\})")
_EVERYWHERE = (
    "HOME",
    "PATH",
    "PWD",
    "CI",
    "USER",
    "TMPDIR",
    "SHELL",
    "RANDOM",
    "SECONDS",
    "PIPESTATUS",
    "NF",
)
# These only concern CI's own machine, or its log.
_CI_VARIABLES = re.compile(
    r"CI|OS|PATH|GOPATH|HUSKY|PYTHON(UNBUFFERED)?|LANG|(UV|PIP|GIT|DEBIAN|DOCKER|COVERAGE|COMPOSER)_.*|"
    r".*(COLORS?|VERSION|VER|_HOME)"
)


class Step(NamedTuple):
    traced: Traced
    source: str  # the file that has it; empty for a guess
    disabled: str = ""  # the reason for writing it commented out


class _Choice(NamedTuple):
    step: Step
    why_not: str = ""
    is_spare: bool = False  # a step all the same, unless a surer one runs its tools


class _Ground(NamedTuple):
    """What a job has done before a command, which that command may depend on."""

    needs: str  # it has secrets or a service, so only what runs none of the project's code is safe
    doubt: str  # it differs from a developer's tree in some other way, so only plain checks are taken
    folders: tuple[str, ...] = ()  # that it has made


class Survey:
    def __init__(self, project: ProjectFiles) -> None:
        self.steps: list[Step] = []
        self.left_out: list[LeftOut] = []
        self.set_up: list[ProjectCall] = []
        self.needs_services = False
        self._project = project
        self._traced: dict[str, list[Traced]] = {}

    def read(self, jobs: Iterable[CiJob], *, is_spare: bool = False) -> None:
        """Takes the steps of these jobs, in their order, and notes all that it leaves out."""
        choices = [each for job in jobs for each in self._judged(job)]
        legs = Counter(
            text
            for text, _ in {(v.step.traced.command.text, _work(v.step.traced, _VERSION)) for v in choices}
        )
        taken: dict[int, Step] = {}
        surer = [each.traced for each in self.steps]
        for at, (step, why_not, spare) in sorted(enumerate(choices), key=lambda each: _rank(each[1])):
            traced, earlier = step.traced, [each.traced for each in (*self.steps, *taken.values())]
            if _work(traced) in map(_work, earlier):
                continue
            if (spare or not why_not) and _work(traced, _VERSION) in (
                _work(each, _VERSION) for each in earlier
            ):
                why_not = _OTHER_VERSION
            elif not why_not and legs[traced.command.text] > _MOST_LEGS and not _says_check(traced.command):
                why_not = _MANY_LEGS
            elif (spare or is_spare) and _adds_nothing(traced, surer):
                pass
            elif spare or not why_not or step.disabled:
                taken[at], why_not = step, step.disabled
                surer += [] if spare and not is_spare else [traced]
            if why_not and (step.source or step.disabled):
                self._leave(traced.command, why_not, [each.command for each in earlier])
        self.steps += (taken[at] for at in sorted(taken))

    def _leave(self, command: ProjectCall, why: str, steps: list[ProjectCall]) -> None:
        """Notes a command in full. Its variables are shown only where they tell it from a step."""
        twin = next((each for each in steps if (each.cwd, each.text) == (command.cwd, command.text)), None)
        env = {
            k: v
            for k, v in command.env.items()
            if ("tox" in command.text and "TOX" in k) or (twin and twin.env.get(k) != v)
        }
        if twin and (why == _OTHER_VERSION or not env):
            return
        place = [f"cd {shlex.quote(command.cwd)} &&"] if command.cwd else []
        text = " ".join(
            [*place, *(f"{name}={shlex.quote(value)}" for name, value in env.items()), command.text]
        )
        if why == _OTHER_VERSION or _VERSION.sub("", text) not in (
            _VERSION.sub("", each.what) for each in self.left_out
        ):
            self.left_out.append(LeftOut(text.replace(UNKNOWN, "..."), why))

    def _judged(self, job: CiJob) -> Iterator[_Choice]:
        lines = [(line, each) for line in job.lines for each in self._commands(line)]
        ordinary = [each for line, each in lines if line.why_not != ci.NOT_ON_CHANGES and not job.why_not]
        doubt = ci.RELEASE if any(Effect.PUBLISHES in each.effects for each in ordinary) else ""
        ground = _Ground(job.needs, doubt or (ci.SERVICES if any(map(_starts_service, ordinary)) else ""))
        for at, (line, traced) in enumerate(lines):
            command, effects, step = traced.command, traced.effects, Step(traced, job.source)
            is_paired = {*effects} <= {Effect.REWRITES, Effect.EDITS} and _is_paired(
                [each for _, each in lines[at:]]
            )
            if why_not := job.why_not or line.why_not or (_PAIRED if is_paired else ""):
                yield from [_Choice(step, why_not)] if traced.work else []
            elif traced.work:
                yield from self._choices(step, ground)
            if not any(traced is each for each in ordinary):
                continue
            if effects == [Effect.INSTALLS]:
                self.set_up.append(command)
            if command.words[:1] == ["mkdir"]:
                ground = ground._replace(folders=(*ground.folders, *command.words))
            if _starts_service(traced):
                ground = ground._replace(needs=ci.SERVICES)
            if _UNSETTLING & {*effects} or changes_packages(command):
                ground = ground._replace(doubt=_CHANGED_TREE)
            self.needs_services |= bool(ground.needs)

    def _choices(self, step: Step, ground: _Ground) -> Iterator[_Choice]:
        """Judges one command. If it cannot be a step, the plain checks that it runs may still be."""
        traced, command = step.traced, step.traced.command
        if not self._exists(command.cwd):
            if ground.doubt or re.search(r"^\.\.|[*$]", command.cwd):
                yield _Choice(step, "its folder is not in the repository")
                return
            folder = shlex.quote(command.cwd)  # an earlier line makes it
            start = f"mkdir -p {folder} && cd {folder}" if command.cwd in ground.folders else f"cd {folder}"
            placed = command.script(f"{start} && {command.text}")._replace(cwd="")
            step = step._replace(traced=trace(self._project, placed))
        if is_generator(command) and not _is_known(traced):
            yield _Choice(step, Effect.REWRITES)
        elif why_not := self._why_not(traced, ground):
            yield _Choice(step, why_not)
            if {Effect.SERVICE, Effect.DATABASE} & {*traced.effects}:
                ground = ground._replace(needs=ground.needs or ci.SERVICES)
            for part, is_spare in self._checks_in(traced, ground):
                if not ground.needs or part.purposes <= {*STATIC}:
                    yield _Choice(Step(part, step.source), is_spare=is_spare)
                elif _is_test(part):
                    yield _Choice(Step(part, step.source, ground.needs))
        elif ground.needs and not traced.purposes <= {*STATIC}:
            yield _Choice(step._replace(disabled=ground.needs if _is_test(traced) else ""), ground.needs)
        else:
            yield _Choice(step, ground.doubt, is_spare=bool(ground.doubt) and _is_check(traced))

    def _why_not(self, traced: Traced, ground: _Ground) -> str:
        command = traced.command
        unset = set(_VARIABLE.findall(command.text)).difference(command.env, _EVERYWHERE)
        is_set = (re.search(rf"\b{name}=|\b(for|read( -r)?) {name}\b", command.text) for name in unset)
        folders = re.findall(r"(?:^|[ =])(?:\./)?([\w-]+)/\*", command.text)
        if traced.effects:
            return traced.effects[0]
        if not all(is_set) or self._project.root in command.text or UNKNOWN in command.text:
            return CI_VALUES
        is_fetched = ground.doubt and not all(
            self._exists(posixpath.join(command.cwd, each)) for each in folders
        )
        return ground.doubt if is_fetched else ""

    def _exists(self, folder: str) -> bool:
        return not folder or any(is_inside(path, folder) for path in self._project.files)

    def _checks_in(self, traced: Traced, ground: _Ground) -> Iterator[tuple[Traced, bool]]:
        """Yields the largest parts of a command that only check, and whether each stands in for a hook."""
        command, is_changed = traced.command, ground.doubt == _CHANGED_TREE
        if _is_known(traced) and traced.uses:
            use = traced.uses[0]
            # A formatter that follows a generator only tidies its output.
            is_wanted = use.available if command.isolated else not (use.rewrites and is_changed)
            if traced.certain and use.purpose != ToolKind.BUILD and is_wanted:
                found = self._commands(CiStep(use.call._replace(isolated=False)))
                yield from ((each, False) for each in found)
        elif traced.effect is Effect.PARTIAL:
            yield from ((each, False) for each in self._commands(CiStep(command)))
        elif traced.effect in (None, Effect.REWRITES) and not is_generator(command):
            is_hook = traced.effect is Effect.REWRITES
            for part in traced.inner:
                is_plain = _is_known(part) or (not is_changed and (part.inner or _is_test(part)))
                is_whole = not (part.uses or part.command.isolated or self._why_not(part, ground))
                if is_changed and part.command.cwd != command.cwd and not part.command.isolated:
                    continue
                if is_whole and is_plain and _is_check(part) and ToolKind.BUILD not in part.purposes:
                    yield from ((each, False) for each in self._commands(CiStep(part.command)))
                else:
                    yield from (
                        (each, is_hook or is_spare) for each, is_spare in self._checks_in(part, ground)
                    )
                if (part.effects or part.work) and not _is_check(part):  # later parts may depend on it
                    ground, is_changed = ground._replace(doubt=_CHANGED_TREE), True

    def _commands(self, line: CiStep) -> list[Traced]:
        """Returns a line's commands as they would run here. A matrix repeats most, so they are remembered."""
        if not line.is_shell:
            return [Traced(line.script._replace(words=[line.script.text]), effect=line.effect)]
        if (key := repr(line.script)) not in self._traced:
            script = line.script._replace(text=for_whole_tree(line.script.text))
            self._traced[key] = [
                trace(self._project, self._here(each)) for each in commands_in(self._project, script)
            ]
        return self._traced[key]

    def _here(self, command: ProjectCall) -> ProjectCall:
        env = {
            name: value
            for name, value in command.env.items()
            if name.isidentifier() and UNKNOWN not in value and self._project.root not in value
            if not _CI_VARIABLES.fullmatch(name) or name in _VARIABLE.findall(command.text)
        }
        command = command._replace(env=env)
        if command.words and self._project.root in command.text:  # it stands for CI's checkout
            up = posixpath.relpath("/", f"/{command.cwd}")
            words = [word.replace(self._project.root, up) for word in command.words]
            command = command._replace(text=command.text.replace(self._project.root, up), words=words)
        for ecosystem in ecosystems() if command.words else ():
            command = ecosystem.located(self._project, command)
        return command


def _rank(choice: _Choice) -> tuple[bool, ...]:
    """Of two commands that do the same, the one that CI runs plainly wins, and then one for our Python."""
    command = choice.step.traced.command
    versions = re.findall(r"(?:\b3\.|py3)(\d+)", f"{command.text} {command.env}")
    is_foreign = any(f"3.{minor}" != ci.OUR_PYTHON for minor in versions)
    is_disabled, is_out = bool(choice.step.disabled), bool(choice.why_not) and not choice.is_spare
    return is_out and not is_disabled, is_disabled, choice.is_spare, is_foreign


def _work(traced: Traced, masked: re.Pattern[str] | None = None) -> str:
    """Says what a command does, so that `npm test` and `npm run test` are one. Verbosity does not count."""
    command, leaves = traced.command, [each.command for each in traced.work]
    is_plain = command.words and not any(each.isolated for each in leaves)
    parts = [(each.cwd, without(each.text.split(), "-q+|-v+|--verbose|--quiet")) for each in leaves]
    text = repr((parts if is_plain else (command.cwd, command.text), sorted(command.env.items())))
    return masked.sub("", text) if masked else text


def _adds_nothing(traced: Traced, earlier: Sequence[Traced]) -> bool:
    if any(
        (each.command.cwd, each.command.text) == (traced.command.cwd, traced.command.text) for each in earlier
    ):
        return True
    known = {(use.call.cwd, use.tool, use.purpose) for each in earlier for use in each.all_uses}
    own = [(use.call.cwd, use.tool, use.purpose) for use in traced.all_uses]
    return bool(own) and all(each.uses for each in traced.work) and known.issuperset(own)


def _is_known(traced: Traced) -> bool:
    return all(each.uses and not each.uses[0].guessed for each in traced.work)


def _says_check(command: ProjectCall) -> bool:
    alone = Traced(command._replace(name="", words=command.words or command.text.split()))
    return ToolKind.OTHER not in alone.purposes or bool(re.search(r"(?<![a-z])check", command.text))


def _is_check(traced: Traced) -> bool:
    """Says whether its tools or its words plainly make it a check. Where there is doubt, only those stay."""
    says_so = traced.command.words and _says_check(traced.command)
    return bool(traced.work and (_is_known(traced) or says_so or ToolKind.OTHER not in traced.purposes))


def _is_test(traced: Traced) -> bool:
    return ToolKind.TEST in traced.purposes or bool(re.search("test|e2e|spec", traced.command.text))


def _is_paired(commands: Sequence[Traced]) -> bool:
    """Says whether the first command makes what a later one compares with the last commit."""
    for each in commands:
        if each.work and each.work[0].effect is Effect.COMPARES:
            return True
        if each.purposes & {ToolKind.TEST, ToolKind.LINT, ToolKind.TYPES}:
            return False
    return False


def _starts_service(traced: Traced) -> bool:
    started = (each.command.text for each in traced.walk() if each.effect is Effect.SERVICE)
    is_waiting = re.search(r"(?m)(?<![&>])& *$", traced.command.text)
    return bool(is_waiting) or any(
        not re.search(r"\b(build|pull|info|--rm)\b|run --rm", each) for each in started
    )
