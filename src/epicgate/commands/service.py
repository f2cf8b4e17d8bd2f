"""Declares serve and token.*, which offer the same leases to agents on other machines."""

import os
from contextlib import closing
from typing import Annotated

from epicgate.commands.answer import Answer
from epicgate.commands.spec import Help
from epicgate.locks import stores, tokens
from epicgate.output.text import Line, Spelling, clock, table
from epicgate.state.workspace import Workspace

TokenOwner = Annotated[str, Help("Whose token it is.", "OWNER", "agent-2")]


class NewTokenAnswer(Answer):
    token: str  # the secret, which cannot be shown again
    owner: str
    role: str
    expires_at: float

    reveals_secret = True

    def render(self, spell: Spelling) -> list[Line]:
        """The token stands alone on standard output, for `$(…)`."""
        return [self.token]

    def remarks(self) -> list[str]:
        return [
            f"A {self.role} token for {self.owner}, until {clock(self.expires_at)}. It is shown only once."
        ]


class RevokeAnswer(Answer):
    owner: str

    def render(self, spell: Spelling) -> list[Line]:
        return [f"Revoked the token of {self.owner}."]


class TokenListAnswer(Answer):
    tokens: list[tokens.Token]

    def render(self, spell: Spelling) -> list[Line]:
        rows = [[token.owner, token.role, f"until {clock(token.expires_at)}"] for token in self.tokens]
        return table(rows, "") or ["There are no tokens."]


def serve(
    workspace: Workspace,
    *,
    host: Annotated[str | None, Help("The address. Default: 127.0.0.1.", "H", "0.0.0.0")] = None,
    port: Annotated[int, Help("The port; 0 is any that is free.", "N", "7420")] = 7420,
    tls_cert: Annotated[str | None, Help("The certificate chain, as PEM.", "FILE", "cert.pem")] = None,
    tls_key: Annotated[str | None, Help("Its private key, as PEM.", "FILE", "key.pem")] = None,
    behind_proxy: Annotated[bool, Help("A proxy in front provides TLS.")] = False,
) -> Answer:
    """Serve the locks over HTTP, until interrupted.

    They live in the PostgreSQL that EPICGATE_LOCKS_URL names, or else in the local state. Anywhere but on
    loopback it needs TLS or --behind-proxy.
    """
    from epicgate.locks.service import server

    certificate, key = (path and os.path.join(workspace.cwd, path) for path in (tls_cert, tls_key))
    server.serve(workspace, server.ListenOptions(host or "127.0.0.1", port, certificate, key, behind_proxy))
    return Answer()


def token_issue(
    workspace: Workspace,
    owner: TokenOwner,
    *,
    role: Annotated[str | None, Help("worker (the default), auditor or coordinator.", "R", "auditor")] = None,
    ttl: Annotated[
        float, Help("How long it lasts. Default: 30 days.", "SECONDS", "86400")
    ] = tokens.DEFAULT_LIFE,
) -> NewTokenAnswer:
    """Make an owner's token for the lock service.

    It is printed once, and only its hash is kept.
    """
    rotate_line = workspace.line("token.rotate", owner)
    with closing(stores.open_direct(workspace)) as locks:
        return _new_token(*tokens.issue(locks, owner, role or tokens.Role.WORKER, ttl, rotate_line))


def token_rotate(
    workspace: Workspace,
    owner: TokenOwner,
    *,
    overlap: Annotated[
        float, Help("How long the old one still works.", "SECONDS", "300")
    ] = tokens.DEFAULT_OVERLAP,
    ttl: Annotated[float | None, Help("How long it lasts. Default: as before.", "SECONDS", "86400")] = None,
) -> NewTokenAnswer:
    """Replace an owner's token, with a short overlap."""
    with closing(stores.open_direct(workspace)) as locks:
        return _new_token(*tokens.rotate(locks, owner, overlap, ttl))


def token_revoke(workspace: Workspace, owner: TokenOwner) -> RevokeAnswer:
    """End an owner's token at once.

    Its leases stay until they expire or are broken.
    """
    with closing(stores.open_direct(workspace)) as locks:
        tokens.revoke(locks, owner)
    return RevokeAnswer(owner=owner)


def token_list(workspace: Workspace) -> TokenListAnswer:
    """Show who has a token, and until when."""
    with closing(stores.open_direct(workspace)) as locks:
        return TokenListAnswer(tokens=tokens.current(locks))


def _new_token(secret: str, token: tokens.Token) -> NewTokenAnswer:
    return NewTokenAnswer(token=secret, owner=token.owner, role=token.role, expires_at=token.expires_at)
