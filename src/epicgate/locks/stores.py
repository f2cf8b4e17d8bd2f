"""Chooses where the locks live. A store that cannot be reached is an error, never a local lock."""

import json
import os

from epicgate.errors import Invalid
from epicgate.locks.cipher import Cipher, find_cipher
from epicgate.locks.direct import DirectLocks, Locks
from epicgate.locks.local import LocalRows, LocalStore
from epicgate.locks.model import RecordKind, missing_extra
from epicgate.locks.requests import check_name
from epicgate.state.workspace import Workspace

URL, PROJECT, TOKEN = "EPICGATE_LOCKS_URL", "EPICGATE_LOCKS_PROJECT", "EPICGATE_TOKEN"
KEEP_DAYS = "EPICGATE_LOCKS_KEEP_DAYS"


def shared_url() -> str:
    """Returns the address of the shared store, or "" if the locks are local."""
    return os.environ.get(URL, "").strip()


def open_locks(workspace: Workspace, *, local: bool = False) -> Locks:
    """Opens the store that EPICGATE_LOCKS_URL names, or the local one if it is unset or with `local`."""
    url = shared_url()
    if local or not url:
        return _open_local(workspace)
    if url.startswith(("http://", "https://")):
        from epicgate.locks.remote import RemoteLocks

        return RemoteLocks(url, os.environ.get(TOKEN, "").strip())
    return open_direct(workspace)


def open_direct(workspace: Workspace) -> DirectLocks:
    """Opens the database itself, as `serve` and `token.*` need. Refuses the URL of a lock service."""
    url = shared_url()
    if not url:
        return _open_local(workspace)
    if url.startswith(("http://", "https://")):
        raise Invalid(
            f"This command works on the database itself, and {URL} names a lock service.",
            f"Run it where the service runs, with the service's own {URL}.",
        )
    if not url.startswith(("postgresql://", "postgres://")):
        # Not echoed, since it may hold a password.
        raise Invalid(
            f"{URL} does not begin with postgresql://, http:// or https://.",
            "Mend it, or unset it for local locks.",
        )
    try:
        from epicgate.locks.postgres import PostgresStore
    except ImportError:
        raise missing_extra("postgres", "PostgreSQL") from None
    return DirectLocks(PostgresStore(url, _project(workspace)), find_cipher(workspace), _keep_days())


def _open_local(workspace: Workspace) -> DirectLocks:
    if shared_url():
        # A key is then meant for the shared store, and must not shut others out of the checks' locks.
        header = LocalRows(workspace).get(RecordKind.HEADER, "")
        if not (header and json.loads(header)["key"]):
            return DirectLocks(LocalStore(workspace), Cipher(), _keep_days())
    return DirectLocks(LocalStore(workspace), find_cipher(workspace), _keep_days())


def _keep_days() -> float | None:
    given = os.environ.get(KEEP_DAYS, "").strip()
    if given and not (given.isascii() and given.isdigit() and 0 < int(given) <= 36_500):
        raise Invalid(
            f"{KEEP_DAYS} is '{given}', not a number of days from 1 to 36,500.",
            "Set it to one, or unset it to keep all of the locks' history.",
        )
    return int(given) if given else None


def _project(workspace: Workspace) -> str:
    """Returns the name that keeps this project's locks apart from others' in a shared database."""
    if named := os.environ.get(PROJECT):
        return check_name(named, PROJECT)
    try:
        if first := workspace.repo.first_commit():
            return first
        obstacle = "This clone is shallow or has none."
    except Invalid as error:
        obstacle = error.message
    raise Invalid(
        f"A project is known by its first commit. {obstacle}",
        f"Set {PROJECT} to the same name on every machine.",
    )
