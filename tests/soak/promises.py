"""What must hold after a soak. Each function yields a sentence for every breach that it finds."""

import sqlite3
import time
from contextlib import closing

from epicgate.system.filelock import is_held
from soak.world import BAD, KILLED, Green, files_in
from support.project import PATIENCE


def no_edit_is_lost(world):
    head = world.stored("HEAD", ".")
    for path, lines in world.files.items():
        file = world.root / path
        if not file.exists() or tuple(file.read_text().splitlines()) != lines:
            yield f"{path} on disk is not as its writer left it"
        if head.get(path) != lines:
            yield f"{path} in HEAD is not as its writer left it"
    # Files only grow, so a commit that removes a line undid someone's, even if a later one put it back.
    for line in world.git("log", "--patch", "--no-renames", "--format=commit %h %s").splitlines():
        if line.startswith("commit "):
            commit = line
        elif line.startswith("-") and not line.startswith("--- ") and line != f"-{BAD}":
            yield f"{commit} removed '{line[1:]}'"
    if status := world.git("status", "--porcelain"):
        yield f"the index or the tree differs from HEAD: {status}"


def no_commit_holds_anothers_file(world):
    for commit, card, files in card_commits(world):
        if theirs := [path for path in files if not path.startswith(tuple(world.owns[card]))]:
            yield f"commit {commit} of card {card} holds {theirs}"


def card_commits(world):
    shape = "--format=%x00%h %(trailers:key=Epic-Card,valueonly,separator=%x20)"
    for entry in world.git("log", "--name-only", "--no-renames", shape).split("\0")[1:]:
        heading, *files = filter(None, entry.splitlines())
        commit, _, card = heading.partition(" ")
        if card:
            yield commit, card, files


def no_green_covers_unchecked_bytes(world):
    passes = [(file.stem, files_in(file.read_text())) for file in (world.outside / "passed").iterdir()]
    for what, check, candidates in [*world.greens, *_recorded_greens(world)]:
        seen = [files for name, files in passes if name == check]
        if not any(files.items() <= each.items() for files in candidates for each in seen):
            yield f"{what} was green, but `{check}` never passed on {candidates}"


def _recorded_greens(world):
    """Also those whose command was killed before it could answer."""
    for event in world.run("log").fields.get("events", []):
        snapshot = event["data"].get("snapshot")
        if event["kind"] == "boundary" and snapshot:
            yield Green(f"seal {snapshot}", "whole", [world.stored(snapshot, "src")])
        elif event["kind"] == "card.done":
            yield Green(f"done card {event['card']}", "own", [world.stored(snapshot, "src")])


def nothing_is_left_behind(world, patience=PATIENCE):
    deadline = time.monotonic() + patience  # what cleans up after a kill needs a moment
    while (alive := world.processes()) and time.monotonic() < deadline:
        time.sleep(0.1)
    yield from (f"{process} is still running" for process in alive)
    git = world.root / ".git"
    ours = (git / "epicgate", git / "epicgate-commit", *world.outside.glob("epicgate-*"))
    for file in (file for folder in ours for file in folder.rglob("*") if file.is_file()):
        if is_held(str(file)):
            yield f"{file} is still locked"
    locks = [file for file in git.rglob("*.lock") if not set(ours) & set(file.parents)]
    for file in [*locks, *git.glob("index.epicgate-*"), *git.glob("epicgate-commit/draft-*")]:
        yield f"{file} was left behind"
    for lease in world.run("lock.list").fields.get("locks", []):
        yield f"{lease['owner']} still has the lease on {lease['resource']}"


def the_state_always_opens(world):
    world.run("status")
    for answer in world.answers:
        if answer.code not in (0, 1, 2, 4, 5, KILLED) or "Traceback" in str(answer.fields):
            yield f"{answer.command} exited {answer.code}: {answer.fields.get('error')}"
    try:
        with closing(sqlite3.connect(world.root / ".git/epicgate/state.db")) as db:
            verdict = db.execute("PRAGMA integrity_check").fetchone()[0]
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        yield f"SQLite says of the state: {verdict}"


# The first waits for the last process to end, so that the rest see a tree at rest.
PROMISES = (
    nothing_is_left_behind,
    no_edit_is_lost,
    no_commit_holds_anothers_file,
    no_green_covers_unchecked_bytes,
    the_state_always_opens,
)


def breaches(world):
    return {promise.__name__: list(promise(world)) for promise in PROMISES}
