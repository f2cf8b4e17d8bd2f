"""Chooses the boundary's steps: those of the project's CI, or else those that it appears to use."""

from collections.abc import Sequence
from typing import NamedTuple

from epicgate.ecosystems.lines import ProjectCall, without
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.protocol import Ecosystem
from epicgate.ecosystems.recipe import is_inside
from epicgate.ecosystems.steps import LeftOut, ToolKind, ToolUse
from epicgate.setup.ci import github, others
from epicgate.setup.ci.judgement import Candidate, Judge, is_known
from epicgate.setup.ci.listing import CiListing
from epicgate.setup.ci.make import targets_of

_MAKE_TARGETS = ("lint", "typecheck", "test", "check")
_NEAR_RELEASE = "it may be part of a release"


class Chosen(NamedTuple):
    step: Candidate
    source: str  # the file that has it; empty if it is init's own choice


class Survey:
    def __init__(self, project: ProjectFiles, ecosystems: Sequence[Ecosystem]) -> None:
        self.chosen: list[Chosen] = []
        self.left_out: list[LeftOut] = []
        self._project = project
        self._judge = Judge(project, ecosystems)
        self._refused: list[ToolUse] = []
        self._asked: list[ProjectCall] = []

    def read(self, projects: list[tuple[Ecosystem, str]]) -> None:
        listing = CiListing()
        github.read_workflows(self._project, listing)
        others.read_gitlab(self._project, listing)
        for call, source, is_near_release in sorted(listing.calls, key=lambda each: each.call.spare):
            if is_near_release and not all(map(is_known, self._judge.judge(call).steps)):
                self.left_out.append(LeftOut(call.text, _NEAR_RELEASE))
            else:
                self.take(call, source)
        for call, why in listing.refused:
            self._refuse(call, why)
        self.left_out += listing.left_out
        unchecked = [each for each in projects if not self._is_checked(*each, projects, listing.is_partial)]

        hooks = CiListing()
        others.read_hooks(self._project, hooks)
        others.read_docs_build(self._project, hooks)
        self.left_out += hooks.left_out
        if any(not folder for _, folder in unchecked):
            targets = targets_of(self._project, "")
            for name in filter(targets.__contains__, _MAKE_TARGETS):
                self.take(ProjectCall(f"make {name}", spare=True), "Makefile", is_guess=True)
        for call, source, _ in hooks.calls:
            self.take(call, source)
        earlier = [use for each in self.chosen for use in each.step.uses]
        for ecosystem, folder in unchecked:
            for usual in ecosystem.usual(self._project, folder):
                if isinstance(usual, LeftOut):
                    self.left_out.append(usual)
                else:
                    self.take(usual, "", is_guess=True, unless=earlier)
        # One job may run a line beside a release, and another as a plain check.
        lines = {each.step.call.text for each in self.chosen}
        self.left_out = [
            each for each in self.left_out if each.why != _NEAR_RELEASE or each.what not in lines
        ]

    def take(
        self, call: ProjectCall, source: str, *, is_guess: bool = False, unless: Sequence[ToolUse] = ()
    ) -> None:
        """Adds the steps that a command stands for, but for those that would check nothing more."""
        if call in self._asked:
            return
        self._asked.append(call)
        judgement = self._judge.judge(call)
        self.left_out += judgement.left_out
        for step in judgement.steps:
            taken = [use for each in self.chosen for use in each.step.uses]
            alike = [*(taken if call.spare else unless), *(self._refused if is_guess else ())]
            lines = {_line(use) for use in taken}
            tools = {(use.call.cwd, use.tool, use.purpose) for use in alike}
            if any(
                _line(use) not in lines and (use.call.cwd, use.tool, use.purpose) not in tools
                for use in step.uses
            ):
                self.chosen.append(Chosen(step, source))

    def _refuse(self, call: ProjectCall, why: str) -> None:
        judgement = self._judge.judge(call)
        uses = [use for step in judgement.steps for use in step.uses]
        lines = {_line(use) for each in self.chosen for use in each.step.uses}
        if judgement.left_out or any(_line(use) not in lines for use in uses):
            self.left_out.append(LeftOut(call.text, why))
        if "secrets" in why or "services" in why:  # no guess may bring it back
            self._refused += uses

    def _is_checked(
        self, ecosystem: Ecosystem, folder: str, projects: list[tuple[Ecosystem, str]], is_partial: bool
    ) -> bool:
        """Says whether CI's steps, as far as init could read them, speak for this project."""
        inner = [f for each, f in projects if each is ecosystem and f != folder and is_inside(f, folder)]
        sources = [
            path
            for path in self._project.matching(ecosystem.sources)
            if is_inside(path, folder) and not any(is_inside(path, each) for each in inner)
        ]
        own = self._project._replace(files=sources)
        purposes = {
            use.purpose
            for each in self.chosen
            for use in each.step.uses
            if use.purpose != ToolKind.FORMAT or "**" not in use.paths
            if own.matching(*use.paths) or (use.purpose == ToolKind.BUILD and use.call.cwd == folder)
        }
        is_partial |= any(each.why.startswith(("init ", "it depends", "it is for")) for each in self.left_out)
        return ToolKind.TEST in purposes if is_partial else bool(purposes)


def _line(use: ToolUse) -> tuple[str, ...]:
    """Returns a tool's line, less what only changes how much it prints."""
    words = without(use.call.text.split(), "-q+|-v+|--verbose|--quiet")
    return (use.call.cwd, *(word.rstrip("/") for word in words))
