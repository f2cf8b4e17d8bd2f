"""serve and token.*: the same leases for agents on other machines."""

from contextlib import closing

from epicgate.cli.spec import Flag, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace

OWNER = Flag("OWNER", "OWNER", "Whose token it is.", "agent-2")


@command(
    "serve",
    Flag("--host", "H", "The address. Default: 127.0.0.1.", "0.0.0.0"),
    Flag("--port", "N", "The port; 0 is any that is free. Default: 7420.", "7420", kind="integer"),
    Flag("--tls-cert", "FILE", "The certificate chain, as PEM.", "/etc/epicgate/cert.pem"),
    Flag("--tls-key", "FILE", "Its private key, as PEM.", "/etc/epicgate/key.pem"),
    Flag("--behind-proxy", None, "A proxy in front provides TLS."),
)
def serve(
    workspace: Workspace,
    host: str | None,
    port: int | None,
    tls_cert: str | None,
    tls_key: str | None,
    behind_proxy: bool,
) -> Reply:
    """Serve the locks over HTTP.

    They live in the PostgreSQL that EPICGATE_LOCKS_URL names, or else in the local state.
    Anywhere but on loopback it needs TLS or --behind-proxy.
    """
    from epicgate.locks.service import server

    listen = server.ListenOptions(
        host or "127.0.0.1", 7420 if port is None else port, tls_cert, tls_key, behind_proxy
    )
    server.serve(workspace, listen)
    return Reply({}, [])


@command(
    "token.issue",
    OWNER,
    Flag("--role", "R", "worker (the default), auditor or coordinator.", "auditor"),
    Flag("--ttl", "SECONDS", "How long it lasts. Default: 30 days.", "86400", kind="seconds"),
)
def issue(workspace: Workspace, owner: str, role: str | None, ttl: float | None) -> Reply:
    """Make an owner's token for the lock service.

    It is printed once, and only its hash is kept.
    """
    from epicgate.locks import stores, tokens
    from epicgate.report import locks as view

    life, rotate_line = tokens.DEFAULT_LIFE if ttl is None else ttl, workspace.line("token.rotate", owner)
    with closing(stores.open_direct(workspace)) as locks:
        secret, token = tokens.issue(locks, owner, role or tokens.Role.WORKER, life, rotate_line)
    workspace.progress.note(view.token_note(token))
    return view.new_token(secret, token)


@command(
    "token.rotate",
    OWNER,
    Flag("--overlap", "SECONDS", "How long the old one still works. Default: 60.", "300", kind="seconds"),
    Flag("--ttl", "SECONDS", "How long it lasts. Default: as before.", "86400", kind="seconds"),
)
def rotate(workspace: Workspace, owner: str, overlap: float | None, ttl: float | None) -> Reply:
    """Replace an owner's token, with a short overlap."""
    from epicgate.locks import stores, tokens
    from epicgate.report import locks as view

    with closing(stores.open_direct(workspace)) as locks:
        secret, token = tokens.rotate(
            locks, owner, tokens.DEFAULT_OVERLAP if overlap is None else overlap, ttl
        )
    workspace.progress.note(view.token_note(token))
    return view.new_token(secret, token)


@command("token.revoke", OWNER)
def revoke(workspace: Workspace, owner: str) -> Reply:
    """End an owner's token at once.

    Its leases stay until they expire or are broken.
    """
    from epicgate.locks import stores, tokens

    with closing(stores.open_direct(workspace)) as locks:
        tokens.revoke(locks, owner)
    return Reply({"owner": owner}, [f"Revoked the token of {owner}."])


@command("token.list")
def list_tokens(workspace: Workspace) -> Reply:
    """Show who has a token, and until when."""
    from epicgate.locks import stores, tokens
    from epicgate.report import locks as view

    with closing(stores.open_direct(workspace)) as locks:
        return view.token_listing(tokens.current(locks))
