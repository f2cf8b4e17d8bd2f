"""Declares start, install and finish."""

from collections.abc import Sequence
from typing import Annotated

from epicgate.commands.answer import Answer
from epicgate.commands.spec import Help
from epicgate.epic import installs, lifecycle
from epicgate.epic.access import chosen_card, open_board
from epicgate.epic.installs import Installed
from epicgate.errors import Invalid
from epicgate.gate.automatic import retire_committed
from epicgate.gate.deferred import Deferred
from epicgate.output.text import Line, Spelling, dim, next_line, warnings
from epicgate.state.records import Epic, EpicOutcome
from epicgate.state.workspace import Workspace
from epicgate.wording import some


class StartAnswer(Answer):
    epic: Epic
    install: Installed | None

    def render(self, spell: Spelling) -> list[Line]:
        epic = self.epic
        base = f"at {epic.base[:12]}" if epic.base else "before the first commit"
        return [
            f"Started epic '{epic.name}' {base}.",
            f"The working tree is saved in {epic.snapshot[:12]}.",
            *(_install_lines(self.install) if self.install else []),
            next_line(spell.line("card.add", "ID", "--owns", "PATH", "--body", "TEXT")),
        ]


class InstallAnswer(Answer):
    install: Installed
    files: Sequence[str] = ()  # the manifests and lockfiles that `add` changed
    warnings: Sequence[str] = ()

    def render(self, spell: Spelling) -> list[Line]:
        changed = [f"Changed {some(self.files)}."] if self.files else []
        return [*_install_lines(self.install), *changed, *warnings(self.warnings)]


class FinishAnswer(Answer):
    epic: str
    broken: list[str]  # the audit's claims that do not hold
    outcome: str
    waived: list[str]
    sealed: bool
    deferred: list[Deferred]
    uncommitted: list[str]

    def render(self, spell: Spelling) -> list[Line]:
        lines: list[Line] = [f"Finished epic '{self.epic}': sealed."]
        if self.outcome == EpicOutcome.WAIVED:
            lines = [f"Finished epic '{self.epic}' without {some(self.waived)}. The tree is not sealed."]
        elif self.outcome == EpicOutcome.ABANDONED:
            lines = [f"Abandoned epic '{self.epic}'. It is not validated; its files are as they were."]
        if self.uncommitted:
            lines.append(f"Sealed but not committed: {some(self.uncommitted, 10)}")
        if self.broken:
            lines += warnings([f"the audit found broken claims: {some(self.broken, 10)}"])
        if self.uncommitted:
            lines.append(next_line(spell.line("ship")))
        return lines


def start(
    workspace: Workspace, name: Annotated[str, Help("What to call the epic.", "NAME", "parsers")]
) -> StartAnswer:
    """Open an epic: record the base, save the tree, install."""
    installable = installs.install_command(workspace)
    retire_committed(workspace)
    epic = lifecycle.start(workspace, name).epic
    installed = installs.install(workspace, "the epic's start") if installable else None
    return StartAnswer(epic=epic, install=installed)


def install(
    workspace: Workspace,
    *,
    reason: Annotated[str, Help("Why, for the audit.", "TEXT", "card feed adds zod")],
    add: Annotated[
        Sequence[str], Help("Add this with the project's package manager.", "PACKAGE", "zod", words="more")
    ] = (),
    dev: Annotated[bool, Help("With --add: it is for development only.")] = False,
    manager: Annotated[
        str | None, Help("With --add: which one, if a folder has several.", "NAME", "pnpm")
    ] = None,
    card: Annotated[str | None, Help("With --add: the card that needs it.", "ID", "feed")] = None,
) -> InstallAnswer:
    """Install again, or add a package. No check runs meanwhile."""
    from epicgate.epic.dependencies import PackageRequest, add_packages

    if not add:
        if dev or manager or card:
            raise Invalid("--dev, --manager and --card go with --add.", "Add: --add PACKAGE")
        return InstallAnswer(install=installs.install(workspace, reason))
    # A variable left over from a finished epic must not stop it.
    card = chosen_card(workspace, card) if card or open_board(workspace) else None
    added = add_packages(workspace, PackageRequest(list(add), reason, card, manager, dev))
    return InstallAnswer(install=added.install, files=added.files, warnings=added.warnings)


def finish(
    workspace: Workspace,
    *,
    waive: Annotated[
        Sequence[str], Help("Close over this deferred check, if all else passed.", "CHECK", "module")
    ] = (),
    abandon: Annotated[bool, Help("Close the epic as unvalidated. No file is changed.")] = False,
    reason: Annotated[str | None, Help("Why. It stays in the record.", "TEXT", "no CLI here")] = None,
) -> FinishAnswer:
    """Close the epic. It needs a sealed tree, unless you waive the deferred checks or abandon the epic."""
    from epicgate.gate.finish import finish

    finished = finish(workspace, list(waive), abandon, reason)
    seal = finished.standing
    return FinishAnswer(
        epic=finished.epic.name,
        broken=finished.broken,
        outcome=finished.outcome,
        waived=finished.waived,
        sealed=bool(seal and seal.sealed),
        deferred=seal.deferred if seal else [],
        uncommitted=seal.uncommitted if seal else [],
    )


def _install_lines(installed: Installed) -> list[Line]:
    return [f"Installed in {installed.seconds:.1f} s.", dim(f"  $ {installed.command}")]
