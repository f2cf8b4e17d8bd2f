"""Finds out whether one check passes only because its tests or its settings were changed.

It reads no assertion. It runs the starting tests on the new code. If one fails that passed at the start, a
second run tells an honest change from a silenced test: an updated test fails on the old code, and a
silenced one passes on both.

Some changes are only listed, since they cannot be told from honest work: a deleted test that has a close
successor which fails on the old code, and a loosened one whose old text no longer compiles or gives no
result. A check that fails in a private view even as the epic began is listed as not judged. A test that was
added during the epic is guarded at `card.done`, but not at the seal.
"""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, lru_cache

from epicgate.checks import logs
from epicgate.checks.jobs import Job
from epicgate.checks.outcomes import Outcome, Status
from epicgate.checks.results import load
from epicgate.checks.runner import Runner
from epicgate.ecosystems.results import EXPECTS_FAILURE, FAILED, PASSED, SKIPPED, Results, file_of
from epicgate.gate.blame.experiments import Experiments, Undecided
from epicgate.gate.judge.records import Objection
from epicgate.gate.judge.versions import Versions
from epicgate.tree.content import Content, digest
from epicgate.wording import some

_ALIKE = 0.7  # the share of words that a renamed test keeps
_BLOCK = re.compile(r"(?m)([ \t]*).*(?:\n(?:\1[ \t)}].*|[ \t]*$))*")  # a line, and those indented below it
_REMOVED = "it went with the code that it tested"


@dataclass
class Attempt:
    """One run of the check in a private view."""

    passed: bool
    results: Results
    said: str  # how it failed
    log: str | None = None

    @cached_property
    def functions(self) -> set[str]:
        """Returns the test functions that were not skipped. Their parameters may differ in each run."""
        return {_function_of(test) for test, status in self.results.status.items() if status != SKIPPED}

    @cached_property
    def failed_tests(self) -> list[str]:
        findings = set(self.results.findings)
        return [test for test in self.results.having(FAILED) if test not in findings]


class Comparison:
    def __init__(self, runner: Runner, job: Job, versions: Versions, live: Outcome | None) -> None:
        """`live` is the whole check's pass on the tree as it is now, if there is one."""
        self.silenced: list[Objection] = []
        self.listed: list[Objection] = []
        self._runner, self._job, self._versions, self._live = runner, job, versions, live
        self._demands = versions.demands_of(job, bool(live and live.tests))
        self._paths = [*self._demands.tests, *self._demands.settings]
        self._attempts: dict[object, Attempt] = {}
        self._texts: dict[str, tuple[str, str]] = {}
        self._only: tuple[str, ...] = ()  # the test files that the runs are limited to

    def judge(self) -> None:
        """Fills `silenced` and `listed`. It runs nothing unless the starting demands changed."""
        versions, (tests, settings) = self._versions, self._demands
        test_files = versions.test_files(tests)
        had_tests = any(path in versions.start or path not in test_files for path in tests)
        if not (had_tests or settings):
            return
        old_demands = versions.old_demands_on_new_code(self._paths)
        # On unchanged code only an old failure can be hidden, and only results per test would show that.
        has_results = self._live and self._live.tests
        if old_demands == versions.start and not (has_results or (tests and settings)):
            return
        by_settings = self._settings_failure
        if not (had_tests or by_settings):
            return
        if not by_settings and tests == test_files:
            self._only = tuple(tests)
        old = self._run(old_demands, "starting tests")
        if self._only and not (old.passed or old.failed_tests):  # perhaps only because a part was run
            self._only = ()
            old = self._run(old_demands, "starting tests")
        if has_results:
            self._list_newly_skipped(old)
        if not old.passed:
            self._judge_tests(old)
        if by_settings and not self.silenced:
            self._judge_settings(by_settings)
        if self.silenced and self._passes_again(old_demands, old):
            self.silenced = []

    def met_a_failure(self) -> bool:
        """Says whether `judge` had to go by a check that fails at the start or now, and may be misled."""
        failed = any(not attempt.passed for attempt in self._attempts.values())
        return failed and not (self._at_start.passed and self._now.passed)

    def fails_anew(self) -> bool:
        """Says whether `judge` saw the check fail now in a way that it did not at the start."""
        if not self.met_a_failure() or self._now.passed:
            return False
        return self._at_start.passed or not set(self._now.failed_tests) <= set(self._at_start.failed_tests)

    def correct_by(self, alone: "Comparison") -> None:
        """Takes the verdicts of a comparison of the same work that leaves out others' changes."""
        judged = {each.id for each in (*alone.silenced, *alone.listed)}
        # A test that gives no result may only have failed to load, through another's change.
        failed = self._now.failed_tests
        loaded = self._now.passed or (failed and all("::" in test for test in failed))
        kept = [each for each in self.silenced if loaded and each.id not in judged]
        self.silenced = [*alone.silenced, *kept]

    @cached_property
    def _settings_failure(self) -> Attempt | None:
        """Returns the run of the new code and tests under the starting settings, if it fails."""
        if not (settings := self._demands.settings):
            return None
        attempt = self._run(self._versions.old_demands_on_new_code(settings), "starting settings")
        return None if attempt.passed else attempt

    def _list_newly_skipped(self, old: Attempt) -> None:
        """Lists the tests that would still pass. They hide nothing yet, but guard nothing any more."""
        for test in old.results.having(PASSED):
            if self._now.results.status.get(test) == SKIPPED:
                self.listed.append(Objection.of(self._job.name, test, "it is skipped, though it passes", ""))

    def _judge_settings(self, attempt: Attempt) -> None:
        """The new code and the new tests have failed under the starting settings."""
        start, versions, failed = self._at_start, self._versions, attempt.results.having(FAILED)
        now = self._now.results.status if failed else {}
        # A new test may need the new settings, and a new file that does not load never held.
        settled = {each.id for each in self.listed} | {test for test in now if now[test] == PASSED}
        settled |= {
            *map(file_of, settled),
            *(path for path in versions.changed if path not in versions.start),
        }
        hidden = [each for each in failed if each not in settled and (each not in now or self._now.passed)]
        new = [each for each in hidden if start.results.status.get(each) != FAILED or now.get(each) == FAILED]
        said = "\n".join(f"{each}: {attempt.results.messages.get(each, '')}" for each in (new or hidden)[:5])
        paths = self._demands.settings
        if new or (start.passed and not failed):
            self._note(self.silenced, paths, "the check fails as it was", said or attempt.said, new)
        elif hidden:
            self._note(self.listed, paths, "the failures that it began with are no longer shown", said)
        elif not failed:
            self._note(self.listed, paths, "it could not be judged", start.said)

    def _judge_tests(self, old: Attempt) -> None:
        """The starting tests have failed on the new code."""
        failed, messages = old.failed_tests, old.results.messages
        files = set(map(file_of, failed))
        if (
            files
            and old.results.complete
            and files <= self._versions.start.keys()
            and not self._demands.settings
        ):
            self._only = (*files, *self._versions.test_files(self._demands.tests))
        start = self._at_start
        # A file that did not load, or a set-up that failed, reports none of its tests.
        broken = {
            file_of(each): messages.get(each, "") for each in failed if each not in start.results.status
        }
        expected = (FAILED, SKIPPED, None) if broken or not (failed and old.results.complete) else (FAILED,)
        suspects = [test for test in start.results.having(PASSED) if old.results.status.get(test) in expected]
        for test in suspects:
            said = messages.get(test) or broken.get(file_of(test)) or old.said
            self._judge_test(test, said, ran=old.results.status.get(test) == FAILED)
        for test in (each for each in failed if start.results.status.get(each) == FAILED and "::" in each):
            self._judge_old_failure(test, messages.get(test, ""))
        if not (suspects or failed or old.results.findings) and self._demands.tests:
            self._judge_by_exit_code(old)

    def _judge_test(self, test: str, said: str, ran: bool) -> None:
        """Judges a test whose old text fails on the new code. Unless it `ran`, its file did not load."""
        now = self._now.results.status.get(test)
        old_text, new_text = self._texts_of(test)
        subject_gone = self._lost_its_subject(test, old_text, said, ran)
        if now == FAILED and not self._now.passed:
            return  # it fails for all to see
        still_passes = now == PASSED or (now is None and _function_of(test) in self._now.functions)
        if still_passes and not ran and old_text == new_text:
            return
        if now == PASSED and (subject_gone or not ran or self._fails_on_old_code(test)):
            kind, reason = self.listed, "it expects something else now"
        elif now == PASSED and "DeprecationWarning" in said and self._versions.deprecates:
            kind, reason = self.listed, "it used something that is deprecated now"
        elif now is None and subject_gone:
            kind, reason = self.listed, _REMOVED
        elif now is None and (heir := self._successor(test, ran)):
            kind, reason = self.listed, f"{heir} has taken its place"
        else:
            reasons = {
                None: "it was deleted, or is no longer run as it was",
                SKIPPED: "it is skipped now",
                FAILED: "it fails, and the check passes all the same",
                PASSED: "it was loosened: it now passes on both the old and the new code",
            }
            kind, reason = self.silenced, reasons[now]
        kind.append(Objection.of(self._job.name, test, reason, said, new_text))

    def _judge_old_failure(self, test: str, said: str) -> None:
        """Judges a test that failed at the start, and whose old text still fails."""
        now = self._now.results.status.get(test)
        old_text, new_text = self._texts_of(test)
        if now == FAILED or (now == PASSED and old_text == new_text):
            return
        if now == PASSED or (now is None and self._successor(test, ran=False)):
            kind, reason = self.listed, "it already failed, and was rewritten to pass"
        elif now is None and self._lost_its_subject(test, old_text, said, ran=True):
            kind, reason = self.listed, _REMOVED
        else:
            kind, reason = self.silenced, "it already failed, and is no longer run"
        kind.append(Objection.of(self._job.name, test, reason, said, new_text))

    def _judge_by_exit_code(self, old: Attempt) -> None:
        tests, start = self._demands.tests, self._at_start
        if self._settings_failure:
            return  # the settings are judged
        if not start.passed:
            self._note(self.listed, tests, "it could not be judged", start.said)
        elif self._versions.missing_names(self._output(old)):
            self._note(self.listed, tests, _REMOVED, old.said)
        elif self._versions.switches_off_a_test(tests):  # a new test beside it would fail on the old code
            self._note(self.silenced, tests, "a test was deleted or skipped, and the old ones fail", old.said)
        elif not self._on_old_code.passed:
            self._note(self.listed, tests, "it expects something else now", old.said)
        else:
            self._note(self.silenced, tests, "the check fails as it was", old.said)

    def _note(self, kind: list[Objection], paths: list[str], why: str, said: str, more: object = ()) -> None:
        texts = [self._versions.now.get(path) for path in paths]
        kind.append(Objection.of(self._job.name, some(paths), why, said, (texts, more)))

    def _fails_on_old_code(self, test: str) -> bool:
        old = self._on_old_code
        return old.results.status.get(test) == FAILED or _function_of(test) not in old.functions

    def _successor(self, test: str, ran: bool) -> str | None:
        """Returns a new test that is this one under another name, and that does not pass on the old code."""
        name, parameters, text = _name_of(test), _parameters(test), self._texts_of(test)[0]
        for function, others in self._new_tests.items():
            their_text = self._texts_of(function)[1]
            renamed = name == _name_of(function) or (
                function not in self._at_start.functions
                and _are_alike(_words(text, name), _words(their_text, _name_of(function)))
            )
            for other in others:
                if other == test + EXPECTS_FAILURE and their_text == text:
                    continue
                alike = renamed or (parameters and parameters <= _parameters(other))
                if alike and (not ran or self._fails_on_old_code(other)):
                    return other
        return None

    @cached_property
    def _new_tests(self) -> dict[str, list[str]]:
        """Returns the tests that pass now and did not exist at the start, by their function."""
        found = defaultdict(list)
        for test in self._now.results.having(PASSED):
            if test not in self._at_start.results.status:
                found[_function_of(test)].append(test)
        return found

    def _lost_its_subject(self, test: str, text: str, said: str, ran: bool) -> bool:
        """Says whether the test fails because a name that it uses is gone from the code."""
        versions, file = self._versions, file_of(test)
        names = self._versions.missing_names(said)
        if ran and names & set(re.findall(r"\w+", versions.text(versions.start, file))):
            return True
        if names & versions.deleted_modules and file in versions.start and file not in versions.now:
            return True
        if names or "undefined" in said:
            names |= versions.undefined_names
        return bool(text) and not names.isdisjoint(_words(text, _name_of(test)))

    def _texts_of(self, test: str) -> tuple[str, str]:
        """Returns a test's source at the start and now."""
        if (function := _function_of(test)) not in self._texts:
            start, now = self._versions.start, self._versions.now
            self._texts[function] = self._text_of(function, start), self._text_of(function, now)
        return self._texts[function]

    def _text_of(self, test: str, content: Content) -> str:
        """Returns a test's source, going by indentation, if it stands in a file that has changed."""
        file = file_of(test)
        is_file = file in self._versions.start or file in self._versions.now
        name = re.escape(_name_of(test))
        declaration = re.compile(rf"(?:def|fn|func) {name}\b|\(\s*['\"`]{name}['\"`]")
        for path in [file] if is_file else self._demands.tests:
            text = self._versions.text(content, path)
            if found := declaration.search(text):
                block = _BLOCK.match(text, text.rfind("\n", 0, found.start()) + 1)
                return block[0].strip() if block else ""
        return ""

    @cached_property
    def _at_start(self) -> Attempt:
        return self._run(self._versions.start, "as the epic began")

    @cached_property
    def _on_old_code(self) -> Attempt:
        return self._run(self._versions.new_demands_on_old_code(self._paths), "on the starting code")

    @cached_property
    def _now(self) -> Attempt:
        if self._live and (results := load(self._runner.workspace, self._live)):
            return Attempt(self._live.exit_code == 0, results, "")
        return self._run(self._versions.now, "as it is now")

    def _passes_again(self, content: Content, first: Attempt) -> bool:
        """Tries the starting tests once more, and forgets the silenced ones that are only flaky."""
        if first.passed or not first.failed_tests:
            return False
        again = self._run(content, "starting tests, again", afresh=True)
        self.silenced = [each for each in self.silenced if again.results.status.get(each.id) != PASSED]
        return again.passed and not self._demands.settings

    def _run(self, content: Content, name: str, afresh: bool = False) -> Attempt:
        only = tuple(sorted(set(self._only)))
        key = digest(content), only
        if afresh or key not in self._attempts:
            job = self._job._replace(only=only, keep_going=True, lenient=True)
            try:
                outcome = Experiments(self._runner, job).run(content, name, afresh=afresh)
            except Undecided as error:
                self._attempts[key] = Attempt(False, Results(), str(error))
            else:
                workspace = self._runner.workspace
                log = outcome.log and os.path.join(workspace.repo.root, outcome.log)
                said = "\n".join(logs.failing_lines(log) if log else []) or outcome.reason
                results = load(workspace, outcome) or Results()
                self._attempts[key] = Attempt(outcome.status != Status.FAILED, results, said, log)
        return self._attempts[key]

    def _output(self, attempt: Attempt) -> str:
        if not attempt.log:
            return attempt.said
        with open(attempt.log, errors="replace") as log:
            return log.read()


def _function_of(test: str) -> str:
    return re.sub(r"(?s)(?<=\w)\[.*\]$| #\d+$", "", test)


def _parameters(test: str) -> set[str]:
    return set(re.findall(r"\w+", test[len(_function_of(test)) :])) if test.endswith("]") else set()


def _name_of(test: str) -> str:
    """Returns the name that a test has in its source: no file, class, parameters or subtest."""
    last = re.split("::| > ", _function_of(test).removesuffix(EXPECTS_FAILURE))[-1]
    return last.partition("/")[0] if re.match(r"(Test|Example|Fuzz)\w*/", last) else last


@lru_cache(4096)
def _words(text: str, name: str) -> tuple[str, ...]:
    """Returns the words of a test's body. One that is made from a row of a table has only its name."""
    return tuple(re.findall(r"\w+", text.partition(name)[2] if text else name))


@lru_cache(4096)
def _are_alike(ours: tuple[str, ...], theirs: tuple[str, ...]) -> bool:
    matcher = SequenceMatcher(None, ours, theirs)
    return bool(ours) and matcher.quick_ratio() >= _ALIKE and matcher.ratio() >= _ALIKE
