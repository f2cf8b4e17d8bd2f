"""Cards edit through the hook while a vandal wipes and overwrites their work. The seed fixes every step.

The record of who wrote which line owes nothing to epicgate's own. To keep it exact, the vandal strikes
between commands and tool calls, never during one.
"""

from collections import Counter
from contextlib import suppress
from random import Random

from epicgate.errors import Invalid, Refused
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
    def __init__(self, project, seed):
        files = {f"src/{slot}/old.txt": "first\nsecond\n" for slot in range(CARDS)}
        self.tree = SharedTree(project, CONFIG, files)
        self.random = Random(seed)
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
        self._work = {}  # for each path and line, the card that added or removed it, and which of the two
        self._texts = {}  # each file as the cards left it, or None once they have written on a damaged one
        for card, slot in self._slots.items():
            self._do("card_add", card, owns=[f"src/{slot}/"], body="Write lines.")
            self.tree.before(card, "Bash", command=f"epicgate card.claim {card}")
            self._do("card_claim", card)
        moves = {
            self._edit: 10,
            self._check: 2,
            self._commit: 2,
            self._vandalise: 4,
            self._mend: 2,
            self._close: 0.3,
        }
        for move in self.random.choices(list(moves), list(moves.values()), k=steps):
            move()
            if any(self.breaches.values()):
                return
        while self._active:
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
        own = [line for line in lines if work.get(line) == (card, True)]
        others = [line for line in lines if work.get(line, (card,))[0] != card and work[line][1]]
        self.tally["edits"] += 1
        if len(own) > 1 and self.random.random() < 0.3:  # one stays, for the record goes by lines
            lines.remove(line := self.random.choice(own))
            work[line] = (card, False)
        else:
            line = f"{card} {self.random.getrandbits(48):x} {self.random.getrandbits(48):x}\n"
            lines.insert(self.random.choice([len(lines), self.random.randint(0, len(lines))]), line)
            work[line] = (card, True)
        self._texts[path] = "".join(lines) if whole else None
        if others and self.random.random() < 0.1:  # it had read the file before that line was there
            lines.remove(self.random.choice(others))
            self._texts[path] = None
            self.tally["stale writes"] += 1
        self.story.append(f"{card} adds or removes in {path}: {sorted({*lines} ^ {*self._lines(path)})}")
        self.tree.write(card, "".join(lines), path)
        self.tally["hook calls"] += 2

    def _check(self):
        if self._active:
            self._do("narrow", card=self.random.choice(self._active))

    def _commit(self):
        if self._active:
            with suppress(Invalid):  # there is nothing to commit
                self._do("commit", card=self.random.choice(self._active), message="Work", allow_split=True)

    def _close(self):
        if self._active:
            assert self._do("card_done", self._active.pop(self.random.randrange(len(self._active)))).ok

    def _vandalise(self):
        self.tally["acts of vandalism"] += 1
        git, luck = self.tree.project.git, self.random.random()
        if luck < 0.2 and self._work:
            self.story.append(f"the vandal overwrites {(path := self.random.choice(sorted(self._work)))}")
            self.tree.project.write(path, RUBBISH)
        elif luck < 0.3 and git("status", "--porcelain"):
            self.story.append("the vandal stashes and pops")
            git("stash", "-qu")
            self._compare()
            git("stash", "pop", "-q")
        else:
            self.story.append(f"the vandal runs git {(wipe := self.random.choice(WIPES))}")
            git(*wipe.split())
        if self.random.random() < 0.5:
            self._compare()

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
            self._do("card_recover", card)
        self._breach("not_recovered", self.lost())
        for path in sorted({path for _, path in real}):
            if self._texts[path] is not None:
                self.tally["files compared byte for byte"] += 1
                self._breach("not_recovered", [path] if self.tree.text(path) != self._texts[path] else ())
        self._texts = {path: self.tree.text(path) for path in self._texts}
        if real:
            self._compare()

    def _breach(self, kind, found):
        self.breaches[kind] += [f"{each}, at step {len(self.story)}" for each in sorted(found)]
