"""Tells a worker whose failure it is. Workers who ask about one job wait for one search, and share it."""

from epicgate.checks.freshness import WorkerFiles
from epicgate.checks.jobs import PreparedJob
from epicgate.checks.outcomes import Blame, Outcome, Source, Status, Verdict
from epicgate.checks.runner import Runner
from epicgate.epic.ownership import escalate_line
from epicgate.epic.work import history_of, work_of
from epicgate.gate.blame.clues import Suspects, doubt_about_baseline, likeliest_first, new_failures
from epicgate.gate.blame.experiments import Experiments, Undecided
from epicgate.gate.blame.planner import Attribution, Experiment, Members, next_step, pooled_step
from epicgate.gate.blame.search import Search
from epicgate.gate.blame.survey import Group, Surveyor, TreeSurvey, card_ids
from epicgate.gate.selection import jobs_for, select
from epicgate.state.records import Card
from epicgate.system.filelock import FileLock
from epicgate.tree.content import differing, overlay
from epicgate.wording import some


class WorkerBlame:
    """Finds out, for one worker, whose change breaks one job."""

    def __init__(self, runner: Runner, prepared: PreparedJob, card: Card | None, change: WorkerFiles) -> None:
        self._runner = runner
        self._workspace = runner.workspace
        self._prepared = prepared
        self._card = card
        self._change = change
        self._surveyor = Surveyor(runner.workspace)
        self._search = Search(runner, prepared)
        self._suspects: Suspects | None = None

    def pooled_pass(self, turn: FileLock) -> Outcome | None:
        """Returns a pass without the known culprits, or None if the live tree has to be tried."""
        try:
            return self._answer(turn, None)
        except Undecided:
            return None

    def without_search(self, failure: Outcome) -> Outcome | None:
        """Returns the failure as the worker's own, if nobody else's change can have caused it."""
        survey = self._survey()
        base, is_automatic = survey.content([]), bool(self._card and self._card.agent)
        # An automatic card owns no file, so a done card may have lines in any that it changed.
        mine = survey.mine.changes if survey.mine and not is_automatic else {}
        moved = differing(self._surveyor.start, base) if self._surveyor.board else []
        others = [group for group in survey.groups if group is not survey.mine]
        # An automatic card's agent is held only for its own failures, so one that may be older is tried.
        may_be_older = is_automatic and all(each.since != "epic" for each in failure.failures)
        if not may_be_older and not others and all(path in mine for path in moved):
            return failure
        self._suspects = Suspects(self._runner, self._prepared, failure, survey, self._change.scan)
        if may_be_older:
            return None
        if self._suspects.may_explain(self._surveyor.start, [path for path in moved if path not in mine]):
            return None
        if any(self._suspects.may_explain(base, group.changes) for group in others):
            return None
        # An ignored file that changed during the epic, such as built output, may hold anyone's edit.
        began = self._surveyor.board.epic.started_at if self._surveyor.board else 0
        ignored = self._search.experiments.ignored_files
        if self._suspects.may_have_read(
            [path for path, (ctime, _) in ignored.items() if ctime / 1e9 > began]
        ):
            return None
        reason = "nobody else has changed anything that this run used"
        return failure._replace(blame=Blame(Verdict.YOURS, (self._card.id,) if self._card else (), reason))

    def search(self, turn: FileLock, failure: Outcome) -> Outcome:
        """Returns the failure with the verdict that experiments give."""
        self._search.has_failed = True
        self._search.failed_tests = tuple(new_failures(failure))
        try:
            return self._answer(turn, failure) or failure
        except Undecided as why:
            return failure._replace(blame=Blame(Verdict.UNKNOWN, reason=str(why)))

    def _answer(self, turn: FileLock, failure: Outcome | None) -> Outcome | None:
        """Waits until someone else's search answers us, or until it is our turn to search for everyone."""
        search, identity = self._search, self._prepared.identity
        news: tuple[int, ...] = ()

        def our_turn_or_news() -> bool:
            return turn.take() or search.trials.news(identity) != news

        note = f"Waiting for a sibling's search for what breaks {self._prepared.job.label}."
        while True:
            self._workspace.wait_until(our_turn_or_news, note)
            ours, news, survey = turn.take(), search.trials.news(identity), self._survey()
            step = pooled_step(search.question(survey, survey.groups), search.known_trials(survey))
            if isinstance(step, Attribution):
                return self._outcome(survey, step, failure)
            if ours:
                return self._lead(turn, failure) if failure or isinstance(step, Experiment) else None

    def _lead(self, turn: FileLock, failure: Outcome | None) -> Outcome | None:
        search = self._search
        with self._surveyor.frozen() as live:
            survey = self._surveyor.for_worker(live, self._card, self._change.changed)
            question = search.question(survey, survey.groups)
            found = search.run(survey, question, pooled_step)
            # If the rest fails too, search now. Else each who waits would first try a rest of its own.
            if found is None and (seen := failure or next(iter(search.ran.values()), None)):
                # Only our own run is known to have begun after we asked.
                same = (
                    failure is not None
                    and failure.source == Source.RAN
                    and self._runner.view.scan().stamps == self._change.scan.stamps
                )
                order = likeliest_first(self._workspace, survey, seen.log)
                if suspects := self._suspects:
                    base = survey.content([])
                    order.sort(key=lambda group: not suspects.may_explain(base, group.changes))
                found = search.run(
                    survey, search.question(survey, order)._replace(failed_whole=same), next_step
                )
                search.record(survey, found.found if found else ())
                if found and not failure and found.verdict != Verdict.SIBLING:
                    return None  # a red needs a run on the live tree
            turn.release()
            return self._outcome(survey, found, failure) if found else None

    def _survey(self) -> TreeSurvey:
        return self._surveyor.for_worker(self._surveyor.now(), self._card, self._change.changed)

    def _outcome(self, survey: TreeSurvey, found: Attribution, failure: Outcome | None) -> Outcome:
        logs = self._search.trials.logs
        culprits = survey.groups_in(frozenset[str]().union(*found.culprits))
        others = [group for group in culprits if group is not survey.mine]
        if failure is None:
            faults = self._search.known_faults()
            log = next((fault.log for fault in faults if frozenset(fault.members) in found.culprits), None)
            unrun = self._prepared.unrun(Status.FAILED, "it is known to fail on the shared tree")
            failure = self._search.ran.get(found.passed) or unrun._replace(source=Source.SHARED)
            failure = failure._replace(command=unrun.command, reason=unrun.reason, log=log)
        if found.verdict == Verdict.INTERACTION and survey.mine:
            if own := self._own_failure(survey, [survey.mine]):
                return self._shown_by(own.log, failure, self._yours())
            if self._own_failure(survey, others) and self._passes(survey, survey.mine):
                found = Attribution(Verdict.SIBLING, passed=frozenset([survey.mine.key]))
        if found.verdict == Verdict.SIBLING:
            return failure._replace(status=Status.PASSED_ALONE, blame=_sibling(survey, others, found.passed))
        if found.verdict == Verdict.YOURS:
            if doubt := self._search.doubts.get(found.culprits[0]):
                raise Undecided(f"your change fails alone, but {doubt}")
            return self._shown_by(logs.get(found.culprits[0]), failure, self._yours())
        if found.verdict == Verdict.INTERACTION:
            return self._shown_by(logs.get(found.culprits[0]), failure, self._interaction(survey, others))
        if found.verdict == Verdict.BASELINE:
            return failure._replace(blame=self._baseline(survey, failure))
        raise Undecided("it passes in a private view of the whole tree, so it is flaky or was just mended")

    def _shown_by(self, log: str | None, failure: Outcome, blame: Blame) -> Outcome:
        """Returns the failure with a view's errors, since on the shared tree a sibling's may hide them."""
        shown = failure._replace(blame=blame, log=log or failure.log)
        return self._search.old_failures.marked(shown) if log else shown

    def _yours(self) -> Blame:
        reason = "it passes without your change, and fails with yours alone"
        return Blame(Verdict.YOURS, (self._card.id,) if self._card else (), reason)

    def _own_failure(self, survey: TreeSurvey, groups: list[Group]) -> Outcome | None:
        """Returns the failure of the check as these changes select it, if they fail it by themselves.

        A job for some files or tests may have nothing to run without one change, and so pass with any other.
        """
        job, config, content = self._prepared.job, self._workspace.config, survey.content(groups)
        changed = [path for group in groups for path in group.changes]
        files = select(config, changed).files.get(job.name, [])
        for theirs in jobs_for(job.name, config.checks[job.name], files, content) if job.files else ():
            experiments = Experiments(self._runner, theirs)
            alone = experiments.run(content, f"{some(map(str, groups), 2)} alone")
            if alone.status == Status.FAILED:
                before = experiments.run(survey.content([]), "the baseline")
                if before.status != Status.FAILED:
                    return alone
        return None

    def _passes(self, survey: TreeSurvey, mine: Group) -> bool:
        return self._search.experiments.run(survey.content([mine]), "yours alone").status == Status.PASSED

    def _interaction(self, survey: TreeSurvey, others: list[Group]) -> Blame:
        other, line = next((group for group in others if group.card), None), None
        if self._card and survey.mine and other and other.card:
            files = [*survey.mine.changes][:10] + [*other.changes][:10]
            line = escalate_line(self._workspace, self._card, other.card, files)
        reason = f"your change and {some(map(str, others))} each pass alone, and fail together"
        return Blame(Verdict.INTERACTION, card_ids(others), reason, line)

    def _baseline(self, survey: TreeSurvey, failure: Outcome) -> Blame:
        experiments, board, base = self._search.experiments, self._surveyor.board, survey.content([])
        if self._card:  # the baseline has what the card has committed
            work = Group(self._card, work_of(history_of(self._workspace, survey.live), self._card))
            before = overlay(base, self._surveyor.before(work, work.changes))
            committed = before != base
            if committed and experiments.run(before, "before your commits").status != Status.FAILED:
                return Blame(Verdict.YOURS, (self._card.id,), "it passes without the work that you committed")
        began, log = board.epic.started_at if board else None, self._search.trials.logs.get(frozenset())
        if doubt := doubt_about_baseline(experiments, survey, began, log, failure.log):
            raise Undecided(f"it also fails in a private view without your change, but {doubt}")
        reason = "it also fails without your change, so it was broken before any open card's work"
        return Blame(Verdict.BASELINE, reason=reason)


def _sibling(survey: TreeSurvey, broken: list[Group], passed: Members) -> Blame:
    together = tuple(sorted({key.rpartition(":")[0] for key in passed} - {""}))
    alone = passed <= {survey.mine.key if survey.mine else ""}
    how = "alone" if alone else "beside the other changes"
    reason = f"your change passes {how}; the failure comes from {some(map(str, broken))}"
    return Blame(Verdict.SIBLING, card_ids(broken), reason, together=together)
