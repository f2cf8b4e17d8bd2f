"""Declares serve and token.*, which offer the same leases to agents on other machines."""

from typing import Any

from epicgate.cli.spec import Flag, HelpGroup, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace

OWNER = Flag("OWNER", "OWNER", "Whose token it is.", "agent-2")


@command(
    "serve",
    HelpGroup.LOCKS,
    Flag("--host", "H", "The address. Default: 127.0.0.1.", "0.0.0.0"),
    Flag("--port", "N", "The port; 0 is any that is free. Default: 7420.", "7420", kind="integer"),
    Flag("--tls-cert", "FILE", "The certificate chain, as PEM.", "/etc/epicgate/cert.pem"),
    Flag("--tls-key", "FILE", "Its private key, as PEM.", "/etc/epicgate/key.pem"),
    Flag("--behind-proxy", None, "A proxy in front provides TLS."),
)
def serve(workspace: Workspace, **flags: Any) -> Reply:
    """Serve the locks over HTTP.

    They live in the PostgreSQL that EPICGATE_LOCKS_URL names, or else in the local state.
    Anywhere but on loopback it needs TLS or --behind-proxy.
    """
    from epicgate.api.service import serve

    return Reply(serve(workspace, **flags))


@command(
    "token.issue",
    HelpGroup.LOCKS,
    OWNER,
    Flag("--role", "R", "worker (the default), auditor or coordinator.", "auditor"),
    Flag("--ttl", "SECONDS", "How long it lasts. Default: 30 days.", "86400", kind="seconds"),
)
def issue(workspace: Workspace, **flags: Any) -> Reply:
    """Make an owner's token for the lock service.

    It is printed once, and only its hash is kept.
    """
    from epicgate.api.service import token_issue
    from epicgate.report.locks import new_token_reply

    return new_token_reply(workspace, token_issue(workspace, **flags))


@command(
    "token.rotate",
    HelpGroup.LOCKS,
    OWNER,
    Flag("--overlap", "SECONDS", "How long the old one still works. Default: 60.", "300", kind="seconds"),
    Flag("--ttl", "SECONDS", "How long it lasts. Default: as before.", "86400", kind="seconds"),
)
def rotate(workspace: Workspace, **flags: Any) -> Reply:
    """Replace an owner's token, with a short overlap."""
    from epicgate.api.service import token_rotate
    from epicgate.report.locks import new_token_reply

    return new_token_reply(workspace, token_rotate(workspace, **flags))


@command("token.revoke", HelpGroup.LOCKS, OWNER)
def revoke(workspace: Workspace, **flags: Any) -> Reply:
    """End an owner's token at once.

    Its leases stay until they expire or are broken.
    """
    from epicgate.api.service import token_revoke

    answer = token_revoke(workspace, **flags)
    return Reply(answer, [f"Revoked the token of {answer.owner}."])


@command("token.list", HelpGroup.LOCKS)
def list_tokens(workspace: Workspace, **flags: Any) -> Reply:
    """Show who has a token, and until when."""
    from epicgate.api.service import token_list
    from epicgate.report.locks import token_list_reply

    return token_list_reply(token_list(workspace, **flags))
