"""Manages the lock service's bearer tokens. Each owner has one, and only its hash is stored."""

import hashlib
import secrets
from enum import StrEnum
from typing import NamedTuple

from epicgate.errors import Invalid, did_you_mean
from epicgate.locks.direct import DirectLocks
from epicgate.locks.model import LockRefused, RecordKind, RefusalReason, utc_time
from epicgate.locks.requests import check_name
from epicgate.locks.transaction import LockTransaction

DEFAULT_LIFE = 30 * 86_400.0
LONGEST_LIFE = 366 * 86_400.0
DEFAULT_OVERLAP = 60.0
LONGEST_OVERLAP = 3_600.0


class Role(StrEnum):
    """Says what a token's owner may do."""

    WORKER = "worker"  # may do everything except break a lease
    AUDITOR = "auditor"  # may only read
    COORDINATOR = "coordinator"  # may do everything


class Token(NamedTuple):
    """Describes a token, without its secret. `life` is in seconds, and is 0 once the token is replaced."""

    digest: str
    owner: str
    role: str  # a Role
    expires_at: float
    life: float


def issue(locks: DirectLocks, owner: str, role: str, life: float, rotate_line: str) -> tuple[str, Token]:
    """Creates the owner's token, and returns its secret and its record.

    If the owner already has one, the refusal suggests the command `rotate_line`.
    """
    check_name(owner, "An owner")
    if role not in list(Role):
        raise Invalid(f"There is no role '{role}'.{did_you_mean(role, Role)}", f"Use: {', '.join(Role)}")
    with locks.transaction() as transaction:
        earlier = _tokens_of(transaction, owner)
        if any(token.expires_at > transaction.now for token in earlier):
            raise LockRefused(
                RefusalReason.HAS_TOKEN, f"{owner} already has a token.", f"Replace it: {rotate_line}"
            )
        for token in earlier:
            transaction.delete(RecordKind.TOKEN, token.digest)
        return _mint(transaction, owner, role, life, "issued")


def rotate(locks: DirectLocks, owner: str, overlap: float, life: float | None) -> tuple[str, Token]:
    """Replaces the owner's token, and returns the new secret and its record.

    The replaced token works for `overlap` seconds more, and any before it ends now.
    """
    if overlap > LONGEST_OVERLAP:
        raise Invalid(f"The overlap is at most {LONGEST_OVERLAP:g} seconds.", "Choose a shorter one.")
    with locks.transaction() as transaction:
        *older, last = _require(transaction, owner)
        for token in older:
            transaction.delete(RecordKind.TOKEN, token.digest)
        # With no life of its own, it sorts before its successor.
        transaction.put(
            RecordKind.TOKEN,
            last.digest,
            last._replace(expires_at=min(last.expires_at, transaction.now + overlap), life=0),
        )
        return _mint(transaction, owner, last.role, last.life if life is None else life, "rotated")


def revoke(locks: DirectLocks, owner: str) -> None:
    """Ends all of the owner's tokens at once."""
    with locks.transaction() as transaction:
        for token in _require(transaction, owner):
            transaction.delete(RecordKind.TOKEN, token.digest)
        transaction.log("token.revoked", f"The token of {owner} was revoked.", owner=owner)


def current(locks: DirectLocks) -> list[Token]:
    """Returns the tokens that have neither expired nor been replaced, sorted by owner."""
    with locks.reading() as records:
        live = [
            token
            for token in records.all(RecordKind.TOKEN, Token)
            if token.life and token.expires_at > records.now
        ]
    return sorted(live, key=lambda token: token.owner)


def authenticate(locks: DirectLocks, secret: str) -> Token | None:
    """Returns the unexpired token that has this secret, or None."""
    with locks.reading() as records:
        token = records.get(RecordKind.TOKEN, _digest(secret), Token)
        return token if token and token.expires_at > records.now else None


def _mint(transaction: LockTransaction, owner: str, role: str, life: float, how: str) -> tuple[str, Token]:
    if not 0 < life <= LONGEST_LIFE:
        raise Invalid(f"A token lasts more than 0 and at most {LONGEST_LIFE:.0f} seconds.", "Change --ttl.")
    secret = f"egt_{secrets.token_hex(32)}"
    token = Token(_digest(secret), owner, role, transaction.now + life, life)
    transaction.put(RecordKind.TOKEN, token.digest, token)
    message = f"The {role} token of {owner} was {how}, until {utc_time(token.expires_at)}."
    transaction.log(f"token.{how}", message, owner=owner, role=role)
    return secret, token


def _digest(secret: str) -> str:
    """Hashes a secret. Its 256 random bits need no salt and no slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _tokens_of(transaction: LockTransaction, owner: str) -> list[Token]:
    """Returns the owner's tokens, with the current one last."""
    return sorted(
        (token for token in transaction.all(RecordKind.TOKEN, Token) if token.owner == owner),
        key=lambda t: t.life,
    )


def _require(transaction: LockTransaction, owner: str) -> list[Token]:
    """Returns the owner's tokens, with the current one last. Raises Invalid if there are none."""
    if tokens := _tokens_of(transaction, owner):
        return tokens
    owners = {token.owner for token in transaction.all(RecordKind.TOKEN, Token)}
    raise Invalid(f"{owner} has no token.{did_you_mean(owner, owners)}", "Issue one with token.issue.")
