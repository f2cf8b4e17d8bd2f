"""Cards edit while a vandal wipes and overwrites their work. The seed fixes every step.

The record of who wrote which line owes nothing to epicgate's own. The vandal strikes between commands, in
the middle of them, and during an agent's tool call. With no hook, each edit is saved by a narrow that the
vandal leaves alone, since work that was never saved cannot be missed.
"""

import subprocess
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import count
from random import Random
from unittest import mock

from epicgate.errors import GateError, Invalid, Refused
from epicgate.state.database import Database
from support.shared_tree import LOG, SharedTree

CARDS = 4
CONFIG = f"""
[checks.all]
run = "true"
[changes.text]
paths = ["{LOG}", "src/"]
run = ["all"]
[boundary]
steps = ["all"]
[shared]
paths = ["{LOG}"]
"""
RUBBISH = "rubbish\n"
WIPES = (
    "checkout -q -- .",
    f"checkout -q HEAD -- {LOG}",
    "clean -fdq",
    "stash -q",
    "stash -qu",
    "reset -q --hard",
)


class VandalSoak:
    def __init__(self, project, seed, hooked=True):
        files = {f"src/{slot}/old.txt": "first\nsecond\n" for slot in range(CARDS)}
        self.tree = SharedTree(project, CONFIG, files)
        self.random = Random(seed)
        self.hooked = hooked
        self.tally = Counter()
        self.breaches = {"unreported": [], "sealed_over": [], "not_recovered": [], "false_alarm": []}
        self.story = []

    @property
    def commands(self):
        return self.tally["commands"] + self.tally["hook calls"]

    def run_epic(self, steps):
        """Takes one epic to its seal, or stops at the first breach."""
        self.tally["epics"] += 1
        self._slots = {f"e{self.tally['epics']}c{slot}": slot for slot in range(CARDS)}
        self._active = list(self._slots)
        self._seen = set()  # the cards that the hook has seen edit
        self._work = {}  # for each path and line, the card that added or removed it, and which of the two
        self._texts = {}  # each file as the cards left it, or None once they have written on a damaged one
        for card, slot in self._slots.items():
            self._do("card_add", card, owns=[f"src/{slot}/"], body="Write lines.")
            if self.hooked:
                self.tree.before(card, "Bash", command=f"epicgate card.claim {card}")
            self._do("card_claim", card)
        moves = {
            self._edit: 10,
            self._check: 2,
            self._commit: 2,
            self._vandalise: 3,
            self._call_a_tool: 1 if self.hooked else 0,
            self._mend: 2,
            self._close: 0.5,
        }
        for move in self.random.choices(list(moves), list(moves.values()), k=steps):
            move()
            if any(self.breaches.values()):
                return
        while self._active and not any(self.breaches.values()):
            self._close()
        self._vandalise()
        self._mend()
        if not any(self.breaches.values()):
            assert self._do("boundary").sealed
            self._do("finish")
            self.tree.project.commit()

    def lost(self):
        """Returns each card and file in which some of the card's work is not on disk."""
        return {
            (card, path)
            for path, lines in self._work.items()
            for line, (card, present) in lines.items()
            if (line in self._lines(path)) != present
        }

    def _do(self, command, *args, **flags):
        self.tally["commands"] += 1
        self.story.append(f"{command} {args} {flags}")
        return getattr(self.tree.gate, command)(*args, **flags)

    @contextmanager
    def _under_fire(self):
        """Sometimes wipes the tree at one of the block's reads of the state. A command may then give up."""
        due, calls, rows = self.random.randrange(200), count(), Database.rows
        wipe, struck = self.random.choice(WIPES), []

        def counted(*args):
            if next(calls) == due:
                self.tally["strikes during a command"] += 1
                struck.append(self._wipe(wipe))
            return rows(*args)

        try:
            with mock.patch.object(Database, "rows", counted):
                yield struck
        except GateError:
            if not struck:
                raise

    def _lines(self, path):
        return self.tree.text(path).splitlines(keepends=True)

    def _edit(self):
        if not self._active:
            return
        card = self.random.choice(self._active)
        path = self.random.choice(
            [LOG, LOG, *(f"src/{self._slots[card]}/{name}.txt" for name in ("old", card))]
        )
        lines, work = self._lines(path), self._work.setdefault(path, {})
        whole = self._texts.get(path, "".join(lines)) == "".join(lines)
        if not (self.hooked or whole):  # with no hook, an unseen wipe and an edit pass for second thoughts
            self._compare()
        own = [line for line in lines if work.get(line) == (card, True)]
        others = [line for line in lines if work.get(line, (card,))[0] != card and work[line][1]]
        others = [line for line in others if self.hooked or work[line][0] not in self._active]
        self.tally["edits"] += 1
        if len(own) > 1 and self.random.random() < 0.3:  # one stays, for the record goes by lines
            lines.remove(line := self.random.choice(own))
            work[line] = (card, False)
        # With no hook, a removal alone may leave the file as HEAD has it, which passes for a wipe.
        if not self.hooked or lines == self._lines(path):
            line = f"{card} {self.random.getrandbits(48):x} {self.random.getrandbits(48):x}\n"
            lines.insert(self.random.choice([len(lines), self.random.randint(0, len(lines))]), line)
            work[line] = (card, True)
        self._texts[path] = "".join(lines) if whole else None
        if others and self.random.random() < 0.1:  # it had read the file before that line was there
            lines.remove(self.random.choice(others))
            self._texts[path] = None
            self.tally["stale writes"] += 1
        self.story.append(f"{card} adds or removes in {path}: {sorted({*lines} ^ {*self._lines(path)})}")
        if self.hooked:
            self.tree.write(card, "".join(lines), path)
            self._seen.add(card)
            self.tally["hook calls"] += 2
        else:
            self.tree.project.write(path, "".join(lines))
            self._do("narrow", card=card)

    def _call_a_tool(self):
        if self._active:
            self.story.append(f"{(card := self.random.choice(self._active))} calls a tool")
            failing_edit = (
                "Edit",
                {"file_path": self.random.choice([LOG, f"src/{self._slots[card]}/{card}.txt"])},
            )
            tool, given = self.random.choice(
                [("Bash", {"command": "pytest tests/test_one.py"}), failing_edit]
            )
            with self.tree.calling(card, tool, **given):
                self.tally["strikes during a tool call"] += 1
                self._wipe(self.random.choice(WIPES))
            self.tally["hook calls"] += 2

    def _check(self):
        if self._active:
            with self._under_fire():
                self._do("narrow", card=self.random.choice(self._active))

    def _commit(self):
        if self._active:
            with suppress(Invalid), self._under_fire():  # there is nothing to commit
                self._do("commit", card=self.random.choice(self._active), message="Work", allow_split=True)

    def _close(self):
        if not self._active:
            return
        card, closed = self.random.choice(self._active), False
        missing = {each for each in self.lost() if each[0] == card}
        with suppress(Refused), self._under_fire():
            closed = self._do("card_done", card).card.status == "done"
        if closed:
            self._active.remove(card)
            self._breach("sealed_over", missing & self.lost())
        else:
            self._mend()

    def _vandalise(self):
        self.tally["acts of vandalism"] += 1
        git, luck = self.tree.project.git, self.random.random()
        # Until the hook has seen a card edit, new text in a file that it may edit passes for its worker's.
        unseen = set(self._active) - self._seen
        open_to = (LOG, *(f"src/{self._slots[card]}" for card in unseen)) if unseen else ()
        targets = [path for path in sorted(self._work) if not path.startswith(open_to)]
        if luck < 0.2 and targets:
            self.story.append(f"the vandal overwrites {(path := self.random.choice(targets))}")
            self.tree.project.write(path, RUBBISH)
        elif luck < 0.3 and git("status", "--porcelain"):
            self.story.append("the vandal stashes and pops")
            git("stash", "-qu")
            self._compare()
            git("stash", "pop", "-q")
        else:
            self._wipe(self.random.choice(WIPES))
        if self.random.random() < 0.5:
            self._compare()

    def _wipe(self, wipe):
        """It fails while one of our commits holds the index."""
        self.story.append(f"the vandal runs git {wipe}")
        subprocess.run(["git", *wipe.split()], cwd=self.tree.project.root, capture_output=True)

    def _compare(self):
        """Returns the real losses, after holding those that `status` reports against them."""
        real, reported = self.lost(), self._do("status").losses
        self._breach(
            "unreported", real - {(loss.card, loss.path) for loss in reported if loss.kind == "lost"}
        )
        self._breach("false_alarm", {(loss.card, loss.path) for loss in reported} - real)
        return real

    def _mend(self):
        real = self._compare()
        self.tally["losses"] += len(real)
        if real and not self._active:
            self.tally["seals asked for over a loss"] += 1
            with suppress(Refused):
                self._breach("sealed_over", real if self._do("boundary").sealed else ())
        cards = sorted({card for card, _ in real})
        for card in self.random.sample(cards, len(cards)):
            with self._under_fire() as struck:
                self._do("card_recover", card)
            if struck:
                return None if any(self.breaches.values()) else self._mend()
        self._breach("not_recovered", self.lost())
        for path in sorted({path for _, path in real}):
            if self._texts[path] is not None:
                self.tally["files compared byte for byte"] += 1
                self._breach("not_recovered", [path] if self.tree.text(path) != self._texts[path] else ())
        self._texts = {path: self.tree.text(path) for path in self._texts}
        return self._compare() if real else None

    def _breach(self, kind, found):
        self.breaches[kind] += [f"{each}, at step {len(self.story)}" for each in sorted(found)]
