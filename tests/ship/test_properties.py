"""Random cards, shared files, renames, deletions and upstream changes, with kills in sync and in ship.

Every line is unique and names its author. SHIP_SEEDS=0-50 tries more seeds.
"""

import os
import random
from itertools import count
from pathlib import Path

import pytest

from support.project import wait_for
from support.shipping import Crew, add_upstream, push

FAULTS = Path(__file__).parent.parent / "support/faults"
FIRST, LAST = map(int, os.environ.get("SHIP_SEEDS", "0-2").split("-"))
SHARED = ("CHANGES.md", "notes/one.md")


class World:
    def __init__(self, project, seed):
        self.project, self.chance, self.numbers = project, random.Random(seed), count()
        self.cards = list("abcd"[: self.chance.randint(2, 4)])
        paths = [*SHARED, "theirs.txt", *(f"src/{card}/{n}" for card in self.cards for n in range(2))]
        # Upstream writes above the line "top", and the cards well below it, so that they never conflict.
        files = {path: "".join(["top\n", "gap\n", *(self.line("base") for _ in range(4))]) for path in paths}
        self.crew = Crew(project, files)
        self.teammate = add_upstream(project)
        self.crew.start(*self.cards)
        self.alive = {line for text in files.values() for line in text.splitlines() if " " in line}
        self.removed_by = {}
        self.upstream_has = set(paths)

    def line(self, author):
        return f"{author} {next(self.numbers)}\n"

    def edit(self):
        card, chance = self.chance.choice(self.cards), self.chance
        if chance.random() < 0.15:
            card = self.hand_over(card)
        folder = f"src/{card[0]}"
        own = sorted(f"{folder}/{file.name}" for file in (self.project / folder).glob("*"))
        path, action = chance.choice([*own, *SHARED]), chance.random()
        lines = self.crew.text(path).splitlines(keepends=True)
        if path in own and action < 0.35:
            self.upstream_has.discard(path)
            if action < 0.25 or any(line.startswith("upstream") for line in lines):
                self.crew.shell(card, f"mv {path} {folder}/moved{next(self.numbers)}")
            else:
                self.crew.shell(card, f"rm {path}")
                self.remove(card, lines)
            return
        removable = [line for line in lines if line.startswith(("base", f"{card} "))]
        if action > 0.7 and removable:
            lines.remove(line := chance.choice(removable))
            self.remove(card, [line])
        else:
            lines.insert(chance.randint(lines.index("gap\n") + 1, len(lines)), line := self.line(card))
            self.alive.add(line.strip())
        self.crew.write(card, "".join(lines), path)
        if chance.random() < 0.08 and len(card) == 1:  # `commit` does not follow a move
            self.project.run("commit", "--card", card, "-m", "Work", "--allow-split", code=None)

    def hand_over(self, card):
        """Closes the card, and gives its folder to a new one."""
        heir = f"{card}x"
        self.cards[self.cards.index(card)] = heir
        assert self.crew.gate.card_done(card)
        self.crew.claim(heir, folder=card[0])
        return heir

    def remove(self, card, lines):
        self.alive.difference_update(map(str.strip, lines))
        self.removed_by |= dict.fromkeys(map(str.strip, lines), card)

    def sync(self):
        added = {path: self.line("upstream") for path in self.chance.sample(sorted(self.upstream_has), 2)}
        push(self.teammate, {path: line + self.teammate.read(path) for path, line in added.items()})
        if self.chance.random() < 0.5:
            self.project.git("fetch", "-q")  # or the killed sync's fetch would race with the next one's
            self.killed("sync", 70)
            assert self.alive <= self.lines_on_disk()
        self.project.run("sync")
        self.alive.update(map(str.strip, added.values()))
        assert self.alive == self.lines_on_disk()

    def killed(self, command, most_steps):
        order = f"{self.chance.randint(1, most_steps)} {self.chance.random() / 200} process"
        self.project.run(command, env={"PYTHONPATH": str(FAULTS), "FAULT_KILL": order}, code=None)
        wait_for(lambda: not (self.project / ".git/index.lock").exists())

    def lines_on_disk(self):
        texts = (data.decode() for data, _ in self.crew.files().values())
        return set(filter(is_numbered, "\n".join(texts).splitlines()))

    def lines_in(self, commit):
        return set(filter(is_numbered, self.project.git("grep", "-h", "", commit).splitlines()))


def is_numbered(line):
    return line.count(" ") == 1 and line.partition(" ")[2].isdigit()


@pytest.mark.parametrize("seed", range(FIRST, LAST))
def test_no_line_is_lost_or_in_another_cards_commit(project, seed):
    world = World(project, seed)
    for _ in range(2):
        for _ in range(8):
            world.edit()
        world.sync()
    world.edit()
    crew = world.crew
    crew.seal()
    if world.chance.random() < 0.5:
        project.run("finish")
    before, files = crew.git_state(), crew.files()
    world.killed("ship", 250)
    if project.run("verify", "--commit", "HEAD", code=None).code:
        assert crew.git_state() == before
    project.run("ship")

    assert (crew.files(), project.git("status", "--porcelain")) == (files, "")
    assert world.lines_in("HEAD") == world.alive
    for commit in project.git("rev-list", "--no-merges", "origin/main..").split():
        cards = project.git("log", "-1", "--format=%(trailers:key=Epic-Card,valueonly)", commit).split()
        old, new = world.lines_in(f"{commit}^"), world.lines_in(commit)
        assert {line.split()[0] for line in new - old} <= set(cards), project.git("show", commit)
        assert {world.removed_by.get(line) for line in old - new} <= set(cards), project.git("show", commit)
    project.run("verify", "--commit", "HEAD")
    altered = world.chance.choice(project.git("ls-files", "src", *SHARED).split())
    world.chance.choice([Path.unlink, lambda file: file.chmod(0o755), lambda file: file.write_text("!")])(
        project / altered
    )
    project.git("commit", "-qa", "--amend", "--no-edit", "--allow-empty")
    project.run("verify", "--commit", "HEAD", code=5)
