"""The folder that holds the history: a bare git repository that shares nothing with the user's.

It is `epicgate-history` in git's common directory. We write loose objects ourselves, so saving runs no git.

    objects/        what the repository's group may read, and copies of committed files
    private/UID/    the objects of files that the group could not read in the tree
    notes/          BLOB.SUFFIX: what git's objects cannot say of a saved file, such as its full mode
    refs/           snapshots and pins

Never list it in the user's `objects/info/alternates`: git would skip writing the objects that it has,
and pruning it would corrupt their repository.
"""

import os
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from epicgate.errors import Unavailable
from epicgate.system.names import unique_name
from epicgate.tree.content import FILE, algorithm_of, blob_id, object_hash
from epicgate.tree.files import replace_file
from epicgate.tree.repo import Repo, alternates

CHUNK = 1 << 20
_LARGEST_COMPRESSED = 4 << 20  # bytes; compressing takes 10 to 30 s a gigabyte


class Objects:
    """Reads and writes the history's files."""

    def __init__(self, repo: Repo, compress: bool = True) -> None:
        self.repo = repo
        self._compress = compress
        self.shared = self.path("objects")
        self.private = self.path("private", str(os.geteuid()))
        self._made: set[str] = set()

    @cached_property
    def algorithm(self) -> str:
        return algorithm_of(self.repo)

    def path(self, *parts: str) -> str:
        return os.path.join(self.repo.history, *parts)

    def file_of(self, name: str) -> str | None:
        """Returns the file of a loose object that this user can read, or None."""
        files = (_loose(area, name) for area in (self.shared, self.private))
        return next(filter(os.path.exists, files), None)

    def is_private(self, name: str) -> bool:
        return self.file_of(name) == _loose(self.private, name)

    def area_for(self, path: str) -> str:
        """Returns `shared` if all who can enter the history can read this file, and else `private`."""
        self.create()
        place, needed = self.repo.absolute(path), stat.S_IROTH
        place = os.path.join(os.path.realpath(os.path.dirname(place)), os.path.basename(place))
        while not self.repo.history.startswith(os.path.join(place, "")):
            with suppress(FileNotFoundError, NotADirectoryError):
                st = os.lstat(place)
                if not st.st_mode & needed << 3 or not (st.st_gid == self._group or st.st_mode & needed):
                    return self.private
            place, needed = os.path.dirname(place), stat.S_IXOTH
        return self.shared

    def add(self, area: str, data: bytes, kind: bytes = b"blob") -> str:
        """Stores one object unless it is there, and returns its id."""
        name = blob_id(data, self.algorithm, kind)
        return name if self.refresh(area, name) else self.add_stream(area, [data], len(data), kind)

    def add_stream(self, area: str, chunks: Iterable[bytes], size: int, kind: bytes = b"blob") -> str:
        """Stores one object in constant memory, and returns its id. Raises EOFError if `size` is not met."""
        self.prepare(area)
        header, partial = b"%s %d\0" % (kind, size), os.path.join(area, f"partial-{unique_name()}")
        level = zlib.Z_BEST_SPEED if self._compress and size <= _LARGEST_COMPRESSED else zlib.Z_NO_COMPRESSION
        hashed, packer = object_hash(self.algorithm, kind, size), zlib.compressobj(level)
        try:
            with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o400), "wb") as file:
                os.fchmod(file.fileno(), 0o440 if area == self.shared else 0o400)
                file.write(packer.compress(header))
                for chunk in chunks:
                    hashed.update(chunk)
                    file.write(packer.compress(chunk))
                    size -= len(chunk)
                file.write(packer.flush())
            if size:
                raise EOFError
            target = _loose(area, hashed.hexdigest())
            self._make_folder(os.path.dirname(target))
            os.replace(partial, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(partial)
        return str(hashed.hexdigest())

    def refresh(self, area: str, name: str) -> bool:
        """Says whether a loose object is there for the readers of `area`, and spares it the next pruning."""
        for file in (_loose(self.shared, name), _loose(area, name)):
            with suppress(OSError):  # another user's is written again, since only its owner may set its time
                if os.path.getsize(file):  # a power cut can leave it empty
                    os.utime(file)
                    return True
        return False

    def text(self, *parts: str) -> str | None:
        """Returns a note or a ref, or None if there is none."""
        try:
            with open(self.path(*parts), encoding="utf-8") as file:
                return file.read()
        except FileNotFoundError:
            return None

    def set_text(self, text: str, *parts: str) -> None:
        """Writes a note or a ref in one step."""
        if self.text(*parts) != text:
            self.create()
            self._write_text(text, *parts)

    def git(self, *args: str, stdin: Iterable[str] = (), borrow: bool = False) -> list[str]:
        """Runs git in the history, and returns its lines. With `borrow`, it also sees the user's objects."""
        self.create()
        theirs = alternates(os.path.join(self.repo.common_dir, "objects")) if borrow else {}
        env = {"GIT_OBJECT_DIRECTORY": self.shared, "GIT_ALTERNATE_OBJECT_DIRECTORIES": ""} | theirs
        bare = Repo(root=self.repo.history, git_dir=self.repo.history, common_dir=self.repo.history)
        lines = "".join(f"{line}\n" for line in stdin)
        return bare.git(*args, stdin=lines.encode(), env=env | {"GIT_NO_REPLACE_OBJECTS": "1"}).splitlines()

    def sizes(self, names: Iterable[str], borrow: bool = False) -> dict[str, int]:
        """Returns the size of each object that git finds. A partial clone fetches nothing for this."""
        asked = set(names)
        command = ("cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)")
        found = map(str.split, self.git(*command, stdin=asked, borrow=borrow) if asked else ())
        return {name: int(size) for name, size in found if size != "missing"}

    def pack(self, names: Iterable[str], borrow: bool = False) -> list[str]:
        """Copies objects into a new pack without compressing them again, and returns the pack's id."""
        if not (wanted := list(names)):
            return []
        command = ("pack-objects", "--quiet", "--window=0", "--delta-base-offset")
        return self.git(*command, self.path("objects", "pack", "pack"), stdin=wanted, borrow=borrow)

    def create(self) -> None:
        """Makes the repository if it is missing. It is safe to race and to kill."""
        if os.path.exists(self.path("HEAD")):
            return
        for folder in ("objects/pack", "refs", "notes", "private"):
            self._make_folder(self.path(folder))
        settings = "[core]\nrepositoryformatversion = 1\nbare = true\n"
        settings += "bigFileThreshold = 4m\npackedGitWindowSize = 8m\npackedGitLimit = 32m\n"  # to stream
        self._write_text(f"{settings}[extensions]\nobjectformat = {self.algorithm}\n", "config")
        self._write_text("ref: refs/heads/none\n", "HEAD")

    def prepare(self, area: str) -> None:
        """Makes an area ready to be written."""
        self.create()
        if area == self.private and area not in self._made:
            os.makedirs(area, 0o700, exist_ok=True)
            os.chmod(area, 0o700)  # again each time, since a `chmod -R` may have opened it
            areas = "".join(f"../private/{user}\n" for user in sorted(os.listdir(self.path("private"))))
            self.set_text(areas, "objects", "info", "alternates")
            self._made.add(area)

    @cached_property
    def _group(self) -> int:
        return os.stat(self.repo.history).st_gid

    def _write_text(self, text: str, *parts: str) -> None:
        self._make_folder(os.path.dirname(self.path(*parts)))
        replace_file(self.path(*parts), FILE, text.encode(), permissions=0o640)

    def _make_folder(self, folder: str) -> None:
        """Makes a folder that the group may use as far as it may use git's objects, and others not at all."""
        if not os.path.isdir(folder):
            self._make_folder(os.path.dirname(folder))
            with suppress(FileExistsError):
                os.mkdir(folder, 0o770)
                os.chmod(folder, os.stat(os.path.join(self.repo.common_dir, "objects")).st_mode & 0o2770)


def _loose(area: str, name: str) -> str:
    """Returns where a loose object lies in an area."""
    return os.path.join(area, name[:2], name[2:])


def inflate(path: str) -> Iterator[bytes]:
    """Yields a loose object's header, and then its bytes in chunks."""
    unpacker, pending, in_header = zlib.decompressobj(), b"", True
    with open(path, "rb") as file, suppress(zlib.error):
        while not unpacker.eof:
            packed = unpacker.unconsumed_tail or file.read(CHUNK >> 4)
            pending += unpacker.decompress(packed, CHUNK)
            if not packed and (in_header or not pending):
                break
            if in_header and b"\0" in pending:
                header, _, pending = pending.partition(b"\0")
                in_header = False
                yield header
            if not in_header:
                yield pending
                pending = b""
    if not unpacker.eof:
        raise Unavailable(f"The saved file {path} is damaged.", "Put back a copy of it, or delete it.")
