"""Follows the links that a command makes, while they stand. Tests make them, read through them and tidy up.

Afterwards such a path leads nowhere, so it could not show whether the file behind it has changed.
"""

import os

from epicgate.system.reads.trace import LOOKED

_MOST_LINKS = 40  # the kernel's own limit
_PER_PROCESS = (b"/proc/", b"/dev/fd", b"/dev/std")  # these would lead to the listener's own files


class OwnLinks:
    """Knows the links by their last names, which stay when a folder is renamed or spelled another way."""

    def __init__(self) -> None:
        self.names: set[bytes] = set()

    def follow(self, path: bytes, touch: int, *, to_the_end: bool) -> list[tuple[bytes, int]]:
        """Returns the touches that stand for this one: a look at each link on its way, and its end."""
        if self.names:  # any path may lead to one, through a link that was already there
            links, end = _resolve(path, to_the_end)
            if not self.names.isdisjoint(map(os.path.basename, links)):
                return [*((link, LOOKED) for link in links), (end, touch)]
        return [(path, touch)]


def _resolve(path: bytes, to_the_end: bool) -> tuple[list[bytes], bytes]:
    """Returns the links on a path's way, and where it leads."""
    links: list[bytes] = []
    reached, ahead = b"", path.split(b"/")
    while ahead:
        name = ahead.pop(0)
        here = b"%s/%s" % (reached, name)
        may_follow = (ahead or to_the_end) and len(links) < _MOST_LINKS and not here.startswith(_PER_PROCESS)
        if name == b"..":
            reached = reached.rpartition(b"/")[0]
        elif name in (b"", b"."):
            continue
        elif may_follow and os.path.islink(here):
            links.append(here)
            target = os.readlink(here)
            ahead[:0] = target.split(b"/")
            reached = b"" if target.startswith(b"/") else reached
        else:
            reached = here
    return links, reached or b"/"
