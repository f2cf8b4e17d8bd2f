"""Finds the key for encryption at rest. Without one, `cryptography` is never imported."""

import os

from epicgate.errors import GateError, Invalid, Unavailable
from epicgate.locks.cipher import Cipher, NoCipher
from epicgate.locks.model import missing_extra
from epicgate.state.workspace import Workspace

KEY, KEY_FILE = "EPICGATE_LOCKS_KEY", "EPICGATE_LOCKS_KEY_FILE"
_SHORTEST = 32
_MAKE_ONE = "Make one with: openssl rand -hex 32"


def find_cipher(workspace: Workspace) -> Cipher:
    """Returns the cipher for the key in the environment, or NoCipher if no key is set."""
    secret, file = os.environ.get(KEY), os.environ.get(KEY_FILE)
    if secret and file:
        raise Invalid(f"Both {KEY} and {KEY_FILE} are set.", "Unset one of them.")
    if not (secret or file):
        return NoCipher()
    key = (_read(workspace, file) if file else os.fsencode(secret or "")).strip()
    if len(key) < _SHORTEST:
        raise Invalid(f"The key in {KEY_FILE if file else KEY} is under {_SHORTEST} characters.", _MAKE_ONE)
    try:
        from epicgate.locks.aes import AesCipher
    except ImportError:
        raise missing_extra("encryption", "A key for the locks") from None
    return AesCipher(key)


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
