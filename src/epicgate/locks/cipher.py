"""Defines what a lock store needs of encryption, and the cipher that it uses when no key is set."""

from typing import Protocol

from epicgate.locks.model import LockEntry


class Cipher(Protocol):
    """Encrypts a lock store's records and history, and hides the names that they are stored under."""

    @property
    def fingerprint(self) -> str | None:
        """Identifies the key without revealing it. It is None if there is no key."""

    def index(self, name: str) -> str:
        """Returns the name under which a record is stored and looked up."""

    def encrypt(self, text: str, place: str) -> str:
        """Encrypts the text and binds it to `place`, so that it cannot be passed off as another row."""

    def decrypt(self, text: str, place: str) -> str:
        """Reverses `encrypt`. Raises Unavailable if the text was damaged, altered or moved."""

    def conceal(self, entry: LockEntry) -> LockEntry:
        """Encrypts a history entry, but leaves enough to replay the history without the key."""

    def reveal(self, entry: LockEntry) -> LockEntry:
        """Reverses `conceal`. An entry that is not encrypted is returned as it is."""


class NoCipher:
    """Leaves everything as it is, for a store that has no key."""

    fingerprint: str | None = None

    def index(self, name: str) -> str:
        return name

    def encrypt(self, text: str, place: str) -> str:
        return text

    def decrypt(self, text: str, place: str) -> str:
        return text

    def conceal(self, entry: LockEntry) -> LockEntry:
        return entry

    def reveal(self, entry: LockEntry) -> LockEntry:
        return entry
