"""Encrypts the locks at rest, if a key is set. Without one, `cryptography` is never imported."""

import json
import os
from binascii import a2b_base64, b2a_base64

from epicgate.errors import GateError, Invalid, Unavailable
from epicgate.locks.model import LockEntry, missing_extra
from epicgate.state.workspace import Workspace

_NONCE = 12

KEY, KEY_FILE = "EPICGATE_LOCKS_KEY", "EPICGATE_LOCKS_KEY_FILE"
_SHORTEST = 32
_MAKE_ONE = "Make one with: openssl rand -hex 32"


class Cipher:
    """Encrypts a lock store's records and history. This base class is for no key, and changes nothing."""

    fingerprint: str | None = None  # identifies the key without revealing it

    def index(self, name: str) -> str:
        """Returns the name under which a record is stored and looked up."""
        return name

    def encrypt(self, text: str, place: str) -> str:
        """Encrypts the text and binds it to `place`, so that it cannot be passed off as another row."""
        return text

    def decrypt(self, text: str, place: str) -> str:
        """Reverses `encrypt`. Raises Unavailable if the text was damaged, altered or moved."""
        return text

    def conceal(self, entry: LockEntry) -> LockEntry:
        """Encrypts a history entry, but leaves enough to replay the history without the key."""
        return entry

    def reveal(self, entry: LockEntry) -> LockEntry:
        """Reverses `conceal`. An entry that is not encrypted is returned as it is."""
        return entry


class AesCipher(Cipher):
    """Uses AES-256-GCM, and HMAC-SHA-256 for names. Both keys and the fingerprint come from one secret."""

    def __init__(self, key: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        derived = HKDF(SHA256(), 80, salt=None, info=b"epicgate locks 1").derive(key)
        self._aes = AESGCM(derived[:32])
        self._index_key = derived[32:64]
        self.fingerprint = derived[64:].hex()

    def index(self, name: str) -> str:
        import hmac

        return hmac.digest(self._index_key, name.encode(), "sha256")[:16].hex()

    def encrypt(self, text: str, place: str) -> str:
        nonce = os.urandom(_NONCE)
        return b2a_base64(
            nonce + self._aes.encrypt(nonce, text.encode(), place.encode()), newline=False
        ).decode()

    def decrypt(self, text: str, place: str) -> str:
        from cryptography.exceptions import InvalidTag

        try:
            raw = a2b_base64(text)
            return self._aes.decrypt(raw[:_NONCE], raw[_NONCE:], place.encode()).decode()
        except (InvalidTag, ValueError):
            raise Unavailable(
                f"The lock record {place} does not decrypt: it was damaged or altered.",
                "Restore the database from a backup.",
            ) from None

    def conceal(self, entry: LockEntry) -> LockEntry:
        data = {
            name: self.index(value) for name, value in entry.data.items() if name in ("resource", "owner")
        }
        sealed = self.encrypt(json.dumps([entry.message, entry.data]), entry.kind)
        shown = {**data, "fence": entry.data.get("fence"), "sealed": sealed}
        return entry._replace(message="Encrypted.", data=shown)

    def reveal(self, entry: LockEntry) -> LockEntry:
        if "sealed" not in entry.data:
            return entry
        message, data = json.loads(self.decrypt(entry.data["sealed"], entry.kind))
        return entry._replace(message=message, data=data)


def find_cipher(workspace: Workspace) -> Cipher:
    """Returns the cipher for the key in the environment, which changes nothing if no key is set."""
    secret, file = os.environ.get(KEY), os.environ.get(KEY_FILE)
    if secret and file:
        raise Invalid(f"Both {KEY} and {KEY_FILE} are set.", "Unset one of them.")
    if not (secret or file):
        return Cipher()
    key = (_read(workspace, file) if file else os.fsencode(secret or "")).strip()
    if len(key) < _SHORTEST:
        raise Invalid(f"The key in {KEY_FILE if file else KEY} is under {_SHORTEST} characters.", _MAKE_ONE)
    try:
        return AesCipher(key)
    except ImportError:
        raise missing_extra("encryption", "A key for the locks") from None


def check_key(cipher: Cipher, fingerprint: str | None) -> None:
    """Raises Unavailable unless the cipher has the key that the store was first written with.

    With another key every name would hash differently, and a held resource would look free.
    """
    if cipher.fingerprint == fingerprint:
        return
    if fingerprint is None:
        raise Unavailable(
            "A key is set, but these locks were first used without one.",
            f"Unset {KEY} and {KEY_FILE}, or move everyone to a new store: "
            "another EPICGATE_LOCKS_PROJECT for PostgreSQL, another EPICGATE_STATE for local locks.",
        )
    problem = "the key that is set is the wrong one" if cipher.fingerprint else "no key is set"
    raise Unavailable(f"These locks are encrypted, and {problem}.", f"Put their key in {KEY} or {KEY_FILE}.")


def _read(workspace: Workspace, file: str) -> bytes:
    """Reads the key file, and refuses one that lies inside the repository."""
    path = os.path.realpath(os.path.join(workspace.cwd, os.path.expanduser(file)))
    try:
        with open(path, "rb") as opened:
            key = opened.read(4096)
    except OSError as error:
        # Not the path, which may be the key itself in the wrong variable.
        raise Unavailable(
            f"Cannot read the file that {KEY_FILE} names: {error.strerror}.", "Check the path and its mode."
        ) from None
    try:
        inside = workspace.repo.relative(path, "") is not None
    except GateError:  # a server needs no repository
        inside = False
    if inside:
        raise Invalid(
            f"The key file {path} is inside the repository, where it could be committed.",
            f"Move it out, and point {KEY_FILE} at it.",
        )
    return key
