"""Follows the links that a command makes, while they stand. Tests make them, read through them and tidy up.

Afterwards such a path leads nowhere, so it could not show whether the file behind it has changed.
"""

import os

from epicgate.system.reads.trace import LOOKED, WROTE

_MOST_HOPS = 40  # the kernel's own limit


class OwnLinks:
    def __init__(self) -> None:
        self.paths: set[bytes] = set()  # where the command may have put a link

    def add(self, path: bytes) -> None:
        """Keeps the path as it was spelled, and as a tool that resolves its folder would spell it."""
        folder, name = os.path.split(path)
        self.paths |= {path, os.path.join(os.path.realpath(folder), name)}

    def follow(self, path: bytes, touch: int) -> list[tuple[bytes, int]]:
        """Returns the touches that stand for this one: a look at each link on its way, and its end."""
        touches = []
        # A write to a link's own name removes or replaces the link, and does not follow it.
        while len(touches) < _MOST_HOPS and (hop := self._hop(path, to_the_end=not touch & WROTE)):
            link, path = hop
            touches.append((link, LOOKED))
        return [*touches, (path, touch)]

    def _hop(self, path: bytes, *, to_the_end: bool) -> tuple[bytes, bytes] | None:
        """Returns a link in the path, and the path with the link's target in its place."""
        link = path if to_the_end else path.rpartition(b"/")[0]
        while link and not (link in self.paths and os.path.islink(link)):
            link = link.rpartition(b"/")[0]
        if not link:
            return None
        target = os.path.join(os.path.realpath(os.path.dirname(link)), os.readlink(link))
        # The link's folder may go too, and then no `..` leads out of it.
        direct = os.path.normpath(target)
        is_same = os.path.realpath(direct) == os.path.realpath(target)
        return link, (direct if is_same else target) + path[len(link) :]
