"""Fingerprints the working tree without trusting, or locking, git's index.

git misses an `assume-unchanged` edit, and one that keeps the size and restores the time.
"""

import marshal
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from epicgate.config.globs import Globs, escape
from epicgate.tree import content as contents
from epicgate.tree.content import SUBMODULE, Content, Entry, blob_id, file_entry
from epicgate.tree.listing import FileListing, list_files
from epicgate.tree.repo import Repo
from epicgate.tree.stamps import Stamp, Stamps, folder_stamp, stamps_of, unreadable, wait_for_tick


class Scan(NamedTuple):
    """Describes every file that git does not ignore, at one moment.

    Callers must not change it, since equal scans may be one object.
    """

    content: Content
    stamps: Stamps
    staged: Content  # the index; a conflicted path has the entry "unmerged"
    # The part of `content` that is not fully checked out. That is no change, but no check can see it.
    absent: Content


class Scanner:
    """Scans the working tree, and hashes a file only when its stamp is new.

    `cached` is what an earlier scanner gave to `keep`.
    """

    def __init__(
        self, repo: Repo, cached: bytes | None, keep: Callable[[bytes], None], skip: str = ""
    ) -> None:
        self.repo = repo
        self._keep = keep
        self._skip = skip
        self._last: tuple[FileListing | None, Scan | None] = None, None
        self._known: dict[str, tuple[Stamp, Entry]] = {}
        # Files whose raw entry differs from the committed one only by line endings or a filter.
        self.equivalent: dict[str, tuple[Entry, Entry]] = {}
        with suppress(EOFError, ValueError, TypeError):  # a damaged cache is only a slower scan
            self._known, self.equivalent = marshal.loads(cached or b"")

    @cached_property
    def algorithm(self) -> str:
        return contents.algorithm_of(self.repo)

    def scan(self) -> Scan:
        last_listing, last_scan = self._last
        listing = list_files(self.repo, self._skip, last_listing)
        stamps = self.stamps(listing.paths)
        if last_scan and listing is last_listing and stamps == last_scan.stamps:
            return last_scan
        if len(self._known) > 2 * len(stamps) + 50_000:
            self._known = {path: known for path, known in self._known.items() if path in stamps}
        scan = Scan(self.entries(stamps), stamps, listing.staged, {})
        all_read = len(scan.content) == len(listing.paths)  # else the stamps do not tell the whole of it
        for path in listing.sparse:
            if path not in scan.content:
                scan.content[path] = scan.staged[path]
                scan.absent[path] = f"absent {scan.staged[path]}"
        if not all_read:
            for path in set(listing.paths) - stamps.keys():
                self._add_nested_repository(scan, path)
        self._last = listing, scan if all_read else None
        return scan

    def stamps(self, paths: Iterable[str]) -> Stamps:
        return stamps_of(self.repo.root, paths)

    def entries(self, stamps: Stamps) -> Content:
        """Returns the mode and blob id of each stamped file, and reads only those whose stamps are new."""
        content: Content = {}
        unknown = []
        for path, stamp in stamps.items():
            known = self._known.get(path)
            if known and known[0] == stamp:
                content[path] = known[1]
            else:
                unknown.append(path)
        if unknown:
            wait_for_tick(stamps[path] for path in unknown)
            for path in unknown:
                if entry := self._hash(path, stamps[path]):
                    content[path] = entry
            # A file that moved while it was read is not remembered.
            for path, stamp in self.stamps(unknown).items():
                if stamp == stamps[path] and path in content:
                    self._known[path] = (stamp, content[path])
            self.save()
        return content

    def on_disk(self, globs: Globs) -> Stamps:
        """Returns the stamps of the files that match, whether git ignores them or not."""
        paths = []
        for root in globs.roots():
            paths.append(root)
            for folder, folders, names in os.walk(self.repo.absolute(root)):
                folders[:] = [name for name in folders if name not in (".git", "node_modules")]
                inside = folder[len(self.repo.root) + 1 :]
                paths += [f"{inside}/{name}" if inside else name for name in (*names, *folders)]
        return self.stamps(globs.select(filter(None, paths)))

    def save(self) -> None:
        """Gives the known hashes to `keep`, for the next scanner."""
        self._keep(marshal.dumps((self._known, self.equivalent)))

    def _hash(self, path: str, stamp: Stamp) -> Entry | None:
        try:
            return file_entry(self.repo.absolute(path), self.algorithm)
        except OSError as error:
            if self.stamps([path]).get(path) != stamp:  # a sibling replaced it just now
                return None
            raise unreadable(path, error) from error

    def _add_nested_repository(self, scan: Scan, path: str) -> None:
        """Adds a submodule or nested repository to the scan as one entry.

        The entry holds its commit when it is clean, and otherwise a digest of all that it holds.
        """
        folder, staged = self.repo.absolute(path), scan.staged.get(path, "")
        commit = None
        if os.path.exists(git_dir := os.path.join(folder, ".git")):
            nested = Repo.at(os.path.realpath(folder), git_dir)
            inside, head = Scanner(nested, None, lambda _: None).scan(), nested.head()
            commit = head if inside.content == contents.content_at(nested, head) else None
        elif not (staged.startswith(SUBMODULE) and os.path.isdir(folder)):
            return
        elif loose := self.on_disk(Globs([f"{escape(path)}/"])):  # git lists none of these
            inside = Scan(self.entries(loose), loose, {}, {})
        else:
            scan.content[path], scan.absent[path] = staged, f"absent {staged}"
            return
        held = commit or blob_id(contents.digest(inside.content).encode(), self.algorithm)
        scan.content[path] = f"{SUBMODULE} {held}"
        scan.stamps[path] = folder_stamp(inside.stamps)
        if inside.absent:
            scan.absent[path] = f"absent {contents.digest(inside.absent)} of {held}"
