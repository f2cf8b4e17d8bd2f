"""Runs the lock service, and only on an address where tokens cannot be overheard."""

import ipaddress
import os
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

from epicgate.errors import Invalid, Unavailable
from epicgate.locks.model import missing_extra
from epicgate.locks.stores import open_direct
from epicgate.state.workspace import Workspace

MOST_CONNECTIONS = 900  # under the usual limit of 1,024 open files


class ListenOptions(NamedTuple):
    """Says where the service listens, and whether it or a proxy provides TLS."""

    host: str
    port: int
    certificate: str | None
    key: str | None
    behind_proxy: bool


def serve(workspace: Workspace, listen: ListenOptions) -> None:
    """Serves the locks until it is interrupted."""
    try:
        import uvicorn

        from epicgate.locks.service.app import create_app
        from epicgate.locks.service.middleware import ImpatientProtocol
    except ImportError:
        raise missing_extra("serve", "The lock service") from None
    _check_tls(listen)
    with _bind(listen) as listener:
        locks = open_direct(workspace)
        locks.overview()  # a wrong key or URL stops the server now, not its first client
        config = uvicorn.Config(
            create_app(locks),
            ssl_certfile=listen.certificate,
            ssl_keyfile=listen.key,
            limit_concurrency=MOST_CONNECTIONS,
            timeout_graceful_shutdown=2,
            lifespan="off",
            http=ImpatientProtocol,
            ws="none",
            proxy_headers=False,
            server_header=False,
            access_log=False,
            log_level="warning",
            log_config=None,  # the process's logging is the caller's
        )
        listener.listen(config.backlog)
        host, port = listener.getsockname()[:2]
        scheme, host = "https" if listen.certificate else "http", f"[{host}]" if ":" in host else host
        workspace.progress.note(f"Serving locks at {scheme}://{host}:{port}")
        server = uvicorn.Server(config)
        with ThreadPoolExecutor(1) as pool:  # in the main thread, uvicorn would replace the signal handlers
            try:
                running = pool.submit(server.run, [listener])
                while not wait([running], 0.2).done:  # wakes for a signal that another thread received
                    pass
                running.result()
            finally:
                server.should_exit = True


def _check_tls(listen: ListenOptions) -> None:
    if listen.key and not listen.certificate:
        raise Invalid("--tls-key needs --tls-cert.", "Give both.")
    if listen.certificate:
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(listen.certificate, listen.key, password="")
        except OSError as error:
            raise Invalid(
                f"Cannot use the certificate {listen.certificate} and its key: {error.strerror}.",
                "Give --tls-cert and --tls-key as PEM files that match, the key without a passphrase.",
            ) from None


def _bind(listen: ListenOptions) -> socket.socket:
    """Returns a bound socket. Refuses any address but loopback, unless TLS protects it."""
    if listen.port > 65_535:
        raise Invalid(
            f"There is no port {listen.port}.", "Choose one up to 65535, or 0 for any that is free."
        )
    try:
        found = socket.getaddrinfo(listen.host, listen.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise Invalid(f"'{listen.host}' is not an address.", "For example: --host 127.0.0.1") from None
    family, kind, protocol, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    if not (ipaddress.ip_address(address[0]).is_loopback or listen.certificate or listen.behind_proxy):
        raise Invalid(
            f"{listen.host} is not loopback, and without TLS the tokens could be read on the way.",
            "Add --tls-cert FILE --tls-key FILE, or --behind-proxy if a proxy in front provides TLS.",
        )
    # With its protocol named, or asyncio leaves Nagle's delay on each connection.
    listener = socket.socket(family, kind, protocol)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        listener.close()
        raise Unavailable(
            f"Cannot listen on {listen.host}, port {listen.port}: {os.strerror(error.errno or 0)}.",
            "Choose another --port or --host.",
        ) from None
    return listener
