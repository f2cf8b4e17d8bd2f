"""Splits the live tree into a baseline and each card's change, and puts chosen changes together again."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import NamedTuple

from epicgate.checks.views.ignored import folders_of
from epicgate.epic.access import open_board
from epicgate.epic.work import work_of
from epicgate.history import snapshots
from epicgate.history.log import Kind, Version
from epicgate.history.work import History, is_among
from epicgate.state.records import HOLDING, Card, CardStatus
from epicgate.state.workspace import Workspace
from epicgate.tree.changes import changed_from
from epicgate.tree.content import Changes, Content, content_at, differing, digest, only, overlay
from epicgate.wording import some


class Group(NamedTuple):
    """One card's changes. With no card, the changes that nobody owns."""

    card: Card | None
    changes: Changes

    @property
    def key(self) -> str:
        """Identifies this card's change by its content."""
        return f"{self.card.id if self.card else ''}:{digest(self.changes)[:24]}"

    def __str__(self) -> str:
        return f"card {self.card.id}" if self.card else f"unowned changes ({some(self.changes, 3)})"


class SharedSplit:
    """Splits each shared file into the text that no card wrote, and each card's hunks.

    Closed cards are split off too, although every view has their hunks. So neither the base nor any change
    gets a new digest when a card closes, and the trials so far still count.
    """

    def __init__(self, history: History, cards: frozenset[str], commits_too: bool) -> None:
        """Committed hunks stay in every view. With `commits_too`, those of `cards` do not."""
        self._history = history
        self._commits_too = commits_too
        self._made = cache(self._without)
        self.paths = history.contested()
        self._cards_in = {
            path: cards.intersection(card for each in history.changes(path) for card in each.cards)
            for path in self.paths
        }

    def with_hunks_of(self, cards: Collection[str]) -> Changes:
        """Returns each shared file that has changed, with the hunks that these cards have or may have."""
        return {path: self._made(path, split.difference(cards)) for path, split in self._cards_in.items()}

    def changes_of(self, card: str) -> Changes:
        """Returns the files in which one card has hunks, with those alone."""
        base = self.with_hunks_of(())
        return {path: entry for path, entry in self.with_hunks_of([card]).items() if entry != base[path]}

    def authors(self, path: str, numbers: Collection[int]) -> Collection[str]:
        """Returns the cards that wrote these lines of a shared file, which count from 1."""
        hunks = self._history.hunks(path)
        now = [at for at, line in enumerate(hunks.weave) if len(line.flips) % 2 and line.text[0]]
        return hunks.owners_of({at for number, at in enumerate(now, 1) if number in numbers})

    def other_authors(self, card: str) -> dict[str, set[str]]:
        """Returns the files with hunks that count as this card's, and who else may have written those."""
        others = {
            path: {author for each in self._history.changes_by(card, path) for author in each.suspects}
            - {card}
            for path in self.paths
        }
        return {path: cards for path, cards in others.items() if cards}

    def _without(self, path: str, cards: frozenset[str]) -> str | None:
        history, recorder = self._history, self._history.recorder
        if self._commits_too or recorder.committed.get(path) == recorder.base.get(path):
            return history.less(path, lambda version: is_among(version, cards)).entry
        return history.on_top(path, recorder.head, lambda version: not is_among(version, cards)).entry


class TreeSurvey(NamedTuple):
    live: Content
    committed: Content  # the epic's start, with all that was committed since
    done: list[Group]  # the done cards' work that is not committed; with `committed`, it is the baseline
    groups: list[Group]  # all else that the live tree holds, in the order to apply it
    mine: Group | None = None  # the asker's, which is among `groups` unless it is empty
    shared: SharedSplit | None = None
    closed: tuple[str, ...] = ()  # the done cards whose hunks every view has

    def groups_in(self, keys: Collection[str]) -> list[Group]:
        return [group for group in self.groups if group.key in keys]

    def content(self, groups: Iterable[Group]) -> Content:
        """Returns the baseline with these changes. The content of every private view comes from here."""
        chosen = {group.key for group in groups}
        applied = [group for group in self.groups if group.key in chosen]
        if self.shared:  # a card's hunks go beside the others', and a file that a worker named goes whole
            named = {path for group in applied if group.card is None for path in group.changes}
            hunks = self.shared.with_hunks_of([*self.closed, *card_ids(applied)])
            applied.append(Group(None, {path: entry for path, entry in hunks.items() if path not in named}))
        return combined(self.committed, [*self.done, *applied])


class Surveyor:
    """Splits the tree by card. It caches what cannot change, since a search asks many times."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        board = open_board(workspace)
        self.board = board if board and board.size() else None
        self._history: History | None = None
        self._splits: dict[object, SharedSplit] = {}

    @cached_property
    def start(self) -> Content:
        """Returns the tree's content when the epic began, or HEAD's if there is no epic."""
        repo = self._workspace.repo
        return content_at(repo, self.board.epic.snapshot) if self.board else self._workspace.committed()

    def now(self) -> Content:
        return self._workspace.scanner.scan().content

    @contextmanager
    def frozen(self) -> Iterator[Content]:
        """Yields the tree's content with its changed files saved, so that siblings may go on editing."""
        repo, live = self._workspace.repo, self.now()
        changed = only(live, differing(self.start, live))
        saved = snapshots.take(repo, changed, "blame", "The changes while a failure was judged")
        try:
            yield overlay(live, {path: saved.content.get(path) for path in changed})
        finally:
            snapshots.release(repo, [saved.ref])

    def for_worker(self, live: Content, card: Card | None, asked_about: Collection[str]) -> TreeSurvey:
        """Splits the tree for a worker. Its change is all of its card's files, and those it asked about."""
        start, in_commits = self._with_commits(live)
        done = self._done_groups(start, in_commits, live)
        base = combined(start, done)
        changed = differing(base, live)
        held = {*asked_about, *(card.globs.select(changed) if card and card.working else ())}
        mine = Group(card, {path: live.get(path) for path in changed if path in held})
        others = self._open_groups({p: live.get(p) for p in changed if p not in held}, besides=card)
        survey = TreeSurvey(live, start, done, [*others, mine] if mine.changes else others, mine)
        return self._with_hunks(survey, self._cards(*HOLDING, CardStatus.DROPPED))

    def for_coordinator(self, live: Content) -> Iterator[TreeSurvey]:
        """Yields the tree with every card as a suspect: first over the commits, then with theirs undone."""
        start, in_commits = self._with_commits(live)
        everyone = self._cards(CardStatus.DONE, *HOLDING, CardStatus.DROPPED)
        yield self._with_hunks(
            self._all_suspect(start, self._done_groups(start, in_commits, live), live), everyone
        )
        cards = [card for card in self._cards(CardStatus.DONE, *HOLDING) if card.began]
        works = [Group(card, self._work_of(card, live)) for card in cards]
        undone: Changes = {}
        for group in reversed(works):
            undone |= self.before(group, in_commits)
        if undone or (cards and in_commits.intersection(self._history_at(live).contested())):
            closed = [g for g in works if g.changes and g.card and g.card.status == CardStatus.DONE]
            yield self._with_hunks(self._all_suspect(overlay(start, undone), closed, live), everyone, True)

    def before(self, group: Group, among: Collection[str]) -> Changes:
        """Returns those of the group's files that are in `among`, as they were when its card began."""
        history, found = self._history or self._history_at(self.now()), Changes()
        for path in history.versions(path for path in group.changes if path in among):
            own = [each.id for each in history.changes(path) if group.card and group.card.id in each.cards]

            def is_later(version: Version, own: list[int] = own) -> bool:
                return bool(own) and version.id >= own[0] and version.kind != Kind.PULL

            found[path] = history.less(path, is_later).entry
        return found

    def _history_at(self, live: Content) -> History:
        assert self.board, "only an epic has cards"
        if self._history is None or self._history.present is not live:
            self._history = History(self._workspace, self.board, live)
        return self._history

    def _with_hunks(self, survey: TreeSurvey, suspects: list[Card], commits_too: bool = False) -> TreeSurvey:
        """Returns the survey with each suspect's hunks of the shared files in that card's group."""
        if not (suspects and self._history_at(survey.live).contested()):
            return survey
        ids = {card.id for card in suspects}
        closed = [card for card in self._cards(CardStatus.DONE) if card.id not in ids]
        split = self._split(survey.live, frozenset(ids.union(card.id for card in closed)), commits_too)

        def regrouped(group: Group) -> Group:
            if group is survey.mine and group.card is None:
                return group
            own = {path: entry for path, entry in group.changes.items() if path not in split.paths}
            return Group(group.card, own | (split.changes_of(group.card.id) if group.card else {}))

        others = [group for group in survey.groups if group is not survey.mine]
        known = card_ids([*others, *filter(None, [survey.mine])])
        others += [Group(card, {}) for card in suspects if card.id not in known]
        mine = survey.mine and regrouped(survey.mine)
        groups = [group for group in (*map(regrouped, others), mine) if group and group.changes]
        done = [*survey.done, *(Group(card, {}) for card in closed if card.id not in card_ids(survey.done))]
        done = [group for group in map(regrouped, done) if group.changes]
        base = overlay(survey.committed, split.with_hunks_of(()))
        return TreeSurvey(survey.live, base, done, groups, mine, split, tuple(card.id for card in closed))

    def _split(self, live: Content, cards: frozenset[str], commits_too: bool) -> SharedSplit:
        """A worker who waits for a verdict asks again whenever a sibling's search has news."""
        history = self._history_at(live)
        key = digest(history.versions(history.contested())), history.recorder.head, cards, commits_too
        return self._splits.setdefault(key, SharedSplit(history, cards, commits_too))

    def _with_commits(self, live: Content) -> tuple[Content, set[str]]:
        """Returns the start with the commits since, and the paths that those commits changed."""
        workspace, head = self._workspace, self._workspace.committed()
        committed = set(differing(self._head_at_start, head)) if self.board else set()
        moved = committed if self.board else differing(head, live)
        edited = set(changed_from(workspace.scanner, only(live, moved), only(head, moved)))
        # The live entries where nothing was edited, since they have the checkout's line endings.
        return overlay(self.start, {p: (head if p in edited else live).get(p) for p in moved}), committed

    @cached_property
    def _head_at_start(self) -> Content:
        return content_at(self._workspace.repo, self.board.epic.base if self.board else None)

    def _done_groups(self, start: Content, in_commits: set[str], live: Content) -> list[Group]:
        groups, base = [], dict[str, str | None](start)
        for card in self._cards(CardStatus.DONE):
            changes = {
                path: entry
                for path, entry in self._work_of(card, live).items()
                if entry != base.get(path) and (path not in in_commits or self._stands(path, entry, live))
            }
            base |= changes
            groups += [Group(card, changes)] if changes else []
        return groups

    def _stands(self, path: str, entry: str | None, live: Content) -> bool:
        """Says whether a done card's version of a file came after the commits that changed that file."""
        if live.get(path) == entry:
            return True
        holder = next((card for card in self._cards(*HOLDING) if card.globs.matches(path)), None)
        return bool(holder and self.before(Group(holder, {path: entry}), [path])[path] == entry)

    def _open_groups(self, left: Changes, besides: Card | None = None) -> list[Group]:
        """Groups the changes by the card that holds each."""
        groups = []
        for card in (*self._cards(*HOLDING), *self._cards(CardStatus.DROPPED)):
            if card.began and not (besides and card.id == besides.id) and (paths := card.globs.select(left)):
                groups.append(Group(card, {path: left.pop(path) for path in paths}))
        return [*groups, Group(None, left)] if left else groups

    def _all_suspect(self, start: Content, done: list[Group], live: Content) -> TreeSurvey:
        left = {path: live.get(path) for path in differing(combined(start, done), live)}
        return TreeSurvey(live, start, [], [*done, *self._open_groups(left)])

    def _cards(self, *statuses: CardStatus) -> list[Card]:
        """Returns these cards in the order that they closed, with the working ones last."""
        cards = self.board.cards(*statuses) if self.board else []
        return sorted(cards, key=lambda card: (card.working, card.closed))

    def _work_of(self, card: Card, live: Content) -> Changes:
        return work_of(self._history_at(live), card, as_left=not card.working)


def combined(base: Content, groups: list[Group]) -> Content:
    """Applies the groups to `base`. A file may have become a folder, with each half in its own group."""
    changes = {path: entry for group in groups for path, entry in group.changes.items()}
    added = {path for path, entry in changes.items() if entry and path not in base}
    if not added:
        return overlay(base, changes)
    folders = {folder for path in added for folder in folders_of(path)}
    clear = {p: entry for p, entry in base.items() if p not in folders and added.isdisjoint(folders_of(p))}
    return overlay(clear, changes)


def card_ids(groups: Iterable[Group]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(group.card.id for group in groups if group.card))
