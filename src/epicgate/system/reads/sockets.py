"""Notices when a command calls a server that it did not start, whose answers no receipt can vouch for."""

import os
from _socket import AF_INET, AF_INET6, AF_UNIX, inet_ntop

UNIX, _IPV4, _IPV6 = (family.to_bytes(2, "little") for family in (AF_UNIX, AF_INET, AF_INET6))
# These answer about users, hosts and logging, and know nothing of the project.
_SYSTEM_SERVICES = (b"/nscd/", b"/systemd/", b"/dbus", b"/sss/", b"/avahi-daemon/", b"/dev/log")
_THIS_MACHINE = ("127.", "::ffff:127.", "0.0.0.0")
_LISTENING = b"0A"


class Sockets:
    """Follows one command's calls of bind and connect. An address is the bytes of a `struct sockaddr`."""

    def __init__(self) -> None:
        self._own_inodes: set[bytes] = set()
        self._own: set[bytes | int] = set()  # Unix addresses and local ports
        self._called: dict[bytes | int, str] = {}  # the same, and remote addresses, each with its name

    def service(self) -> str:
        """Names a server that was called and never turned out to be the command's own."""
        return next((name for key, name in self._called.items() if key not in self._own), "")

    def bind(self, process: int, descriptor: int, address: bytes) -> None:
        if address[:2] == UNIX:
            self._own.add(address)
        else:  # the port is not known yet, and may turn out to be taken
            link = os.readlink(b"/proc/%d/fd/%d" % (process, descriptor))
            self._own_inodes.add(link.removeprefix(b"socket:[").rstrip(b"]"))

    def connect(self, process: int, descriptor: int, address: bytes) -> None:
        family, name = address[:2], address[2:]
        if family == UNIX:
            is_there = name.startswith(b"\0") or os.path.exists(name)
            if is_there and not any(service in name for service in _SYSTEM_SERVICES):
                self._called[address] = os.fsdecode(name.strip(b"\0"))
        elif family in (_IPV4, _IPV6) and _is_tcp(process, descriptor):
            port = int.from_bytes(address[2:4])
            host = inet_ntop(AF_INET, address[4:8]) if family == _IPV4 else inet_ntop(AF_INET6, address[8:24])
            is_local = host.startswith(_THIS_MACHINE) or host in ("::", "::1")
            self._called[port if is_local else address] = f"{host}, port {port}"
            if is_local and port not in self._own and self._own_inodes:
                inodes = _listeners(process, port)
                if inodes and inodes <= self._own_inodes:
                    self._own.add(port)


def _is_tcp(process: int, descriptor: int) -> bool:
    """Resolving any host's name connects UDP sockets, so those do not count."""
    try:
        return b"UDP" not in os.getxattr(b"/proc/%d/fd/%d" % (process, descriptor), "system.sockprotoname")
    except OSError:
        return True


def _listeners(process: int, port: int) -> set[bytes]:
    """Returns the inodes of the sockets that listen on this TCP port."""
    found = set()
    for path in filter(os.path.exists, (f"/proc/{process}/net/tcp", f"/proc/{process}/net/tcp6")):
        with open(path, "rb") as table:
            for _, local, _, state, *rest in map(bytes.split, table):
                if state == _LISTENING and local.endswith(b":%04X" % port):
                    found.add(rest[5])
    return found
