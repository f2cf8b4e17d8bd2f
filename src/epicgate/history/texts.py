"""Turns a file's saved versions into woven lines, and a choice of lines back into a saved version."""

import marshal
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import compress

from epicgate.history.merge import common_lines, lines_of
from epicgate.history.pulls import checked_out
from epicgate.history.store import Store
from epicgate.history.weave import Choice, WovenLine, weave_in, with_choice
from epicgate.tree.content import EXECUTABLE, FILE, LINK, SUBMODULE, Entry, blob_of, digest, mode_of

LARGEST_TEXT = 8 << 20  # bytes; a larger file is one line, as a binary one is

# No text holds a NUL, so these stand for what a file has besides lines.
_IS_EXECUTABLE, _IS_EMPTY = b"\0*\n", b"\0\n"
_WHOLE = re.compile(rb"\0(\d+ \w+)\n")


class Texts:
    """Reads and builds the versions of one file. The first entry is the file in the `base` commit."""

    def __init__(self, store: Store, path: str, base: str | None, entries: Sequence[Entry | None]) -> None:
        self._store = store
        self._path = path
        self._base = base
        self._entries = list(entries)
        self._align = partial(common_lines, store.repo)
        self.weave = self._weave()

    def with_commit(self, commit: str | None, entry: Entry | None) -> list[WovenLine]:
        """Returns the weave with the file in a commit as one more version."""
        return weave_in(self.weave, len(self._entries), self._committed(commit, entry), self._align)

    def entry_of(self, lines: Sequence[WovenLine]) -> Entry | None:
        """Saves a file of these lines. Of several versions that are not text, the one that is gone wins."""
        texts = [line.text for line in lines if not line.text.startswith(b"\0")]
        mode = EXECUTABLE if any(line.text == _IS_EXECUTABLE for line in lines) else FILE
        wholes = [line for line in lines if _WHOLE.match(line.text)]
        if wholes:
            whole = min(wholes, key=lambda line: (line.is_in(len(self._entries) - 1), -line.flips[-1]))
            entry = whole.text[1:-1].decode()
            return f"{mode} {blob_of(entry)}" if mode_of(entry) == FILE else entry
        if not texts and not any(line.text == _IS_EMPTY for line in lines):
            return None
        # A line that once ended the file gets a line ending if another now follows.
        ending = b"\r\n" if texts and texts[0].endswith(b"\r\n") else b"\n"
        ended = [text if text.endswith(b"\n") else text + ending for text in texts[:-1]]
        like = next(filter(None, reversed(self._entries[1:])), None)
        return self._store.put(self._path, b"".join([*ended, *texts[-1:]]), like, mode)

    def prepare(self, choice: Choice) -> Entry | None:
        """Saves a version that we are about to write, and its lines, so that no diff must guess them."""
        entry = self.entry_of(list(compress(self.weave, choice)))
        self._store.cache(self._cache_name("choice", [*self._entries, entry]), bytes(choice))
        return entry

    def _weave(self) -> list[WovenLine]:
        """Weaves the versions, going on from a cache, since each may cost a run of git."""
        entries, name = self._entries, self._cache_name("weave")
        done, weave = 0, []
        with suppress(EOFError, ValueError, TypeError):  # a damaged cache is only a slower start
            woven, texts, flips = marshal.loads(self._store.cached(name))
            if woven == entries[: len(woven)]:
                done, weave = len(woven), list(map(WovenLine, texts, flips))
        for number in range(done, len(entries)):
            if number and entries[number] == entries[number - 1]:
                continue
            lines = self._lines(entries[number]) if number else self._committed(self._base, entries[0])
            choice = list(map(bool, self._store.cached(self._cache_name("choice", entries[: number + 1]))))
            if len(choice) == len(weave) and lines == [line.text for line in compress(weave, choice)]:
                weave = with_choice(weave, number, choice)
            else:
                weave = weave_in(weave, number, lines, self._align)
        if done < len(entries):
            columns = [line.text for line in weave], [line.flips for line in weave]
            self._store.cache(name, marshal.dumps((entries, *columns)))
        return weave

    def _committed(self, commit: str | None, entry: Entry | None) -> list[bytes]:
        """Returns the lines of a committed file, as git would check it out."""
        as_on_disk = entry in self._entries[1:2] or (commit != self._base and entry in self._entries[1:])
        if commit and entry and not as_on_disk and mode_of(entry) in (FILE, EXECUTABLE):
            blobs = {blob_of(each) for each in (entry, self._entries[1]) if each}
            if max(self._store.sizes(blobs).values(), default=0) <= LARGEST_TEXT:
                entry = checked_out(self._store, commit, self._path, entry)
        return self._lines(entry)

    def _lines(self, entry: Entry | None) -> list[bytes]:
        if entry is None:
            return []
        mode, blob = mode_of(entry), blob_of(entry)
        if mode in (LINK, SUBMODULE):
            return [f"\0{entry}\n".encode()]
        data = self._store.read_small([blob], LARGEST_TEXT).get(blob, b"\0")
        lines = [f"\0{FILE} {blob}\n".encode()] if b"\0" in data else lines_of(data) or [_IS_EMPTY]
        return [_IS_EXECUTABLE, *lines] if mode == EXECUTABLE else lines

    def _cache_name(self, kind: str, entries: object = None) -> str:
        return f"{kind}-{digest({self._path: entries})[:32]}"
