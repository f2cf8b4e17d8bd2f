"""Turns a run's trace into a reading, by telling the run's inputs from its outputs."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from epicgate.checks.reads.places import PlaceKind, Places
from epicgate.checks.reads.reading import LinkedFiles, Reading, ctime_of, listing_digest
from epicgate.config.globs import Globs
from epicgate.ecosystems import is_cache
from epicgate.system.reads import trace as traces
from epicgate.system.reads.trace import (
    ABSENT,
    APPENDED,
    LOOKED,
    OPENED,
    RENAMED,
    REPLACED,
    STARTED,
    WROTE,
    Trace,
)
from epicgate.tree.scan import Scan

_TICK_NS = 20_000_000  # a folder changed as lately as this may change again and keep its time
_LARGEST_HASHED = 32 << 20
_CACHE = r"(?i)/[^/]*cache[^/]*/|\.(log|lock)$"
_PROC = re.compile(rb"/proc/(self/|mounts$)")
_GIT_INDEX = (
    r"/\.git/((worktrees|modules)/.+/)?index$"  # `git status` and `git diff` rewrite it as they read it
)


class Touch(NamedTuple):
    """What a run did to one path."""

    path: str  # unresolved, so that changing a link on its way changes the reading
    real: str
    kind: PlaceKind
    how: int
    before: bytes
    now: bytes


class Classifier:
    """Makes the reading of one run on the live tree. `scan` is from just after the run."""

    def __init__(self, trace: Trace, places: Places, scan: Scan, writes: Globs, links: LinkedFiles) -> None:
        self._links = links
        self._trace = trace
        self._places = places
        self._scan = scan
        self._writes = writes
        self._reading = Reading.blank(trace.gap)
        self._outputs: set[str] = set()
        self._consumed: list[str] = []
        self._moved: list[str] = []
        self._written: set[str] = set()
        self._own_entries: dict[str, set[str]] = defaultdict(set)  # of each folder
        self._named_entries: dict[str, set[str]] = defaultdict(set)  # also those that stood before and after
        renamed = []
        for raw, how in trace.touches.items():
            if how & WROTE:
                self._written.add(real := places.real(os.fsdecode(raw)))
                if how & RENAMED:
                    renamed.append(f"{real}/")
                folder, _, name = real.rpartition("/")
                self._named_entries[folder] |= {name, f"{name}/"}
                # `mkdir -p` names every folder on its way, and bytecode lands beside any module.
                stood = how & REPLACED == 0 and traces.is_folder(trace.marks[raw]) and os.path.isdir(real)
                if not (stood or is_cache(name)):
                    self._own_entries[folder] |= {name, f"{name}/"}
        self._renamed = tuple(renamed)

    def reading(self, inherited: Reading | None = None) -> Reading:
        """`inherited` is an earlier run's reading, added because a tool's cache let this run skip reads."""
        touches = list(touches_of(self._trace, self._places))
        for touch in touches:
            self._sort(touch)
        if folder := self._folder_read_after_a_move(touches):
            self._reading = self._reading._replace(
                gap=f"it moved the folder {folder}, and may have read in it"
            )
        if inherited:
            self._inherit(inherited)
        return self._reading._replace(
            outputs=frozenset(self._outputs),
            consumed=tuple(self._consumed),
            moved=tuple(self._moved),
            from_cache=self._taken_from_caches(),
        )

    def _taken_from_caches(self) -> frozenset[str]:
        """Returns the files that it only asked about and had a cache for: of their name, or one for all."""
        opened = (os.fsdecode(path) for path, how in self._trace.touches.items() if how & OPENED)
        names = {os.path.basename(path) for path in opened if is_cache(path)}
        if any(name.endswith(".db") for name in names):
            return frozenset(self._reading.stamps)
        stems = {name.partition(".")[0] for name in names}
        return frozenset(p for p in self._reading.stamps if os.path.basename(p).partition(".")[0] in stems)

    def _folder_read_after_a_move(self, touches: list[Touch]) -> str:
        """Returns an existing folder that the run renamed and may have read in, under either name."""
        for moved in touches:
            if moved.how & RENAMED and traces.is_folder(moved.before) and moved.kind != PlaceKind.TAGGED:
                below = (touch for touch in touches if touch.real.startswith(self._renamed))
                read = any(touch.how & (LOOKED | OPENED) and not touch.how & REPLACED for touch in below)
                return self._places.shown(moved.path) if read else ""
        return ""

    def _sort(self, touch: Touch) -> None:
        name = self._places.shown(touch.path)
        if touch.before != touch.now or (touch.how & REPLACED and traces.is_folder(touch.now)):
            if self._is_own(touch):
                self._sort_own(name, touch)
                return
            # A run that waits for an outside file to come or go has seen how that ended.
            polls = touch.how == LOOKED and touch.kind == PlaceKind.OUTSIDE
            awaited = polls and self._trace.polled.get(os.fsencode(touch.path)) == touch.now
            # A build's hard links change the times of files in its own cache that it never names.
            relinked = traces.without_ctime(touch.before) == traces.without_ctime(touch.now) and (
                touch.kind == PlaceKind.TAGGED or self._links.only_linked(touch.path, touch.now)
            )
            if touch.how & (LOOKED | OPENED) and not awaited and not relinked:
                self._moved.append(name)
        if touch.how & OPENED and traces.is_special(touch.now) and not self._is_own(touch):
            self._reading = self._reading._replace(gap=f"it read from {name}, which is no file")
        if touch.how & (LOOKED | OPENED):
            self._record(name, touch.path, touch.real, opened=bool(touch.how & OPENED), mark=touch.now)
        if touch.how & OPENED and traces.is_folder(touch.now):
            self._list(name, touch)

    def _is_own(self, touch: Touch) -> bool:
        if touch.real in self._written or touch.real.startswith(self._renamed):
            return True
        return os.path.realpath(touch.real) in self._written

    def _sort_own(self, name: str, touch: Touch) -> None:
        """Handles a path that the run itself changed. Changing an input in the tree voids the receipt."""
        if touch.kind != PlaceKind.TREE:
            if _stays_an_input(touch):
                self._outputs.add(name)
                self._record(name, touch.path, touch.real, opened=True, mark=touch.now)
            elif touch.kind == PlaceKind.OUTSIDE and _is_own_data(touch):
                self._consumed.append(name)
            return
        declared = self._writes.matches(self._places.shown(touch.real))
        if traces.is_file(touch.before) and touch.how & OPENED:
            before = self._trace.hashes.get(os.fsencode(touch.path))
            # A build that clears its old output away has not used it.
            cleared = declared and touch.now == ABSENT
            consumed = not cleared and before != traces.hash_of(touch.path)
        else:
            came_or_went = traces.is_file(touch.before) != traces.is_file(touch.now)
            consumed = bool(touch.how & (LOOKED | OPENED)) and came_or_went and not declared
        if consumed:
            self._consumed.append(name)
        # The receipt itself watches declared outputs, and a log that is only added to is nobody's input.
        if touch.how & ~APPENDED != WROTE and (touch.how & OPENED or not declared):
            self._outputs.add(name)
            self._record(name, touch.path, touch.real, opened=True, mark=touch.now)

    def _record(self, name: str, path: str, real: str, *, opened: bool, mark: bytes) -> None:
        reading, scan = self._reading, self._scan
        if name in scan.stamps and traces.is_file(mark) and not os.path.islink(path):
            if opened and name in scan.content:
                reading.entries[name] = scan.content[name]
            else:
                reading.stamps[name] = scan.stamps[name]
            return
        (reading.opened if opened else reading.looked)[name] = mark
        small = opened and traces.is_file(mark) and traces.times_of(mark)[2] <= _LARGEST_HASHED
        if small and self._places.kind(real) == PlaceKind.TREE:
            reading.hashes[name] = traces.hash_of(path)
            if traces.mark_of(path) != mark:
                self._moved.append(name)
        elif hashed := self._links.hash_of(path, mark):
            reading.hashes[name] = hashed

    def _list(self, name: str, touch: Touch) -> None:
        name, real = name.rstrip("/") or name, os.path.realpath(touch.real)
        if real != self._places.root and self._places.root.startswith(os.path.join(real, "")):
            return  # bun and esbuild list every folder above the tree, and open what they want there
        if self._own_entries.get(real) and touch.kind != PlaceKind.TREE:
            return
        # It may have listed the folder between removing a subfolder and making that again.
        own = self._named_entries.get(real, set())
        ctime, names = ctime_of(touch.path), traces.names_in(touch.path)
        before = self._trace.listings.get(os.fsencode(touch.path), names)
        others = listing_digest(set(before) - own) != listing_digest(set(names) - own)
        if others and not touch.real.startswith(self._renamed):
            self._moved.append(f"{name}/")
        settled = time.time_ns() - ctime > _TICK_NS
        self._reading.listings[name] = (ctime if settled else 0, listing_digest(names))

    def _inherit(self, earlier: Reading) -> None:
        """Adds the paths that this run skipped, as they are now. A change to one has cleared the cache."""
        places, root = self._places, self._places.root
        for name in earlier.paths() - self._reading.paths() - earlier.outputs:
            real = places.real(path := os.path.join(root, name))
            if real not in self._written:
                opened, mark = name in earlier.entries or name in earlier.opened, traces.mark_of(path)
                self._record(name, path, real, opened=opened, mark=mark)
                if _written_during(self._trace, path, mark, self._links):
                    self._moved.append(name)
        for name in earlier.listings.keys() - self._reading.listings.keys():
            self._reading.listings[name] = (0, listing_digest(traces.names_in(os.path.join(root, name))))


def beside_view(
    trace: Trace, places: Places, checkout: str, in_view: Callable[[str], bool], links: LinkedFiles
) -> Reading:
    """Returns what a run in a private view read from the live disk: ignored files, and those outside."""
    reading, moved = Reading.blank(trace.gap), []
    written = {places.real(os.fsdecode(raw)) for raw, how in trace.touches.items() if how & WROTE}
    for raw, how in trace.touches.items():
        path = os.fsdecode(raw)
        if how & WROTE or places.real(path) in written:
            continue
        if f"{path}/".startswith(f"{checkout}/"):
            path = places.root + path[len(checkout) :]
        kind = places.kind(real := places.real(path))
        if kind == PlaceKind.SCRATCH or (kind != PlaceKind.OUTSIDE and in_view(places.shown(real))):
            continue
        name, mark = places.shown(path), traces.mark_of(path)
        (reading.opened if how & OPENED else reading.looked)[name] = mark
        if hashed := links.hash_of(path, mark):
            reading.hashes[name] = hashed
        if how & OPENED and _written_during(trace, path, mark, links):
            moved.append(name)
    return reading._replace(moved=tuple(moved))


def touches_of(trace: Trace, places: Places) -> Iterator[Touch]:
    """Yields what the run did outside scratch folders, with the interpreter of each script it started."""
    for raw, how in trace.touches.items():
        real = places.real(path := os.fsdecode(raw))
        # A link into /proc, such as /etc/mtab, leads to another file for each process.
        if (kind := places.kind(real)) == PlaceKind.SCRATCH or _PROC.search(trace.marks[raw]):
            continue
        yield Touch(path, real, kind, how, trace.marks[raw], now := traces.mark_of(raw))
        if how & STARTED and traces.is_file(now) and (interpreter := _interpreter_of(path)):
            real, mark = places.real(interpreter), traces.mark_of(interpreter)
            yield Touch(interpreter, real, places.kind(real), OPENED, mark, mark)


def _stays_an_input(touch: Touch) -> bool:
    """Says whether a file that the run read and changed is no cache, as when it only ran chmod on it."""
    if touch.how & LOOKED and os.path.islink(touch.path):  # a link that it left may be moved by anyone
        return True
    if touch.kind == PlaceKind.TAGGED or not touch.how & OPENED:
        return False
    if not (traces.is_file(touch.before) and traces.is_file(touch.now)):
        return False
    same_bytes = traces.times_of(touch.before)[1:] == traces.times_of(touch.now)[1:]
    return same_bytes or re.search(_GIT_INDEX, touch.real) is not None


def _is_own_data(touch: Touch) -> bool:
    """Says whether an outside file that the run changed can decide the next run, as a test database does."""
    if not (touch.how & (LOOKED | OPENED) and traces.is_file(touch.now)) or re.search(_CACHE, touch.real):
        return False
    if not traces.times_of(touch.now)[2]:  # an empty file is a lock
        return False
    temporary = touch.real.startswith((f"{os.path.realpath(os.environ.get('TMPDIR') or '/tmp')}/", "/tmp/"))
    # A temporary file that it made has a random name, and one that it adds to is a log.
    if temporary and not touch.real.startswith(os.path.expanduser("~/")):
        return traces.is_file(touch.before) and touch.how & (OPENED | APPENDED) == OPENED
    return bool(touch.how & OPENED) or not traces.is_file(touch.before)


def _interpreter_of(program: str) -> str:
    try:
        with open(program, "rb", buffering=0) as file:
            start = file.read(256)
    except OSError:
        return ""
    words = start[2:].partition(b"\n")[0].split() if start.startswith(b"#!") else []
    return os.fsdecode(words[0]) if words and words[0].startswith(b"/") and b"\0" not in words[0] else ""


def _written_during(trace: Trace, path: str, mark: bytes, links: LinkedFiles) -> bool:
    """Says whether a file was written during the run, by its times, since it has no earlier mark."""
    if not traces.is_file(mark):
        return False
    ctime_ns, mtime, _ = traces.times_of(mark)
    return ctime_ns >= trace.began_ns and (mtime * 1e9 >= trace.began_ns or not links.only_linked(path, mark))
