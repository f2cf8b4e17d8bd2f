"""The lock service's bearer tokens: one for each owner, kept only as a hash."""

import hashlib
import secrets
from typing import NamedTuple

from epicgate.errors import Invalid, did_you_mean
from epicgate.locks.direct import DirectLocks
from epicgate.locks.model import LockRefused, moment
from epicgate.locks.requests import check_name
from epicgate.locks.transaction import LockTransaction

WORKER, AUDITOR, COORDINATOR = ROLES = ("worker", "auditor", "coordinator")
DEFAULT_LIFE = 30 * 86_400.0
LONGEST_LIFE = 366 * 86_400.0
DEFAULT_OVERLAP = 60.0
LONGEST_OVERLAP = 3_600.0


class Token(NamedTuple):
    digest: str
    owner: str
    role: str
    expires_at: float
    life: float


def issue(ledger: DirectLocks, owner: str, role: str, life: float, rotate_line: str) -> tuple[str, Token]:
    check_name(owner, "An owner")
    if role not in ROLES:
        raise Invalid(f"There is no role '{role}'.{did_you_mean(role, ROLES)}", f"Use: {', '.join(ROLES)}")
    with ledger.book() as book:
        earlier = _tokens_of(book, owner)
        if any(token.expires_at > book.now for token in earlier):
            raise LockRefused("has-token", f"{owner} already has a token.", f"Replace it: {rotate_line}")
        for token in earlier:
            book.delete("token", token.digest)
        return _mint(book, owner, role, life, "issued")


def rotate(ledger: DirectLocks, owner: str, overlap: float, life: float | None) -> tuple[str, Token]:
    """The last token works for `overlap` seconds more, and any before it ends now."""
    if overlap > LONGEST_OVERLAP:
        raise Invalid(f"The overlap is at most {LONGEST_OVERLAP:g} seconds.", "Choose a shorter one.")
    with ledger.book() as book:
        *older, last = _require(book, owner)
        for token in older:
            book.delete("token", token.digest)
        # With no life of its own, it sorts before its successor.
        book.put(
            "token", last.digest, last._replace(expires_at=min(last.expires_at, book.now + overlap), life=0)
        )
        return _mint(book, owner, last.role, last.life if life is None else life, "rotated")


def revoke(ledger: DirectLocks, owner: str) -> None:
    with ledger.book() as book:
        for token in _require(book, owner):
            book.delete("token", token.digest)
        book.log("token.revoked", f"The token of {owner} was revoked.", owner=owner)


def current(ledger: DirectLocks) -> list[Token]:
    with ledger.shelf() as shelf:
        live = [token for token in shelf.all("token", Token) if token.life and token.expires_at > shelf.now]
    return sorted(live, key=lambda token: token.owner)


def authenticate(ledger: DirectLocks, secret: str) -> Token | None:
    with ledger.shelf() as shelf:
        token = shelf.get("token", _digest(secret), Token)
        return token if token and token.expires_at > shelf.now else None


def _mint(book: LockTransaction, owner: str, role: str, life: float, how: str) -> tuple[str, Token]:
    if not 0 < life <= LONGEST_LIFE:
        raise Invalid(f"A token lasts more than 0 and at most {LONGEST_LIFE:.0f} seconds.", "Change --ttl.")
    secret = f"egt_{secrets.token_hex(32)}"
    token = Token(_digest(secret), owner, role, book.now + life, life)
    book.put("token", token.digest, token)
    message = f"The {role} token of {owner} was {how}, until {moment(token.expires_at)}."
    book.log(f"token.{how}", message, owner=owner, role=role)
    return secret, token


def _digest(secret: str) -> str:
    """256 random bits need no salt and no slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _tokens_of(book: LockTransaction, owner: str) -> list[Token]:
    """The current one last."""
    return sorted((token for token in book.all("token", Token) if token.owner == owner), key=lambda t: t.life)


def _require(book: LockTransaction, owner: str) -> list[Token]:
    if tokens := _tokens_of(book, owner):
        return tokens
    owners = {token.owner for token in book.all("token", Token)}
    raise Invalid(f"{owner} has no token.{did_you_mean(owner, owners)}", "Issue one with token.issue.")
