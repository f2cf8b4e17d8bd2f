"""Ships a sealed epic: plans its commits, makes them, and moves to their branch in one step."""

import os
import re
from functools import partial
from itertools import count
from typing import NamedTuple

from epicgate.checks.outcomes import Status
from epicgate.epic.access import branch_of, refuse_on_hold, require_board
from epicgate.epic.commits.index_turn import IndexTurn
from epicgate.epic.commits.staged import save_staged
from epicgate.errors import Incomplete, Invalid, Refused
from epicgate.gate.boundary.blockers import require_sealable
from epicgate.gate.boundary.run import refuse_open_cards
from epicgate.gate.commit_seal import seal_trailers
from epicgate.gate.prune import prune
from epicgate.gate.seals import SealStatus, standing
from epicgate.gate.summary import boundary_of, steps_of
from epicgate.history.log import Kind
from epicgate.history.operations import open_recorder
from epicgate.history.work import History
from epicgate.ship.commits import make_commits
from epicgate.ship.plan import ShipPlan, plan_commits
from epicgate.ship.trials import CommitTrials
from epicgate.state.records import Board, Epic, latest_epic
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock
from epicgate.system.secrets import masker
from epicgate.tree.branches import current_branch, is_default_branch
from epicgate.tree.content import content_at, differing
from epicgate.tree.private_index import Draft
from epicgate.tree.scan import Scan
from epicgate.wording import some


class Shipment(NamedTuple):
    branch: str
    began_on: str | None  # the branch on which the epic began
    plan: ShipPlan


def ship(workspace: Workspace, named: str | None, plan_only: bool, for_review: bool) -> Shipment:
    """With `for_review`, it refuses to commit on the default branch, which can have no pull request."""
    with FileLock(workspace.state.local("ship.lock")) as lock:
        workspace.wait_until(lock.take, "Waiting for another ship.")
        return _ship(workspace, named, plan_only, for_review)


def _ship(workspace: Workspace, named: str | None, plan_only: bool, for_review: bool) -> Shipment:
    repo = workspace.repo
    workspace.require_config()
    workspace.find_secrets()
    epic = latest_epic(workspace.db, repo.worktree) or require_board(workspace).epic
    board = Board(workspace.db, epic) if epic.outcome else require_board(workspace)
    branch, scan = _branch_for(workspace, epic, named), workspace.scanner.scan()
    if for_review and is_default_branch(repo, branch):
        raise Invalid(f"{branch} is the default branch, so it has no pull request.", "Leave out --branch.")
    seal = _require_seal(workspace, scan)
    if not plan_only:
        refuse_on_hold(workspace)
    plan = plan_commits(History(workspace, board, scan.content), CommitTrials(workspace, scan, seal))
    if not plan_only:
        if plan.commits:
            trailers = partial(seal_trailers, notes=_notes(workspace, seal))
            plan = plan._replace(commits=make_commits(workspace, plan, branch, scan.content, trailers))
        plan.warnings.extend(_land(workspace, plan, branch, scan))
        if epic.outcome:  # which kept the edits that were needed to divide its files
            prune(workspace)
    return Shipment(branch, branch_of(workspace, epic, at_start=True), plan)


def _require_seal(workspace: Workspace, scan: Scan) -> SealStatus:
    seal, again = standing(workspace, scan), workspace.line("boundary")
    if not seal.sealed:
        raise Incomplete(f"The tree is not sealed: {seal.why_unsealed}.", f"Run: {again}")
    require_sealable(workspace, scan)
    refuse_open_cards(workspace, f"Then: {again}")
    return seal


def _branch_for(workspace: Workspace, epic: Epic, named: str | None) -> str:
    repo, again = workspace.repo, "Choose another: --branch NAME"
    now, head = current_branch(repo), repo.head()
    if now and (named == now or (named is None and not is_default_branch(repo, now))):
        return now
    # A branch that is at HEAD and in no worktree may have been left by a ship that was killed.
    listed = repo.git(
        "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)%(worktreepath)", "refs/heads"
    )
    tips = {name: tip for name, _, tip in (line.partition(" ") for line in listed.splitlines())}

    def is_free(name: str) -> bool:
        nested = any(each.startswith(f"{name}/") or name.startswith(f"{each}/") for each in tips)
        return tips.get(name, head) == head and not nested

    if named is None:
        name = "-".join(re.findall(r"\w+", masker()(epic.name).lower()))[:60].rstrip("-") or "epic"
        names = (name if number == 1 else f"{name}-{number}" for number in count(1))
        return next(each for each in names if is_free(each) and not is_default_branch(repo, each))
    if repo.attempt("check-ref-format", "--branch", named).stdout != os.fsencode(f"{named}\n"):
        raise Invalid(f"'{named}' cannot be a branch's name.", again)
    if not is_free(named):
        raise Refused(f"A branch named {named} is in the way, and ship changes no other branch.", again)
    return named


def _notes(workspace: Workspace, seal: SealStatus) -> dict[str, list[str]]:
    """Returns what the last commit's message says of the seal."""
    steps = {step.label: step for step in steps_of(boundary_of(workspace, seal))}  # a step may run twice
    passed = [step for step in steps.values() if step.status == Status.PASSED]
    lists = {**seal.review._asdict(), **seal.scope._asdict()}
    lists["passed"] = [f"{step.label} ({step.tests})" if step.tests else step.label for step in passed]
    mask = masker()
    return {name: [mask(str(each)) for each in listed] for name, listed in lists.items()}


def _land(workspace: Workspace, plan: ShipPlan, branch: str, sealed: Scan) -> list[str]:
    """Moves HEAD and the index to the last commit, and returns any warnings."""
    repo = workspace.repo
    tip = plan.commits[-1].commit if plan.commits else plan.parent
    assert tip
    head = content_at(repo, plan.parent)
    paths = differing(head, content_at(repo, tip))
    with IndexTurn(workspace, None, None).taken():
        now = workspace.scanner.scan()
        # git read the files itself, so they must not have been written since, even with the same bytes.
        moved = [path for path in paths if sealed.stamps.get(path) != now.stamps.get(path)]
        if (moved := moved or differing(sealed.content, now.content)) or repo.head() != plan.parent:
            raise Incomplete(
                f"{some(moved) or 'HEAD'} changed while the commits were made. Nothing was committed.",
                f"When nobody is editing, run {workspace.line('boundary')} and ship again.",
            )
        warnings = save_staged(workspace, now, head, paths)
        workspace.events.record("ship", f"{tip[:10]} on {branch}", branch=branch, commit=tip)
        Draft.begin(repo).land(branch, plan.parent, tip, paths, "commit (ship)")
    if recorder := open_recorder(workspace):  # so that the commit of no card is not taken for a pull
        recorder.log.begin(Kind.PULL, ended=True, head=tip)
    return warnings
