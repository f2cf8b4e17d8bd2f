"""An epic on a bad day. The seed fixes each actor's choices; how they interleave is up to the machine."""

import json
import threading
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from random import Random

from soak.world import BAD, KILLED, Green

WORKERS = 32
RIVALS_EVERY = 16  # two cards in so many want the same file
DOOMED_SHARE = {
    "commit": 0.5,
    "boundary": 0.5,
    "escalate": 0.5,
    "finish": 0.5,
}  # of other commands, a quarter
# About how many steps each command takes, so that kills fall all along it.
STEPS = {"commit": 36, "narrow": 20, "boundary": 30, "card.done": 12, "escalate": 12}
TRIES = 40


class Stuck(Exception):
    """An actor could not get on, by doing what epicgate's answers told it to."""


class Actor:
    def __init__(self, world, seed, name, over):
        self.world = world
        self.name = name
        self.random = Random(f"{seed} {name}")
        self.over = over
        self._fate = Random(f"{seed} {name} kills")

    def once(self, command, *args):
        fate, kill = self._fate, ""
        if fate.random() < DOOMED_SHARE.get(command, 0.25):
            step = fate.randint(1, STEPS.get(command, 5))
            kill = f"{step} {fate.random() ** 2 * 0.1} {fate.choice(['process', 'group'])}"
        return self.world.run(command, *args, kill=kill)

    def ask(self, command, *args):
        """Runs it again whenever it is killed."""
        while (answer := self.once(command, *args)).code == KILLED:
            pass
        return answer

    def insist(self, command, *args, until=lambda answer: answer.code == 0):
        for attempt in range(TRIES):
            if until(answer := self.ask(command, *args)):
                return answer
            for_now = answer.code in (4, 5) or says("A hook added")(answer)
            if not for_now or self.over.wait(min(0.5 * 2**attempt, 4)):
                break
        raise Stuck(f"{self.name}: {command} {' '.join(args)}: exit {answer.code}, {answer.fields}")

    @contextmanager
    def meddling(self, edit):
        """Makes the edit at some moment of the command inside, or just after it."""
        ended, delay = threading.Event(), self.random.uniform(0.1, 2)
        meddler = threading.Thread(target=lambda: (ended.wait(delay), edit()))
        meddler.start()
        try:
            yield
        finally:
            ended.set()
            meddler.join()


def says(text):
    """Done now, or by an earlier try that was killed before it could answer."""
    return lambda answer: answer.code == 0 or text in str(answer.fields.get("error"))


class Worker(Actor):
    def work(self, rounds, contested, rival, disputes):
        self.folder, self.edits, self.slipped = f"src/{self.name}/", 0, None
        self.claim(rival, disputes)
        if contested:
            self.world.append(contested, f"{self.name} was here")
        for _ in range(rounds):
            self.edit()
            if self.random.random() < 0.1:
                self.slip()
            if self.random.random() < 0.7:
                self.narrow()
            self.insist("commit", "--card", self.name, "-m", "Work", until=says("Nothing to commit"))
        self.close()
        self.vouch("card.done", self.world.written(self.folder))

    def close(self):
        """With no hook, taking back a saved slip can look like `git checkout`, so the worker is asked."""
        done, is_done = ("card.done", self.name, "--worker", self.name), says("is done, not active")
        if self.slipped and says(f"work in {self.slipped} is lost")(self.ask(*done)):
            self.ask("card.recover", self.name, "--path", self.slipped, "--forget", "--reason", "my slip")
        self.insist(*done, until=is_done)

    def claim(self, rival, disputes):
        claimed = says(f"already held by {self.name}")
        answer = self.ask("card.claim", self.name, "--worker", self.name)
        if says("overlaps")(answer) and not claimed(answer):
            self.insist("escalate", "--card", self.name, "--against", rival, until=says("already open"))
            disputes.settle(self.name, rival)
        if not claimed(answer):
            self.insist("card.claim", self.name, "--worker", self.name, until=claimed)

    def edit(self):
        self.edits += 1
        self.world.append(f"{self.folder}{self.edits % 3}.txt", f"{self.name} edit {self.edits}")

    def narrow(self):
        before = self.world.written(self.folder)
        if self.random.random() < 0.25:
            with self.meddling(self.edit):
                answer = self.ask("narrow", "--card", self.name)
        else:
            answer = self.ask("narrow", "--card", self.name)
        if answer.code == 0:
            self.vouch("narrow", before, self.world.written(self.folder))

    def slip(self):
        self.slipped = path = f"{self.folder}1.txt"
        self.world.append(path, BAD)
        command = self.random.choice([("narrow", "--card", self.name), ("card.done", self.name)])
        if self.ask(*command).code == 0:
            self.vouch(command[0], self.world.written(self.folder))
        self.world.mend(path)

    def vouch(self, command, *candidates):
        for check in ("own", "shared"):
            self.world.greens.append(Green(f"{command} of {self.name}", check, list(candidates)))


class Coordinator(Actor):
    def __init__(self, *args):
        super().__init__(*args)
        self._ruling = threading.Lock()

    def open(self, owns):
        self.insist("start", self.name, until=says("already open"))
        cards = [{"id": card, "body": f"Do {card}.", "owns": paths} for card, paths in owns.items()]
        (file := self.world.outside / "cards.json").write_text(json.dumps(cards))
        self.insist("card.import", str(file))

    def settle(self, *cards):
        with self._ruling:
            kept, loser = self.random.sample(cards, 2)
            events = self.insist("log", "--card", cards[0]).fields["events"]
            name = [event["data"]["id"] for event in events if event["kind"] == "escalation.open"][-1]
            self.insist("resolve", name, "--keep", kept, "--reason", "a toss", until=says("already ruled"))
            self.insist("card.amend", loser, "--body", "Leave that file alone.")

    def close(self):
        """A straggler spoils the tree during the first boundary, so no seal may outlast that."""
        with self.meddling(lambda: self.world.append("src/first.txt", BAD)):
            self.once("boundary")
        if self.ask("verify").code == 0:
            self.world.greens.append(Green("verify", "whole", [self.world.written("src/")]))
        self.world.mend("src/first.txt")
        self.world.append("src/first.txt", f"{self.name} closes")
        self.insist("commit", "-m", "Close", "src", "contested", "notes", until=says("Nothing to commit"))
        self.insist("boundary")
        self.insist("finish", until=says("No epic is open"))
        self.insist("verify")
        self.world.greens.append(Green("finish", "whole", [self.world.written("src/")]))


class BackgroundJob(Actor):
    """Plain git, as an editor's status line and an auto-commit script use it. It shrugs at every failure."""

    def __init__(self, *args):
        super().__init__(*args)
        self._writing, self._commits = threading.Lock(), True

    def stop_committing(self):
        with self._writing:
            self._commits = False

    def poll(self):
        notes = 0
        while not self.over.wait(self.random.uniform(0.05, 0.4)):
            self.world.git("status", "--porcelain", check=False)
            with self._writing:
                if self._commits and self.random.random() < 0.5:
                    self.world.append("notes/log.txt", f"{self.name} note {(notes := notes + 1)}")
                    self.world.git("add", "-A" if self.random.random() < 0.05 else "notes", check=False)
                    self.world.git("commit", "-qm", "Automatic", check=False)


def run_epic(world, seed, number, rounds, workers=WORKERS):
    over = threading.Event()
    names = [f"e{number}c{n:02}" for n in range(workers)]
    pairs = [(names[n], names[n + 1]) for n in range(0, workers - 1, RIVALS_EVERY)]
    contested = {card: f"contested/{pair[0]}.txt" for pair in pairs for card in pair}
    rivals = {card: other for pair in pairs for card, other in (pair, pair[::-1])}
    owns = {card: [f"src/{card}/", *filter(None, [contested.get(card)])] for card in names}
    world.owns |= owns
    world.append("notes/log.txt", f"epic {number}")
    coordinator = Coordinator(world, seed, f"epic{number}", over)
    job = BackgroundJob(world, seed, f"job{number}", over)
    with ThreadPoolExecutor(workers + 1) as pool:
        try:
            polling = pool.submit(job.poll)
            coordinator.open(owns)
            work = [
                pool.submit(
                    Worker(world, seed, card, over).work,
                    *(rounds, contested.get(card), rivals.get(card), coordinator),
                )
                for card in names
            ]
            for finished in wait(work, return_when=FIRST_EXCEPTION).done:
                finished.result()
            job.stop_committing()  # or no tree would stand still for long enough to be sealed
            coordinator.close()
        finally:
            over.set()
        polling.result()
