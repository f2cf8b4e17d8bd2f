"""Speaks to `epicgate serve`, with the standard library alone."""

import http.client
import ipaddress
import json
import re
import ssl
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from epicgate.errors import GateError, Invalid, Unavailable
from epicgate.locks.model import (
    ErrorReason,
    Lease,
    LockEntry,
    LockRefused,
    OperationReused,
    Overview,
    Queued,
    Unreachable,
    Waiter,
)
from epicgate.locks.requests import Acquire, Break, Request, Withdraw, checked, verb

_LONG_POLL = 1.0  # short, so that an interrupted wait ends soon
_TIMEOUT = 20.0


class RemoteLocks:
    """Implements Locks by sending each request to a lock service over HTTP."""

    def __init__(self, url: str, token: str) -> None:
        try:
            parts = urlsplit(url)
            self._address = (parts.hostname or "", parts.port)
            self._address[0].encode("idna")
            if not parts.hostname or "@" in parts.netloc or not re.fullmatch(r"[!-~]+", url):
                raise ValueError
        except ValueError:
            raise Invalid(
                "EPICGATE_LOCKS_URL is not the address of a lock service.",
                "Write it as https://HOST:PORT, and put the token in EPICGATE_TOKEN.",
            ) from None
        if not re.fullmatch(r"[!-~]+", token):
            raise Unavailable(
                "The lock service needs a token, and EPICGATE_TOKEN does not hold one.",
                "Ask whoever runs the service for one: epicgate token.issue OWNER",
            )
        if parts.scheme == "http" and not _is_this_machine(parts.hostname):
            raise Invalid(
                "EPICGATE_LOCKS_URL begins with http://, so anyone on the way could read the token.",
                "Use https://, or a tunnel to 127.0.0.1. Nothing was sent.",
            )
        self._name = f"{parts.scheme}://{parts.netloc}"
        self._prefix = parts.path.rstrip("/")
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._idle: list[http.client.HTTPConnection] = []

    def send(self, request: Request) -> list[Lease] | Queued:
        body = checked(request)._asdict()
        if isinstance(request, Acquire):
            del body["witnessed"]
            body.update(wait=min(request.wait, _LONG_POLL), keep_place=request.wait > 0)
        if isinstance(request, Break | Withdraw) or (isinstance(request, Acquire) and request.attended):
            del body["owner"]  # only a label of ours; the token says who we are
        answer = self._call("POST", f"/locks/{verb(request)}", body)
        return Queued(**answer["queued"]) if "queued" in answer else _records(Lease, answer["locks"])

    def overview(self) -> Overview:
        answer = self._call("GET", "/locks")
        return Overview(
            _records(Lease, answer["locks"]), _records(Waiter, answer["waiting"]), answer["notices"]
        )

    def history(self, after: int) -> list[tuple[int, LockEntry]]:
        events = self._call("GET", f"/locks/events?after={after}")["events"]
        return list(zip((event["id"] for event in events), _records(LockEntry, events), strict=True))

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _call(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        status, raw = self._exchange(method, path, None if body is None else json.dumps(body).encode())
        try:
            answer = json.loads(raw)
        except ValueError:
            answer = None
        if isinstance(answer, dict) and status < 300 and answer.keys() & {"locks", "queued", "events"}:
            return answer
        raise self._error(status, answer)

    def _exchange(self, method: str, path: str, body: bytes | None) -> tuple[int, bytes]:
        connection = self._connection()
        try:
            connection.request(method, self._prefix + path, body, self._headers)
            response = connection.getresponse()
            answer = response.status, response.read()
        except ssl.SSLCertVerificationError as error:
            raise Unavailable(
                f"The certificate of {self._name} is not trusted: {error.verify_message}.",
                "If it is your own, set SSL_CERT_FILE to its authority's certificate.",
            ) from None
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise Unreachable(
                f"Cannot reach the lock service at {self._name}: {getattr(error, 'strerror', '') or error}.",
                "Check EPICGATE_LOCKS_URL, and that `epicgate serve` is running there.",
            ) from None
        self._idle.append(connection)
        return answer

    def _connection(self) -> http.client.HTTPConnection:
        with suppress(IndexError):
            return self._idle.pop()
        if self._tls:
            return http.client.HTTPSConnection(*self._address, timeout=_TIMEOUT, context=self._tls)
        return http.client.HTTPConnection(*self._address, timeout=_TIMEOUT)

    def _error(self, status: int, answer: Any) -> GateError:
        """Turns the service's error response back into the error that it stands for."""
        try:
            reason, message, advice = answer["reason"], answer["error"]["message"], answer["error"]["next"]
        except (KeyError, TypeError):
            return (Unreachable if status >= 500 else Unavailable)(
                f"{self._name} answered {status}, and not as a lock service does.",
                "Check EPICGATE_LOCKS_URL and any proxy on the way.",
            )
        if reason == ErrorReason.OPERATION_REUSED:
            return OperationReused(message, advice)
        if status in (403, 409, 429):
            cycle = {"cycle": answer["cycle"]} if "cycle" in answer else {}
            return LockRefused(reason, message, advice, locks=_records(Lease, answer["locks"]), **cycle)
        if status in (413, 422):
            return Invalid(message, advice)
        return (Unreachable if status >= 500 else Unavailable)(message, advice)


def _is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.rstrip(".") == "localhost"


def _records(record: Any, objects: list[dict[str, Any]]) -> list[Any]:
    """Builds records from JSON objects, and ignores the fields that a newer server adds."""
    return [record(**{name: each[name] for name in record._fields if name in each}) for each in objects]
