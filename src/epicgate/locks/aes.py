"""Encrypts lock records with AES-256-GCM, and hashes their names with HMAC-SHA-256."""

import hmac
import json
import os
from base64 import b64decode, b64encode

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from epicgate.errors import Unavailable
from epicgate.locks.model import LockEntry

_NONCE = 12


class AesCipher:
    """Implements Cipher. Its encryption key, index key and fingerprint are all derived from one secret."""

    def __init__(self, key: bytes) -> None:
        derived = HKDF(SHA256(), 80, salt=None, info=b"epicgate locks 1").derive(key)
        self._aes = AESGCM(derived[:32])
        self._index_key = derived[32:64]
        self.fingerprint = derived[64:].hex()

    def index(self, name: str) -> str:
        return hmac.digest(self._index_key, name.encode(), "sha256")[:16].hex()

    def encrypt(self, text: str, place: str) -> str:
        nonce = os.urandom(_NONCE)
        return b64encode(nonce + self._aes.encrypt(nonce, text.encode(), place.encode())).decode()

    def decrypt(self, text: str, place: str) -> str:
        try:
            raw = b64decode(text)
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
