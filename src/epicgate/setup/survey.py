"""Collects the boundary's steps from all of CI's jobs, each once, and lists what is left to CI."""

import re
import shlex
from collections.abc import Iterable

from epicgate.ecosystems.effects import chooses_work
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.steps import LeftOut, ProjectCall, ToolKind, without
from epicgate.ecosystems.tracing import Traced
from epicgate.setup import ci
from epicgate.setup.judging import Candidate, Judge
from epicgate.shell.calls import UNKNOWN

_OTHER_VERSION = "a step does the same with another version"
_OTHER_LEG = (_OTHER_VERSION, ci.OTHER_PLATFORM, ci.ON_MACOS, ci.NOT_ON_CHANGES)
_VERSION = re.compile(
    r"(?<![\w.])(py(py)?-?[23][\d.]*t?|([~^<>][=>]? ?)?\d+\.\d+[\w.]*)|\b(py|stable|latest)\b|"
    rf"gemfiles/[\w.-]+|({ci.PROCESSORS})[\w-]*"
)


class Survey:
    def __init__(self, project: ProjectFiles) -> None:
        self._project = project
        self.judge = Judge(project)
        self.steps: list[Candidate] = []  # the disabled ones too
        self.left_out: list[LeftOut] = []

    @property
    def has_tests(self) -> bool:
        return any(ToolKind.TEST in step.traced.purposes for step in self.steps)

    def read(self, jobs: Iterable[ci.CiJob], *, only_new: bool = False) -> None:
        """Takes these jobs' steps, in their order. With `only_new`, none whose tools a step runs already."""
        candidates = [each for job in jobs for each in self.judge.candidates(job)]
        surer = [each.traced for each in self.steps]
        done = set(map(_work, surer))
        taken: dict[int, Candidate] = {}
        for at, each in sorted(enumerate(candidates), key=lambda pair: _rank(pair[1])):
            command, work, why_not = each.traced.command, _work(each.traced), each.why_not
            if work in done:
                continue
            is_wanted = each.is_spare or each.is_disabled or not why_not
            if is_wanted and _VERSION.sub("", work) in (_VERSION.sub("", other) for other in done):
                why_not = _OTHER_VERSION
            elif is_wanted and not ((each.is_spare or only_new) and _adds_nothing(each.traced, surer)):
                taken[at], why_not = each, why_not if each.is_disabled else ""
                done.add(work)
                if only_new or not each.is_spare:
                    surer.append(each.traced)
            if why_not and (each.source or each.is_disabled):
                self._leave(command, why_not, [*self.steps, *taken.values()])
        self.steps += (taken[at] for at in sorted(taken))

    def _leave(self, command: ProjectCall, why: str, steps: list[Candidate]) -> None:
        """Lists a command in full. Its variables are shown only where they tell it from a step."""
        commands = (each.traced.command for each in steps if not each.is_disabled)
        twin = next((each for each in commands if (each.cwd, each.text) == (command.cwd, command.text)), None)
        usual = twin.env if twin else {k: v for k, v in command.env.items() if not chooses_work(k)}
        env = {name: value for name, value in command.env.items() if usual.get(name) != value}
        if twin and (not env or (why in _OTHER_LEG and not any(map(chooses_work, env)))):
            return
        place = [f"cd {shlex.quote(command.cwd)} &&"] if command.cwd else []
        variables = [f"{name}={shlex.quote(value)}" for name, value in env.items()]
        text = " ".join([*place, *variables, command.text]).replace(UNKNOWN, "...")
        text = text.replace(self._project.root, "$CI_PROJECT_DIR")
        listed = [
            each.what if why == _OTHER_VERSION else _VERSION.sub("", each.what) for each in self.left_out
        ]
        if text not in listed and _VERSION.sub("", text) not in listed:
            self.left_out.append(LeftOut(text, str(why)))


def _rank(candidate: Candidate) -> tuple[bool, ...]:
    """Of two commands that do the same, the one that CI runs plainly wins, and then one for our Python."""
    command = candidate.traced.command
    versions = re.findall(r"(?:\b3\.|py3)(\d+)", f"{command.text} {command.env}")
    is_foreign = any(f"3.{minor}" != ci.OUR_PYTHON for minor in versions)
    is_out = bool(candidate.why_not) and not (candidate.is_spare or candidate.is_disabled)
    return is_out, candidate.why_not in _OTHER_LEG, candidate.is_disabled, candidate.is_spare, is_foreign


def _work(traced: Traced) -> str:
    """Says what a command does, so that `npm test` and `npm run test` are one. Verbosity does not count."""
    command, leaves = traced.command, [each.command for each in traced.work]
    is_plain = command.words and not any(each.isolated for each in leaves)
    parts = [(each.cwd, without(each.text.split(), "-q+|-v+|--verbose|--quiet")) for each in leaves]
    return repr(
        (
            parts if is_plain else (command.cwd, command.text),
            sorted(each for each in command.env.items() if each[1]),
        )
    )


def _adds_nothing(traced: Traced, steps: list[Traced]) -> bool:
    def line(command: ProjectCall) -> object:
        return command.cwd, command.text, [value for name, value in command.env.items() if chooses_work(name)]

    if line(traced.command) in (line(each.command) for each in steps):
        return True
    known = {(use.call.cwd, use.tool, use.purpose) for each in steps for use in each.all_uses}
    own = {(use.call.cwd, use.tool, use.purpose) for use in traced.all_uses}
    return bool(own) and own <= known and all(each.uses for each in traced.work)
