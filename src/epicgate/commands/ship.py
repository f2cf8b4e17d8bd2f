"""Declares ship and sync."""

from collections.abc import Sequence
from typing import Annotated

from epicgate.commands.answer import Answer
from epicgate.commands.spec import Help
from epicgate.epic.installs import Installed
from epicgate.errors import Invalid
from epicgate.gate.summary import summarise
from epicgate.output.summary import summary_markdown
from epicgate.output.text import Line, Spelling, Styled, capped, dim, heading, next_line, warnings
from epicgate.ship import run
from epicgate.ship import sync as syncing
from epicgate.ship.merger import SyncConflict
from epicgate.ship.messages import Convention, summary_of
from epicgate.ship.plan import PlannedCommit
from epicgate.ship.pull_request import PullRequest, open_pull_request
from epicgate.state.workspace import Workspace
from epicgate.wording import count, some


class ShipAnswer(Answer):
    branch: str
    body: str  # of the pull request
    commits: list[PlannedCommit]  # oldest first
    left_out: list[str]  # the files of which all or some changes stay uncommitted
    pull_request: PullRequest | None
    warnings: list[str]
    _plan: bool

    def render(self, spell: Spelling) -> list[Line]:
        made = f"{count(len(self.commits), 'commit')} on {self.branch}"
        lines: list[Line] = [[Styled("Shipped ", "bold green"), made]]
        if not self.commits:
            lines = [f"Nothing to commit: {self.branch} holds what is sealed, and records the seal."]
        elif self._plan:
            lines = [[heading("ship --plan: "), made]]
        for each in self.commits:
            whose = some(each.cards, 10) or "no card"
            about = f"  ({whose}; {count(len(each.files), 'file')})"
            lines.append(
                ["  ", *([dim(f"{each.commit[:10]} ")] if each.commit else []), each.subject, dim(about)]
            )
            if each.reason:
                lines.append(f"    These pass only together. {each.reason}")
        if self.left_out:
            left = some(map(spell.typed, self.left_out), 10)
            lines.append(f"Left uncommitted: {left}. The boundary passes without that too.")
        return [*lines, *warnings(self.warnings), *self._ending(spell)]

    def _ending(self, spell: Spelling) -> list[Line]:
        request = self.pull_request
        if request is None:
            return [] if self._plan else [next_line(spell.line("ship", "--pr"))]
        if request.url is None:
            return ["gh is not installed, so nothing was sent. Run:", *(f"  {c}" for c in request.commands)]
        return [f"{'Updated' if request.updated else 'Opened'} {request.url}"]


class SyncAnswer(Answer):
    upstream: str
    commit: str  # HEAD now
    merged: bool  # local commits were kept by a merge commit
    files: Sequence[str]
    install: Installed | None
    conflicts: Sequence[SyncConflict] = ()
    warnings: Sequence[str]

    def render(self, spell: Spelling) -> list[Line]:
        if not (self.files or self.merged):
            return [f"Up to date with {self.upstream}."]
        how = "by the merge" if self.merged else "at"
        lines: list[Line] = [
            [Styled("Synced ", "bold green"), f"with {self.upstream} {how} {self.commit[:10]}"],
            *capped([f"  {spell.typed(path)}" for path in self.files]),
        ]
        if self.install:
            lines.append(f"A lockfile changed, so the install ran, in {self.install.seconds:.1f} s.")
        return [*lines, *warnings(self.warnings), next_line(spell.line("status"))]


def ship(
    workspace: Workspace,
    *,
    branch: Annotated[str | None, Help("Make this branch, and commit there.", "NAME", "utc-dates")] = None,
    pr: Annotated[bool, Help("Also push the branch, and open or update its pull request.")] = False,
    plan: Annotated[bool, Help("Try and show the commits, and make none.")] = False,
) -> ShipAnswer:
    """Turn a sealed epic into commits that each pass.

    Each card gets a commit, and the last records the seal. They go on the current branch, or from the
    default branch on a new one named after the epic. No file changes, and only --pr reaches the network.
    """
    if pr and plan:
        raise Invalid("--plan makes no commit, so --pr would have none to push.", "Use one of them.")
    shipped = run.ship(workspace, branch, plan, pr)
    summary, request = summarise(workspace), None
    body = summary_markdown(summary)
    if pr:
        cards = [each.card for each in summary.changes if each.files]
        files = [path for each in summary.changes for path in each.files]
        by_cards = len(cards) == 1 or (cards and summary.epic.automatic)
        title = Convention(workspace.repo).subject(
            summary_of(cards) if by_cards else summary.epic.name, files
        )
        request = open_pull_request(workspace, shipped.branch, shipped.began_on, title, body)
    return ShipAnswer(
        branch=shipped.branch,
        body=body,
        commits=shipped.plan.commits,
        left_out=shipped.plan.left_out,
        pull_request=request,
        warnings=shipped.plan.warnings,
        _plan=plan,
    )


def sync(
    workspace: Workspace,
    *,
    from_: Annotated[
        str | None, Help("What to bring in. Default: the upstream branch.", "REV", "origin/main")
    ] = None,
) -> SyncAnswer:
    """Bring in the upstream branch, under everyone's work.

    It fetches, waits for the running checks, and merges. On a conflict it changes nothing, and exits 4.
    """
    return SyncAnswer(**syncing.sync(workspace, from_)._asdict())
