"""Two epics on the example site, with real Node, pnpm, tsc, prettier and Astro. See scripts/demo."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rich.console import Console

SITE = Path(__file__).parent / "site"
WORKER = Path(__file__).resolve().parent / "worker.py"
EXCERPT = "Maintain/Source/Text/Excerpt.ts"
FEED = "Maintain/Source/Parser/feed.ts"
SLUG = "Maintain/Source/Text/Slug.ts"
HOME_PAGE = "Source/pages/index.astro"
GENERATED = "Source/Generated/Sources.ts"

# Card, file, decision, and the edit that carries it out.
CREW = [
    ("feed", FEED, "Name the feed after the dome.", "Observatory news", "News from the dome"),
    ("slug", SLUG, "Strip every edge hyphen.", "/^-|-$/g", "/^-+|-+$/g"),
    ("home", HOME_PAGE, "A warmer headline.", "Look up tonight", "Come and look up tonight"),
]
# Card, flags and decision, for the epic that is dispatched.
DISPATCHED = [
    ("year", "--owns Maintain/Source/Text/Date.ts", "Add year(), in UTC."),
    ("notice", "--owns Maintain/Source/Text/Notice.ts --after year", "A notice shows the year."),
    ("moon", "--owns Source/Content/moon-phases.md", "A guide to the moon."),
]

console = Console(highlight=False, markup=False, soft_wrap=True)


class Demo:
    def __init__(self, root: Path) -> None:
        self.root = root

    def say(self, title: str, text: str) -> None:
        console.print()
        console.rule(title, align="left")
        console.print(text, style="italic", soft_wrap=False)

    def run(self, line: str, expect: int = 0) -> None:
        console.print(f"\n$ {line}", style="bold cyan")
        self.expect(line, subprocess.run(shlex.split(line), cwd=self.root).returncode, expect)

    def quietly(self, line: str) -> str:
        done = subprocess.run(
            shlex.split(line), cwd=self.root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        self.expect(f"{line}\n{done.stdout}", done.returncode, 0)
        return done.stdout

    def expect(self, line: str, code: int, expected: int) -> None:
        if code != expected:
            sys.exit(f"The demo expected exit {expected}, and got {code}, from: {line}")

    def edit(self, path: str, old: str, new: str) -> None:
        file = self.root / path
        text = file.read_text()
        if old not in text:
            sys.exit(f"The demo expected to find {old!r} in {path}")
        file.write_text(text.replace(old, new))

    def set_up(self) -> None:
        shutil.copytree(SITE, self.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_modules"))
        self.quietly("git init -q")
        for setting in ("user.name Demo", "user.email demo@example.invalid", "commit.gpgsign false"):
            self.quietly(f"git config {setting}")
        self.quietly("git add -A")
        self.quietly("git commit -q --no-verify -m 'The site'")
        self.say("1. Start", "The coordinator opens an epic. This is the only install.")
        self.run("inv start night-watch")

    def crew(self) -> None:
        self.say(
            "2. Three workers at once", "Each claims a card, edits, proves only its change, and commits it."
        )
        for card, path, decision, _, _ in CREW:
            self.run(f"inv card.add {card} --owns {path} --body {shlex.quote(decision)}")
        with ThreadPoolExecutor(len(CREW)) as pool:
            for transcript in pool.map(self.work, CREW):
                for line, output in transcript:
                    console.print(f"\n$ {line}", style="bold cyan")
                    console.print(output.rstrip())

    def work(self, job: tuple[str, str, str, str, str]) -> list[tuple[str, str]]:
        card, path, decision, old, new = job
        claim = f"inv card.claim {card} --worker agent-{card}"
        transcript = [(claim, self.quietly(claim))]
        self.edit(path, old, new)
        commit = f"inv commit --card {card} -m {shlex.quote(decision.rstrip('.'))}"
        lines = (f"inv narrow --card {card}", commit, f"inv card.done {card}")
        return transcript + [(line, self.quietly(line)) for line in lines]

    def blame(self) -> None:
        self.say("3. Whose failure?", "A sibling is halfway through a file, so tsc fails for everyone.")
        self.run(
            f"inv card.add short --owns {EXCERPT} --body 'Excerpts stop at 120 characters, to fit a phone.'"
        )
        self.run("inv card.claim short --worker agent-short")
        self.quietly("inv card.claim slug --worker agent-slug")
        self.edit(EXCERPT, "160", "120")
        self.edit(SLUG, "string {", "string {{")
        self.run("inv narrow --card short")
        self.edit(SLUG, "string {{", "string {")
        self.quietly("inv card.done slug")

    def conflict(self) -> None:
        self.say(
            "4. A conflict", "Another card wants the same file. Nobody guesses: it goes up as four facts."
        )
        self.run(f"inv card.add long --owns {EXCERPT} --body 'Excerpts run to 300 characters, for search.'")
        self.run("inv card.claim long --worker agent-long", expect=4)
        self.run("inv escalate --card long --against short")
        self.run("inv resolve E1 --keep short --reason 'Most readers are on phones.'")
        self.run("inv card.drop long")
        self.run("inv commit --card short -m 'Shorten excerpts'")
        self.quietly("inv card.done short")

    def restore(self) -> None:
        self.say("5. A proven restore", "Someone edited a generated file by hand. It goes back, with proof.")
        with (self.root / GENERATED).open("a") as file:
            file.write("// tidied by hand\n")
        self.run(f"inv restore --source HEAD --path {GENERATED}")
        self.run("inv status")

    def boundary(self) -> None:
        self.say(
            "6. The boundary, once", "Every step in order, then one scrape, for the one parser that changed."
        )
        commit = "inv commit -m 'Scrape the feed' --path Maintain/Storage"
        if shutil.which("spacetime"):
            self.run("inv boundary")
            self.run(commit)
            self.run("inv verify")
            self.run("inv finish")
        else:
            console.print("There is no spacetime CLI here, so that step stays owed.", style="italic")
            self.run("inv boundary --defer module --reason 'no spacetime CLI here'", expect=5)
            self.run(commit)
            self.run("inv finish --waive module --reason 'no spacetime CLI here'")
            self.run("inv verify", expect=5)
        self.run("inv audit")

    def dispatch(self) -> None:
        self.say(
            "7. The next epic, in one command",
            "dispatch starts a worker for each card. These are scripts; --agent starts real ones. "
            "One makes a mistake that only the boundary sees, and is sent back.",
        )
        if not shutil.which("spacetime"):
            console.print("Without the spacetime CLI, this epic leaves that step out.", style="italic")
            self.edit("epic.toml", '"types", "module", ', '"types", ')
            self.quietly("git commit -q --no-verify -m 'Leave out the module step' epic.toml")
        for card, flags, decision in DISPATCHED:
            self.run(f"inv card.add {card} {flags} --body {shlex.quote(decision)}")
        self.run(f"inv dispatch --command {shlex.quote(shlex.join([sys.executable, str(WORKER)]))}")
        self.run("inv finish")

    def ship(self) -> None:
        self.say("8. Ship", "Nobody has committed. Each card becomes a commit that passes on those below it.")
        began = self.quietly("git rev-parse --short HEAD").strip()
        self.run("inv ship --branch night-sky")
        self.run("inv verify --commit HEAD")
        self.run(f"git --no-pager log --stat --format=%n%h%d%n%B {began}..")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave the scratch copy in place")
    keep = parser.parse_args().keep
    for name in [name for name in os.environ if name.startswith("EPICGATE_")]:
        del os.environ[name]
    demo = Demo(Path(tempfile.mkdtemp(prefix="epicgate-demo-")))
    try:
        by_hand = demo.set_up, demo.crew, demo.blame, demo.conflict, demo.restore, demo.boundary
        for part in (*by_hand, demo.dispatch, demo.ship):
            part()
    finally:
        if keep:
            console.print(f"\nThe copy is in {demo.root}")
        else:
            shutil.rmtree(demo.root)
    console.print("\nThe demo ran to its end, and every exit code was the expected one.", style="bold green")


if __name__ == "__main__":
    main()
