"""Gives a step's failed tests a second try, and lets the coordinator accept the old ones."""

from epicgate.checks.freshness import Subject
from epicgate.checks.jobs import PreparedJob
from epicgate.checks.outcomes import Outcome, Purpose, Since, Status
from epicgate.checks.results import load
from epicgate.checks.runner import Runner
from epicgate.ecosystems.results import FAILED, PASSED, Results
from epicgate.epic.access import open_board
from epicgate.gate.judge.commands import CheckCommands
from epicgate.gate.judge.consent import Consent
from epicgate.gate.judge.failures import OldFailures
from epicgate.gate.judge.records import Objection, Review
from epicgate.state.records import Board
from epicgate.state.workspace import Workspace
from epicgate.wording import count, some

OLD_FAILURE = "it failed when the epic began"


def earlier_flaky(workspace: Workspace, board: Board) -> dict[str, Objection]:
    """Returns the flaky tests that the epic's boundaries have found so far, which a receipt would hide."""
    events = workspace.events.read(epic=board.epic.id, kind="boundary")
    return {each.digest: each for event in events[-1:] for each in Review.stored(event.data).flaky}


class FailedTests:
    def __init__(self, runner: Runner, tree: Subject, accept_because: str | None) -> None:
        self.flaky: dict[str, Objection] = {}  # each of these is by its digest
        self.accepted: dict[str, Objection] = {}
        self.acceptable = False  # whether a step failed that --accept-failures would let pass
        self._runner, self._workspace = runner, runner.workspace
        self._tree = tree
        self._accept_because = accept_because

    def settle(self, prepared: PreparedJob, outcome: Outcome) -> Outcome:
        """Returns the step's last word, which is a pass if each failure was flaky or has been accepted."""
        if outcome.status != Status.FAILED or not outcome.failures or outcome.trespasses:
            return outcome
        old, first = OldFailures(self._runner, prepared), outcome
        if outcome.tests and outcome.tests.failed and not old.are_known(outcome):
            outcome = self._try_again(prepared, outcome)
        now = (load(self._workspace, outcome) or Results()).status
        flaky = [each._replace(since=Since.FLAKY) for each in first.failures if now.get(each.id) == PASSED]
        for each in flaky:
            found = Objection.of(outcome.name, each.id, "it failed, and then passed", each.message)
            self.flaky[found.digest] = found
        if flaky and outcome.status == Status.PASSED:
            outcome = outcome._replace(reason=f"flaky: {some(each.id for each in flaky)}")
        outcome, only_old = old.mark(outcome, self._tree)
        if only_old:
            outcome = self._accept(prepared, outcome)
        return outcome._replace(failures=(*outcome.failures, *flaky))

    def _try_again(self, prepared: PreparedJob, outcome: Outcome) -> Outcome:
        """Runs the failed tests alone. If one passes, or cannot be run alone, the whole step runs again.

        Only the whole can seal, since a test may fail only after another, or a command has yet to run.
        """
        passing = self._passing_alone(prepared, outcome)
        if passing is None or passing:
            outcome = self._runner.obtain(prepared, self._tree)
        # The run alone must not cost a flaky test its second chance.
        if passing and any(each.id in passing for each in outcome.failures):
            outcome = self._runner.obtain(prepared, self._tree)
        return outcome

    def _passing_alone(self, prepared: PreparedJob, outcome: Outcome) -> set[str] | None:
        """Returns the failed tests that pass when only they are run, or None if that cannot be told."""
        results = load(self._workspace, outcome)
        if not results or not results.can_select:
            return None
        failed = results.having(FAILED)
        # Not as the boundary, whose pass would stand for the whole step.
        runner = self._runner.on(self._runner.view, Purpose.NARROW, force=True)
        alone = runner.prepare(prepared.job._replace(only=tuple(failed), keep_going=True))
        again = runner.obtain(alone, self._tree) if isinstance(alone, PreparedJob) else None
        if not again or again.trespasses or not (found := load(self._workspace, again)):
            return None
        return set(failed).difference(found.having(FAILED))

    def _accept(self, prepared: PreparedJob, outcome: Outcome) -> Outcome:
        board, results = open_board(self._workspace), load(self._workspace, outcome)
        assert board and results
        commands, check = CheckCommands(self._workspace.repo.root, prepared.job.check), prepared.job.check
        is_last = commands.ends_with("type_checkers" if results.findings else "runners")
        if not (is_last or (check.junit and len(commands.innermost) == 1)):
            why = "its failures are old, but may keep its other commands from running"
            return outcome._replace(reason=f"{why}\nTo accept them, give those tests a check of their own.")
        found = [
            Objection.of(outcome.name, test, OLD_FAILURE, results.messages.get(test, ""))
            for test in results.having(FAILED)
        ]
        consent = Consent(self._workspace, board, "failures")
        if new := {each.digest: f"{each.id} fails" for each in found if each.digest not in consent.given}:
            if self._accept_because is None:
                self.acceptable = True
                return outcome
            consent.ask(new, self._accept_because)
        self.accepted |= {each.digest: each._replace(accepted=consent.given[each.digest]) for each in found}
        return outcome._replace(status=Status.PASSED, reason=f"{count(len(found), 'old failure')} accepted")
