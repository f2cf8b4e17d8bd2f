"""Records each new version of a file in the log, with who may have written it. The hook loads this module."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property, lru_cache, partial

from epicgate.config.globs import Globs
from epicgate.history.log import EDITS, REWRITES, TOOLS, Kind, Log, LoggedOperation, Version
from epicgate.history.store import Store
from epicgate.state.folder import StateFolder
from epicgate.state.records import HOLDING, Board, Card
from epicgate.tree.content import Content, Entry, cached_content
from epicgate.tree.files import is_spelled_so
from epicgate.tree.stamps import Stamp, Stamps, stamps_of, unpack

HOOK_SAVES = 32 << 20  # bytes; the hook leaves a larger file to the card's next snapshot
_CLOCK_SLACK = 0.02  # seconds; file times come from a coarser clock
_ATTEMPTS = 3  # at a file that keeps changing; the next command will find it


class VersionRecorder:
    """Adds files to one epic's log. It asks for HEAD once, so make a new one after a wait."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.repo = board.db.folder.repo
        self.store = Store(self.repo)
        self.log = Log(board.db, board.epic.worktree, board.epic.id)
        self.links: list[tuple[Globs, Card]] = []  # what each card reaches through links of its own
        self._pulls_recorded = False
        self._newly_committed: set[str] = set()

    @cached_property
    def start(self) -> Content:
        """Returns the tree as the epic began."""
        return _content(self.board.db.folder, "start", self.board.origin.snapshot)

    @cached_property
    def base(self) -> Content:
        """Returns what HEAD held as the epic began."""
        return _content(self.board.db.folder, "base", self.board.origin.base)

    @cached_property
    def head(self) -> str | None:
        return self.repo.head()

    @cached_property
    def committed(self) -> Content:
        """Returns what HEAD holds."""
        return _content(self.board.db.folder, "head", self.head)

    @cached_property
    def working(self) -> list[Card]:
        return [card for card in self.board.cards(*HOLDING) if card.working]

    def record(
        self,
        paths: Iterable[str],
        operation: LoggedOperation | None = None,
        read: Callable[[str], Entry | None] | None = None,
        old: Collection[str] = (),
    ) -> None:
        """Saves the files, and logs each that has changed: as the operation's doing, or else as found.

        `read` gives a file's entry in place of saving it. A file in `old` that the log has
        never seen, such as an ignored one, is no card's work.
        """
        left = list(paths)
        for _ in range(_ATTEMPTS):
            if not left:
                return
            stamps = self.stamps(left)
            entries = {path: (read or self.store.save)(path) for path in stamps}
            last = {path: versions[-1].entry for path, versions in self.log.versions(left).items()}
            fresh = (path for path in stamps if not predates(stamps[path], self.board.epic.started_at))
            if not operation and any(last.get(path) != entries.get(path) for path in (*last, *fresh)):
                self.record_pulls()
            with self.board.db.transaction():
                # Under the lock, so that an older reading never lands after a newer one.
                now = self.stamps(left)
                steady = {path: entries.get(path) for path in left if now.get(path) == stamps.get(path)}
                self.add(steady, operation, stamps, old)
            left = [path for path in left if path not in steady]

    def add(
        self,
        entries: Mapping[str, Entry | None],
        operation: LoggedOperation | None = None,
        stamps: Mapping[str, Stamp] = {},
        old: Collection[str] = (),
    ) -> None:
        """Logs those of the entries that are new. Call it in a transaction."""
        for asked in ("working", "_running", "_unfinished"):  # a card may have been claimed since
            self.__dict__.pop(asked, None)
        known, found = self.log.versions(entries), None
        for path, entry in entries.items():
            versions = known.get(path, [])
            if operation and operation.kind in (*EDITS, *TOOLS, Kind.PULL):
                self._credit(path, versions, operation)
            if versions and versions[-1].entry == entry:
                continue
            if by := operation or self._killed_rewrite(path, entry, versions):
                version = self._made_by(by, path, entry, versions)
            else:
                older = path in old and not versions
                version = Version(entry) if older else self._found(path, entry, versions, stamps.get(path))
                if not version.operation:
                    found = found or self.log.begin(Kind.OUTSIDE, ended=True)
                    version = version._replace(operation=found.id)
            self.log.save(path, version)

    def end(self, operation: LoggedOperation) -> None:
        """Ends an operation. After a pull, the commits up to HEAD count as recorded."""
        data = {"head": self.repo.head()} if operation.kind == Kind.PULL else operation.data
        self.log.end(operation._replace(data=data))

    def record_pulls(self) -> None:
        """Logs what commits from elsewhere have changed since this was last done."""
        if not self._pulls_recorded:
            from epicgate.history.pulls import record_pulls

            self._pulls_recorded = True
            self._newly_committed = record_pulls(self)

    def stamps(self, paths: Iterable[str]) -> Stamps:
        """Returns the stamps of those files that exist, under exactly these names."""
        root, stamps = self.repo.root, stamps_of(self.repo.root, paths)
        if not os.path.lexists(f"{root}/.GIT"):
            return stamps
        return {path: stamp for path, stamp in stamps.items() if is_spelled_so(root, path)}

    def claimed_at(self, card: Card) -> float:
        claim = self.board.db.row("SELECT at FROM events WHERE id = ?", card.claimed)
        return float(claim["at"]) if claim else self.board.epic.started_at

    def holder(self, path: str) -> Card | None:
        """Returns the card at work that owns the file."""
        return next((card for card in self.working if card.globs.matches(path)), None)

    def _found(self, path: str, entry: Entry | None, versions: list[Version], stamp: Stamp | None) -> Version:
        """Returns a version that nobody was seen to make, with all who may have."""
        owner = self.holder(path)
        holder = owner or next((card for targets, card in self.links if targets.matches(path)), None)
        if holder:
            cards = [holder.id]
        elif self.board.shared.matches(path):
            cards = [card.id for card in self.working if card.owns or card.id in self._running]
        else:
            earlier = {card for version in versions for card in version.authors}
            cards = [card for card in self._running if card in earlier]
        running = [card for card in cards if card in self._running]
        unhooked = [card for card in cards if not self._is_hooked(card, or_programs=bool(running))]
        # The hook may have passed over a file that it has never saved, or a large one.
        if holder and not running and (not versions or (stamp and unpack(stamp).size > HOOK_SAVES)):
            unhooked = cards
        authors = tuple(dict.fromkeys([*running, *unhooked]))
        program = self._running[running[0]].id if running and len(running) == len(authors) else 0
        committed = self._in_head(path, entry, versions)
        return Version(entry, authors, tuple(cards), owner and owner.id, committed, operation=program)

    def _made_by(
        self, operation: LoggedOperation, path: str, entry: Entry | None, versions: list[Version]
    ) -> Version:
        if operation.kind == Kind.PULL:
            return Version(entry, operation=operation.id)
        card, holder = operation.card, self.holder(path)
        whole_tree = "" in operation.data.get("named", ())
        if whole_tree and operation.kind == Kind.CHECKOUT and path not in operation.data["named"]:
            card = None  # a stash or a branch may hold anyone's lines
        authors = (card,) if card else ()
        if operation.kind in TOOLS and holder:  # its worker may have edited the file meanwhile
            authors = () if self._is_hooked(holder.id) else (holder.id,)
        undoes = card and operation.kind in REWRITES
        cards = authors if undoes or not holder else tuple({*authors, holder.id})
        others = any(version.authors not in ((), authors) for version in versions)
        asks_head = operation.kind in TOOLS or (operation.kind == Kind.EDIT and holder and others)
        committed = self._in_head(path, entry, versions) if asks_head or whole_tree else None
        owner = holder.id if holder and holder.id in cards else None
        return Version(entry, authors, cards, owner, committed, card, operation.id)

    def _credit(self, path: str, versions: list[Version], operation: LoggedOperation) -> None:
        """Gives the operation the changes that another command found while it ran."""
        for at, version in enumerate(versions):
            if version.id <= operation.since or version.operation == operation.id:
                continue
            wipe = version.entry == version.committed
            if version.kind in (Kind.OUTSIDE, Kind.PROGRAM) and (not wipe or version is versions[-1]):
                version = self._made_by(operation, path, version.entry, versions[:at])._replace(id=version.id)
            elif version.kind in EDITS and operation.kind in EDITS and operation.card:  # two calls overlapped
                authors = tuple(dict.fromkeys([*version.authors, operation.card]))
                version = version._replace(authors=authors, cards=authors)
            self.log.save(path, version)

    def _killed_rewrite(
        self, path: str, entry: Entry | None, versions: list[Version]
    ) -> LoggedOperation | None:
        """Returns the operation that meant to write this version, if it has not recorded that yet."""
        for operation in self._unfinished:
            meant = operation.data.get("files", {}).get(path, False) == entry
            if meant and not (versions and versions[-1].id > operation.since):
                return operation
        return None

    def _in_head(self, path: str, entry: Entry | None, versions: list[Version]) -> Entry | None:
        """Returns what HEAD held when the file was changed to `entry`."""
        if not versions:  # a first change can lose nothing
            return None
        held = self.committed.get(path)
        # A change that was then committed with plain git also leaves the file as HEAD has it.
        if held == entry and path in self._newly_committed and all(each.entry != entry for each in versions):
            return versions[-1].entry
        return held

    def _is_hooked(self, card: str, or_programs: bool = False) -> bool:
        """Says whether an edit by the card's worker would have been seen, or it has no worker to make one."""
        last = self.log.last(*EDITS, Kind.CLAIM, Kind.EXIT, card=card, ended=True)
        if last and last.kind != Kind.CLAIM:
            return True
        return or_programs and self.log.last(Kind.PROGRAM, card=card, ended=True) is not None

    @cached_property
    def _running(self) -> dict[str, LoggedOperation]:
        """Returns the program that each card's agent is running."""
        newest = (self.log.last(Kind.PROGRAM, Kind.CLAIM, Kind.EXIT, card=card.id) for card in self.working)
        return {each.card: each for each in newest if each and each.card and not each.ended}

    @cached_property
    def _unfinished(self) -> list[LoggedOperation]:
        return self.log.operations(*REWRITES, Kind.PULL, ended=False)


@lru_cache(maxsize=8)
def _content(state: StateFolder, name: str, commit: str | None) -> Content:
    return cached_content(state.repo, commit, state.cached(name), partial(state.cache, name))


def predates(stamp: Stamp, moment: float) -> bool:
    """Says whether a file was last written before a moment."""
    return unpack(stamp).ctime_ns / 1e9 < moment - _CLOCK_SLACK
