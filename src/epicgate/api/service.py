"""Serves leases to agents on other machines, and manages their tokens."""

import os
from contextlib import closing
from typing import NamedTuple

from epicgate.api.answer import Answer, values_of
from epicgate.locks import stores, tokens
from epicgate.state.workspace import Workspace


class TokenInfo(NamedTuple):
    owner: str
    role: str
    expires_at: float


class NewTokenAnswer(Answer):
    token: str  # the secret, which cannot be shown again
    owner: str
    role: str
    expires_at: float


class RevokeAnswer(Answer):
    owner: str


class TokenListAnswer(Answer):
    tokens: list[TokenInfo]


def serve(
    workspace: Workspace,
    *,
    host: str | None = None,
    port: int = 7420,
    tls_cert: str | None = None,
    tls_key: str | None = None,
    behind_proxy: bool = False,
) -> Answer:
    """Serves the locks over HTTP until it is interrupted. Off loopback it needs TLS or `behind_proxy`."""
    from epicgate.locks.service import server

    certificate, key = (path and os.path.join(workspace.cwd, path) for path in (tls_cert, tls_key))
    server.serve(workspace, server.ListenOptions(host or "127.0.0.1", port, certificate, key, behind_proxy))
    return Answer()


def token_issue(
    workspace: Workspace, owner: str, *, role: str | None = None, ttl: float = tokens.DEFAULT_LIFE
) -> NewTokenAnswer:
    """Makes an owner's token for the lock service. Only its hash is kept."""
    rotate_line = workspace.line("token.rotate", owner)
    with closing(stores.open_direct(workspace)) as locks:
        secret, token = tokens.issue(locks, owner, role or tokens.Role.WORKER, ttl, rotate_line)
    return NewTokenAnswer(token=secret, **values_of(token, TokenInfo._fields))


def token_rotate(
    workspace: Workspace, owner: str, *, overlap: float = tokens.DEFAULT_OVERLAP, ttl: float | None = None
) -> NewTokenAnswer:
    """Replaces an owner's token. The old one still works for `overlap` seconds."""
    with closing(stores.open_direct(workspace)) as locks:
        secret, token = tokens.rotate(locks, owner, overlap, ttl)
    return NewTokenAnswer(token=secret, **values_of(token, TokenInfo._fields))


def token_revoke(workspace: Workspace, owner: str) -> RevokeAnswer:
    """Ends an owner's token at once. Its leases stay until they expire or are broken."""
    with closing(stores.open_direct(workspace)) as locks:
        tokens.revoke(locks, owner)
    return RevokeAnswer(owner=owner)


def token_list(workspace: Workspace) -> TokenListAnswer:
    """Lists who has a token, and until when."""
    with closing(stores.open_direct(workspace)) as locks:
        current = tokens.current(locks)
    return TokenListAnswer(tokens=[TokenInfo(**values_of(token, TokenInfo._fields)) for token in current])
