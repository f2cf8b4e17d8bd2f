"""Decides which commits a sealed tree becomes, and proves each. It writes nothing to git."""

import os
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from epicgate.errors import Failed, Refused
from epicgate.gate.commit_seal import read_seal
from epicgate.history.checkouts import checked_out_at
from epicgate.history.work import History
from epicgate.ship.messages import Convention, body_of, summary_of, wrapped
from epicgate.ship.order import Batch, arrange
from epicgate.ship.split import NO_CARD, Split
from epicgate.ship.trials import CommitTrials
from epicgate.state.records import Card, CardStatus
from epicgate.system.secrets import remembered
from epicgate.tree.content import SUBMODULE, Content, blob_of, differing, mode_of, only
from epicgate.tree.history import commits_between, made_here
from epicgate.tree.repo import Repo
from epicgate.wording import some

_MOST_EARLIER = 20  # commits to try, of those that the epic has made already


class PlannedCommit(NamedTuple):
    subject: str
    cards: list[str]
    files: list[str]
    reason: str  # why its cards share it
    paragraphs: list[str]
    content: Content
    commit: str | None = None  # None until it is made


class ShipPlan(NamedTuple):
    parent: str | None
    commits: list[PlannedCommit]
    left_out: list[str]  # the files of which all or some changes stay uncommitted
    warnings: list[str]


def plan_commits(history: History, trials: CommitTrials) -> ShipPlan:
    """Returns no commit if HEAD already holds all that is to be shipped, and records its seal."""
    return _ShipPlanner(history, trials).plan()


class _ShipPlanner:
    def __init__(self, history: History, trials: CommitTrials) -> None:
        self._history = history
        self._trials = trials
        self._repo = history.workspace.repo
        self._split = Split(history)
        self._cards = {card.id: card for card in history.board.cards()}
        self._convention = Convention(self._repo)
        self._is_committed = cache(self._head_holds)

    def plan(self) -> ShipPlan:
        split, epic = self._split, self._history.board.epic
        warnings = list(split.warnings)
        if dirty := [path for path in differing(split.base, split.tip) if self._is_dirty_submodule(path)]:
            raise Refused(
                f"The submodule {some(dirty)} has uncommitted changes, which no commit here can hold.",
                f"Commit them there, run {self._history.workspace.line('boundary')}, and ship again.",
            )
        if split.tip == split.base and split.parent and read_seal(self._repo, split.parent).holds:
            return ShipPlan(split.parent, [], split.left_out, warnings)
        if secrets := self._secrets_in(split.tip):
            raise Refused(
                f"A secret from a .env file would be committed in {some(secrets)}. Nothing was committed.",
                "Take it out and seal again. If it is no secret, commit that file yourself first.",
            )
        if split.left_out and (why := self._trials.boundary(split.tip, epic.base)):
            raise Failed(
                f"Without {some(split.left_out)}, {why}. Nothing was committed.\n"
                "What was uncommitted before the epic stays out, as do .env files and checks' outputs.",
                "Commit what the work needs, then ship again: "
                + self._history.workspace.line("commit", "-m", "TEXT", "--path", "FILE"),
            )
        commits, placed, below = [], list[str](), split.base
        batches = arrange(self._needs(), self._attempt)
        for batch in batches:
            placed += batch.authors
            content = split.tip if batch is batches[-1] else split.content(placed)
            if files := differing(below, content):
                commits.append(self._commit(batch, files, content))
            below = content
        if not commits:  # no commit that exists is rewritten, so the seal needs one of its own
            subject = self._convention.subject(f"Record the seal of {epic.name}", [], is_chore=True)
            commits.append(PlannedCommit(subject, [], [], "", [], split.tip))
        warnings += self._earlier_failures()
        dropped = [each for each in placed if each and self._cards[each].status == CardStatus.DROPPED]
        warnings += (f"Card {each} was dropped, but its work is in the sealed tree." for each in dropped)
        if untried := sorted(self._trials.untried):
            warnings.append(
                f"{some(untried)} cannot run in a private view, so it proves only the last commit."
            )
        return ShipPlan(split.parent, commits, split.left_out, warnings)

    def _needs(self) -> dict[str, set[str]]:
        """Returns each author with those that must come first, in the order in which the cards closed."""
        pending = self._split.pending()
        # An automatic card may still be open at the seal.
        cards = [card for card in self._cards.values() if card.id in pending]
        cards.sort(key=lambda card: (not card.closed, card.closed))
        needs = {card.id: pending[card.id] | self._comes_after(card) for card in cards}
        return needs | {NO_CARD: pending[NO_CARD]} if NO_CARD in pending else needs

    def _comes_after(self, card: Card) -> set[str]:
        found = list(card.after)
        for name in found:  # also through a card that has nothing to commit
            found += set(self._cards[name].after if name in self._cards else ()).difference(found)
        return set(found)

    def _attempt(self, authors: Sequence[str], placed: Sequence[str]) -> str | None:
        split = self._split
        content = split.content([*placed, *authors])
        if content == split.tip or not (changed := differing(split.content(placed), content)):
            return None
        if secrets := self._secrets_in(content):
            return f"{some(secrets)} holds a secret"
        return split.clash(content) or self._trials.narrow(content, changed, some(map(_name_of, authors)))

    def _commit(self, batch: Batch, files: list[str], content: Content) -> PlannedCommit:
        cards = [self._cards[each] for each in batch.authors if each]
        summary = summary_of(cards) or f"Commit changes that no card made: {some(files, 2)}"
        subject = self._convention.subject(summary, files, is_chore=not cards)
        paragraphs, reason = body_of(cards, subject), ""
        if len(batch.authors) > 1:
            why = [f"With {_name_of(each)} alone, {why}." for each, why in batch.reasons.items()]
            reason = " ".join(why) or "Each has rewritten lines of another, or comes after it."
            paragraphs.append(f"These pass only together: {some(map(_name_of, batch.authors), 50)}.")
        elif not cards:
            paragraphs.append("A person or a tool changed these files during the epic, outside any card.")
        ids = [card.id for card in cards]
        return PlannedCommit(subject, ids, files, reason, list(map(wrapped, paragraphs)), content)

    def _earlier_failures(self) -> list[str]:
        """Tries the commits that were made since the last ship. They stay as they are, whatever it finds."""
        history, parent, warnings = self._history, self._split.parent, []
        commits = commits_between(self._repo, history.board.epic.base, parent) if parent else []
        ours = made_here(self._repo) if commits else set()
        for commit in reversed([each for each in commits if each.cards or each.id in ours][-_MOST_EARLIER:]):
            if read_seal(self._repo, commit.id).holds:
                break
            content = checked_out_at(history.workspace, commit.id, history.present)
            if content != self._split.tip and (
                why := self._trials.narrow(content, [*commit.files], str(commit))
            ):
                warnings.append(f"Commit {commit} was made earlier and stays, but there {why}.")
        return warnings

    def _is_dirty_submodule(self, path: str) -> bool:
        entry, folder = self._split.tip.get(path, ""), os.path.realpath(self._repo.absolute(path))
        if not (entry.startswith(SUBMODULE) and os.path.exists(git_dir := os.path.join(folder, ".git"))):
            return False
        return Repo.at(folder, git_dir).head() != blob_of(entry)

    def _secrets_in(self, content: Content) -> list[str]:
        """Returns FILE:LINE for each secret value in the changed files, unless HEAD already has it."""
        values = [value.encode() for value in remembered(certain=True)]
        changed = only(content, differing(self._split.base, content)) if values else {}
        files = {path: blob_of(entry) for path, entry in changed.items() if mode_of(entry) != SUBMODULE}
        found: list[str] = []
        for path, data in zip(files, self._history.store.read_many([*files.values()]), strict=True):
            places = [
                data.index(value) for value in values if value in data and not self._is_committed(value)
            ]
            found += (f"{path}:{data.count(10, 0, place) + 1}" for place in sorted(places)[:1])
        return found

    def _head_holds(self, value: bytes) -> bool:
        return self._repo.attempt("grep", "-qF", "-f", "-", "HEAD", "--", stdin=value).returncode == 0


def _name_of(author: str) -> str:
    return author or "the changes of no card"
