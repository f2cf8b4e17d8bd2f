"""Works out which agent holds which card.

The guard sees a `card.claim` before it runs, and cannot see how it ends. So it notes the attempt, and later
reads the outcome from the event log: a claim that was refused, or overtaken since, gives its agent nothing.
"""

import time

from epicgate.errors import Refused
from epicgate.shell.arguments import Arguments
from epicgate.shell.calls import UNKNOWN, Call
from epicgate.state.records import HOLDING, Board, Card, named_card, pending_calls

CLAIM, COORDINATE, REMINDED, DOCTOR = "claim", "coordinate", "reminded", "doctor"
_COORDINATING = ("card.add", "card.import", "waves", "resolve", "boundary", "dispatch")
_TURN_SECONDS = 3
_PENDING_SECONDS = 30  # after this, a claim that left no event is taken never to have run

_OUTCOMES = """
    SELECT id, kind FROM events WHERE epic = ? AND card = ? AND (
        kind = 'card.claim' OR kind = 'refused' AND json_extract(data, '$.command') = 'card.claim'
    ) ORDER BY id
"""


class CardHolders:
    def __init__(self, board: Board, agent: str) -> None:
        self._board = board
        self._agent = agent

    def note_call(self, call: Call, own: Card | None) -> None:
        """Notes what an epicgate command says of this agent, whose automatic card is `own`."""
        given = Arguments(call.words[1:], "--worker --id --body --title --message -m --card --path")
        if given.has("--help -h --dry -R"):
            return
        # An Invoke namespace may have a prefix, and `inv` takes several tasks at once.
        tasks = [".".join(word.split(".")[-2:]) for word in given.operands]
        if any(task in _COORDINATING for task in tasks[:1]) and not self.has(COORDINATE):
            self.note(COORDINATE)
        if any(task.rpartition(".")[2] == DOCTOR for task in tasks):  # it looks for this, to see that we run
            self.note(DOCTOR)
        for task in {each.rpartition(".")[2] for each in tasks}.intersection(("narrow", "commit")):
            if not given.has("--card --path") and any(card.agent for card in self._board.cards()):
                self._calling(task, own)
        if "card.claim" in tasks:
            card_id = given.value("--id") or "".join(given.operands[tasks.index("card.claim") + 1 :][:1])
            self._claiming(card_id, given.value("--worker") or None, given.has("--take-over"))

    def end_calls(self) -> None:
        """Forgets this agent's bare commands that never ran."""
        self._board.db.write("DELETE FROM sightings WHERE agent = ? AND kind GLOB 'calls *'", self._agent)

    def _calling(self, task: str, own: Card | None) -> None:
        """Leaves a note by which a bare command finds its agent's card.

        Sub-agents share an environment, so each waits until the command before it has taken its note.
        """
        deadline, session = time.monotonic() + _TURN_SECONDS, self._agent.rpartition("/")[0]
        while True:
            with self._board.db.transaction():
                others = [
                    row["agent"] for row in pending_calls(self._board, task) if row["agent"] != self._agent
                ]
                late = time.monotonic() > deadline
                if not others or (late and not any(each.startswith(f"{session}/") for each in others)):
                    self.note(f"calls {task}", own and own.id)
                    return
            if late:
                flags = f"--card {own.id}" if own else "--path FILE"
                raise Refused(
                    f"Another agent is about to run {task} too.", f"Say whose it is: epicgate {task} {flags}"
                )
            time.sleep(0.02)

    def holds(self, card: Card, card_env: str) -> bool:
        """Says whether this agent holds the card.

        Sub-agents share their environment, so `card_env` counts only for a card that nobody was seen to
        claim.
        """
        holder = self._holder(card)
        return holder == self._agent if holder else card.id == named_card(card_env)

    def has(self, kind: str) -> bool:
        """Says whether this agent was noted as having claimed, coordinated or been reminded."""
        sql = "SELECT 1 FROM sightings WHERE epic = ? AND agent = ? AND kind = ?"
        return self._board.db.row(sql, self._board.epic.id, self._agent, kind) is not None

    def note(self, kind: str, card: str | None = None, worker: str | None = None) -> None:
        self._board.db.write(
            "INSERT INTO sightings VALUES (?, ?, ?, ?, ?, (SELECT coalesce(max(id), 0) FROM events), ?)",
            *(self._board.epic.id, self._agent, kind, card, worker, time.time()),
        )

    def _claiming(self, card_id: str, worker: str | None, take_over: bool) -> None:
        with self._board.db.transaction():
            card = self._board.find(card_id)  # None if the same line is about to add it
            if UNKNOWN in card_id or (card and card.status in HOLDING and not take_over):
                return
            # Of two racing claims under one name, the log could not tell whose won. So they take turns.
            settled = max(
                (row["id"] for row in self._board.db.rows(_OUTCOMES, self._board.epic.id, card_id)), default=0
            )
            if self._board.db.row(
                "SELECT 1 FROM sightings WHERE epic = ? AND card = ? AND agent != ? AND worker IS ? "
                "AND after >= ? AND abs(at - ?) < ?",
                *(self._board.epic.id, card_id, self._agent, worker, settled, time.time(), _PENDING_SECONDS),
            ):
                raise Refused(
                    f"Another agent is claiming card {card_id} at this moment.",
                    "Take another card from `epicgate card.list`, or add --worker with a name of your own.",
                    card=card_id,
                )
            self.note(CLAIM, card_id, worker)

    def _holder(self, card: Card) -> str | None:
        db, epic = self._board.db, self._board.epic.id
        seen = db.rows(
            "SELECT * FROM sightings WHERE epic = ? AND card = ? ORDER BY rowid DESC", epic, card.id
        )
        outcomes = db.rows(_OUTCOMES, epic, card.id) if seen else []
        *_, previous, latest = [0, 0, *(row["id"] for row in outcomes if row["kind"] == "card.claim")]
        for noted in seen:
            worker = noted["worker"]
            if previous <= noted["after"] < latest and (worker == card.worker or UNKNOWN in (worker or "")):
                first = next(row["id"] for row in outcomes if row["id"] > noted["after"])
                if first == latest or worker:  # a name shows that an earlier refusal was someone else's
                    return str(noted["agent"])
        return None
