"""Runs the experiments that the planner asks for, and stores what they show."""

from collections.abc import Callable, Sequence
from functools import cached_property

from epicgate.checks.jobs import PreparedJob
from epicgate.checks.outcomes import Outcome, Status
from epicgate.checks.runner import Runner
from epicgate.epic.work import card_digest
from epicgate.gate.blame.doubts import doubts_about
from epicgate.gate.blame.experiments import Experiments, TrialKey, TrialStore, Undecided
from epicgate.gate.blame.faults import Fault, FaultStore
from epicgate.gate.blame.planner import Attribution, BlameQuestion, Experiment, Members, Trial
from epicgate.gate.blame.survey import Group, TreeSurvey
from epicgate.gate.judge.failures import OldFailures
from epicgate.tree.content import Content, digest
from epicgate.wording import some

Planner = Callable[[BlameQuestion, Sequence[Trial]], Experiment | Attribution | None]


class Search:
    """Searches for the changes that break one job. Its trials are stored, and other searches reuse them."""

    def __init__(self, runner: Runner, prepared: PreparedJob) -> None:
        self.workspace = runner.workspace
        self.prepared = prepared
        self._runner = runner
        self.experiments = Experiments(runner, prepared.job)
        self.trials = TrialStore(runner.workspace)
        self.faults = FaultStore(runner.workspace)
        self.ran: dict[Members, Outcome] = {}  # by this command
        self.doubts: dict[Members, str] = {}  # why each of these recorded culprits may be innocent
        self.has_failed = False  # on the live tree, for this asker
        self.failed_tests: tuple[str, ...] = ()  # in that run, if its runner named them
        self._asked = self.trials.newest()
        self._remembers = prepared.job.check.cache and not runner.force

    @cached_property
    def old_failures(self) -> OldFailures:
        return OldFailures(self._runner, self.prepared)

    def question(self, survey: TreeSurvey, order: list[Group]) -> BlameQuestion:
        changes = tuple(group.key for group in order)
        mine = frozenset([survey.mine.key] if survey.mine and survey.mine.changes else [])
        bad: list[Members] = []
        for members in (frozenset(fault.members) for fault in self.known_faults()):
            if members and members.issubset(changes) and all(members.isdisjoint(each) for each in bad):
                bad.append(members)
        return BlameQuestion(changes, mine, tuple(bad), self._asked)

    def known_faults(self) -> list[Fault]:
        """Returns this job's faults. Once it has failed, those of the check on other files count too."""
        return [
            fault
            for fault in (self.faults.open() if self._remembers else ())
            if fault.job == self.prepared.identity
            or (self.has_failed and fault.check == self.prepared.job.name)
        ]

    def known_trials(self, survey: TreeSurvey) -> list[Trial]:
        """Returns the stored trials, less those that rest on a package or outside file that has changed."""
        trials = self.trials.read(self._key(survey), self._asked, remembered=self._remembers)
        mine = survey.mine.key if survey.mine else None
        last = next((trial for trial in reversed(trials) if trial.passed and mine in trial.members), None)
        if last and last.id <= self._asked and self.trials.forget_if_outdated(last):
            return [trial for trial in trials if trial.id > last.id]
        return trials

    def run(self, survey: TreeSurvey, question: BlameQuestion, plan: Planner) -> Attribution | None:
        """Runs experiments until `plan` has an answer. The survey must come from `Surveyor.frozen`."""
        key = self._key(survey)
        for _ in range(20 + 6 * len(question.changes)):
            step = plan(question, self.trials.read(key, self._asked, remembered=self._remembers))
            if not isinstance(step, Experiment):
                return step
            groups = survey.groups_in(step.members)
            # A pass that answers the asker has to be of the whole job.
            decides = bool(question.mine) and question.mine <= step.members
            suspected = step.members == question.mine == set(question.changes[:1])
            content, label = survey.content(groups), _label(survey, groups)
            focused = self._failed_tests_only(content, label, step) if suspected or not decides else None
            if focused and decides and focused.status != Status.FAILED:
                focused = None
            outcome = focused or self.experiments.run(content, label, afresh=step.afresh)
            self.ran[step.members] = outcome
            passed = outcome.status != Status.FAILED or self.old_failures.explain(outcome)
            with self.workspace.db.transaction():
                self.trials.add(
                    key,
                    step.members,
                    passed,
                    groups == survey.groups,
                    outcome.log,
                    partial=passed and bool(focused),
                )
                if passed and not focused:
                    self.faults.acquit(self.prepared, step.members)
        raise Undecided("its results in private views contradict each other, so it is flaky")

    def _failed_tests_only(self, content: Content, label: str, step: Experiment) -> Outcome | None:
        """Runs only the tests that failed on the live tree. None: that says nothing, so run the whole job."""
        if not self.failed_tests:
            return None
        experiments = self.experiments.of_tests(self.failed_tests)
        outcome = experiments.run(content, f"{label}, failed tests", afresh=step.afresh)
        if outcome.status != Status.FAILED or outcome.failures:
            return outcome
        # A runner fails when it finds none of the tests, as in a view without the card that adds them.
        return outcome._replace(status=Status.SKIPPED) if outcome.tests and not outcome.tests.total else None

    def record(self, survey: TreeSurvey, culprits: Sequence[Members]) -> None:
        """Remembers that each of these sets of changes breaks the job. One in doubt names no card."""
        self.doubts = doubts_about(self.experiments, survey, culprits, self.trials.logs)
        with self.workspace.db.transaction():
            for members in culprits:
                groups = survey.groups_in(members)
                reason = "the check fails with its change alone, and passes without it"
                fault = self.fault(survey, groups, reason, self.trials.logs.get(members))
                card = None if members in self.doubts else fault.card
                self.faults.add(self.prepared, fault._replace(card=card, members=sorted(members)))

    def fault(self, survey: TreeSurvey, groups: list[Group], reason: str, log: str | None) -> Fault:
        card = groups[0].card if len(groups) == 1 else None
        files = [path for group in groups for path in group.changes]
        named = card_digest(self.workspace, card, survey.live) if card else None
        return Fault(card.id if card else None, self.prepared.job.name, reason, log, files, [], named)

    def _key(self, survey: TreeSurvey) -> TrialKey:
        done = frozenset(group.key for group in survey.done)
        return TrialKey(
            self.prepared.identity, digest(survey.committed), digest(self.experiments.ignored_files), done
        )


def _label(survey: TreeSurvey, groups: list[Group]) -> str:
    left_out = [group for group in survey.groups if group not in groups]
    if not groups:
        return "the baseline"
    if groups == [survey.mine]:
        return "yours alone"
    if len(groups) <= len(left_out):
        return f"{some(map(str, groups), 2)} alone"
    return f"without {some(map(str, left_out), 2)}" if left_out else "everything"
