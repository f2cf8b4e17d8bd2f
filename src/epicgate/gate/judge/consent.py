"""Keeps what the coordinator has been shown, and what it has accepted, in the epic's events."""

import getpass
from collections.abc import Mapping
from typing import NoReturn

from epicgate.epic.access import chosen_card, require_active, require_board
from epicgate.errors import Incomplete, Invalid, Refused
from epicgate.state.records import Board
from epicgate.state.workspace import Workspace
from epicgate.wording import some

STUCK = "card.stuck"  # the event in which a worker says that it cannot make a test pass


def require_coordinator(workspace: Workspace, flag: str, reason: str | None) -> None:
    """Raises unless this flag, which gives consent, has a reason and does not come from a card's worker."""
    if not (reason or "").strip():
        raise Invalid(f"{flag} needs a reason.", "Add: --reason 'why this is right'")
    if card := chosen_card(workspace, None):
        raise Refused(
            f"{flag} is for the coordinator, and you are the worker of card {card}.",
            f"Mend the code, or say that you cannot: {stuck_line(workspace, card)}",
        )


def stuck_line(workspace: Workspace, card: str) -> str:
    """Returns the command with which a worker says that it cannot make a test pass."""
    return workspace.line("card.done", card, "--stuck", "WHICH TEST, AND WHY")


def give_up(workspace: Workspace, card_id: str, worker: str | None, why: str) -> NoReturn:
    """Records that a card's worker cannot make a test pass, and raises Incomplete. The card stays active."""
    board = require_board(workspace)
    require_active(workspace, board, board.card(card_id), worker)
    if not why.strip():
        raise Invalid("--stuck needs a reason.", "Name the test, and say what you tried.")
    workspace.events.record(STUCK, why, card_id)
    raise Incomplete(
        f"Card {card_id} stays open, and your reason is on record for the coordinator.",
        "Leave the tests as they are, stop, and give the same reason in your report.",
    )


def stuck_notices(workspace: Workspace, board: Board) -> list[str]:
    """Returns a sentence for each card whose worker has given up, until the card moves on."""
    kinds = (STUCK, "card.claim", "card.amend", "card.done", "card.drop")
    events = workspace.events.read(epic=board.epic.id, kind="card.*")
    last = {event.card: event for event in events if event.kind in kinds}
    return [f"Card {card} is stuck: {event.message}" for card, event in last.items() if event.kind == STUCK]


class Consent:
    """One subject's consent in one epic. Each item is a digest, with the sentence that describes it."""

    def __init__(
        self, workspace: Workspace, board: Board, subject: str = "rules", card: str | None = None
    ) -> None:
        self._workspace = workspace
        self._subject = subject
        self._card = card
        self.given: dict[str, str] = {}  # the reason for each digest
        self._shown: set[str] = set()  # since the last consent
        for event in workspace.events.read(epic=board.epic.id, kind=f"{subject}.*"):
            digests = event.data.get("digests", ())
            if event.kind.endswith(".accepted"):
                self.given |= dict.fromkeys(digests, event.data["reason"])
            if event.card == card:
                self._shown = set() if event.kind.endswith(".accepted") else set(digests)

    def ask(self, items: Mapping[str, str], reason: str | None) -> bool:
        """Accepts the items if there is a reason, and says whether it did. If not, the caller shows them.

        After a refusal, a reason covers only what that refusal showed: a worker may have added more since.
        """
        card = self._card
        if reason is None or (self._shown and not self._shown.issuperset(items)):
            self._workspace.events.record(
                f"{self._subject}.shown", some(items.values()), card, digests=[*items]
            )
            self._shown = set(items)
            return False
        who = self._workspace.repo.user_name() or getpass.getuser()
        message = f"{who} accepted that {'; '.join(list(items.values())[:20])}. Reason: {reason}"
        self._workspace.events.record(
            f"{self._subject}.accepted", message, card, by=who, reason=reason, digests=[*items]
        )
        self._workspace.progress.note(message)
        self.given |= dict.fromkeys(items, reason)
        self._shown = set()
        return True
