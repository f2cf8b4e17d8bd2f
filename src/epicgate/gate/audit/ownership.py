"""This module tests that no two cards wrote one file at once, by replaying their events."""

from epicgate.epic.ownership import overlap
from epicgate.gate.audit.evidence import AuditFindings, Evidence
from epicgate.state.events import Event
from epicgate.state.records import Card, CardStatus
from epicgate.tree.history import Commit
from epicgate.wording import count, some

_SETS_PATHS = ("card.claim", "card.amend", "card.unblock")


class OwnershipReplay:
    """Follows the event log to know which cards were writing, and which paths each of them owned."""

    def __init__(self, shared: tuple[str, ...]) -> None:
        self._shared = shared
        self.cards: dict[str, Card] = {}  # each with the paths that it last had while it was writing
        self.writing: set[str] = set()  # not a blocked card, which may overlap its opponent

    def follow(self, event: Event) -> Card | None:
        """Applies one event, and returns its card if that starts writing or changes paths as it writes."""
        name = event.card or ""
        if event.kind == "card.claim" or (
            event.kind == "card.unblock" and event.data["status"] == CardStatus.ACTIVE
        ):
            self.writing.add(name)
        elif event.kind in ("card.done", "card.drop"):
            self.writing.discard(name)
        elif event.kind == "escalation.open":
            self.writing.difference_update(party["id"] for party in event.data["cards"])
        if name not in self.writing or event.kind not in _SETS_PATHS:
            return None
        self.cards[name] = Card(name, owns=tuple(event.data["owns"]), shared=self._shared)
        return self.cards[name]


def ownership_disjoint(evidence: Evidence) -> AuditFindings:
    """Tests that no two cards held one path at once, and that no card committed another's file."""
    if not evidence.cards:
        return AuditFindings(doubts=["No card was claimed, so nothing says who wrote what."])
    workspace, shared = evidence.workspace, evidence.board.shared
    replay = OwnershipReplay(shared.patterns)
    problems, doubts, accounted = [], list(evidence.history_doubts), [workspace.config.written, shared]
    for event in evidence.events:
        if card := replay.follow(event):
            accounted.append(card.globs)
            problems += [
                f"Cards {other} and {card.id} both held {path}."
                for other in sorted(replay.writing - {card.id})
                if (path := overlap(workspace, card, replay.cards[other]))
            ]
    for commit in evidence.commits:
        found = _judge(commit, _replay_until(evidence, commit))
        problems += found.problems
        doubts += found.doubts
    support = [
        "No path had two holders, and no card committed another's file: "
        f"{count(len(evidence.cards), 'card')}, {count(len(evidence.commits), 'commit')}."
    ]
    doubts += [event.message for event in evidence.of_kind("commit.whole")]
    if changed := shared.select(evidence.changed):
        support.append(f"Changed, and shared by all cards: {some(changed)}.")
    if unowned := [path for path in evidence.changed if not any(globs.matches(path) for globs in accounted)]:
        support.append(f"Changed, and owned by no card: {some(unowned)}.")
    return AuditFindings(list(dict.fromkeys(problems)), doubts, support)


def _judge(commit: Commit, then: OwnershipReplay) -> AuditFindings:
    """Tests one commit against who owned its files when it was made."""
    whose = {
        path: names
        for path in commit.files
        if (names := [card.id for card in then.cards.values() if card.globs.matches(path)])
    }
    at_work = sorted(then.writing & {name for names in whose.values() for name in names})
    if not commit.cards:
        mixed = f"Commit {commit} names no card, and mixes the open cards {some(at_work)}."
        return AuditFindings(doubts=[mixed] if len(at_work) > 1 else [])
    if taken := [path for path, names in whose.items() if set(commit.cards).isdisjoint(names)]:
        return AuditFindings([f"Commit {commit} holds files of card {whose[taken[0]][0]}: {some(taken, 3)}."])
    # Only a doubt: a rebase makes a rightful commit look as late as this.
    if others := [name for name in at_work if name not in commit.cards]:
        return AuditFindings(
            doubts=[f"Commit {commit} is dated after its files had passed to card {some(others)}."]
        )
    return AuditFindings()


def _replay_until(evidence: Evidence, commit: Commit) -> OwnershipReplay:
    made = next((event for event in evidence.of_kind("commit") if event.data["commit"] == commit.id), None)
    replay = OwnershipReplay(evidence.board.shared.patterns)
    for event in evidence.events:
        # With no event, plain git made it, and keeps whole seconds: go by the end of that one.
        if event.id < made.id if made else event.at < commit.at + 1:
            replay.follow(event)
    return replay
