"""Checks a request's token and size before its route runs, and turns results and errors into responses."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from epicgate.errors import GateError, Invalid, Refused
from epicgate.locks import tokens
from epicgate.locks.direct import DirectLocks
from epicgate.locks.model import ErrorReason, OperationReused, RefusalReason
from epicgate.system.secrets import mask_all

LARGEST_BODY = 131_072
_BODY_SECONDS = 10
_REFUSAL_STATUS: dict[str, int] = {RefusalReason.FORBIDDEN: 403, RefusalReason.FULL: 429}

REQUEST_SECONDS = 10.0


class Rejected(GateError):
    """Reports a request that is refused at the HTTP level, with the status code to answer."""

    def __init__(self, status: int, reason: ErrorReason, message: str, next_step: str) -> None:
        super().__init__(message, next_step, fields={"reason": reason})
        self.status = status


def answer(fields: dict[str, object], status: int = 200) -> Response:
    """Returns a JSON response, with the headers that its status calls for."""
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}
    return Response(json.dumps(mask_all(fields, str)), status, headers.get(status), "application/json")


def problem(error: GateError) -> Response:
    """Returns the JSON response for an error, with the status code for its kind."""
    if isinstance(error, Rejected):
        status, reason = error.status, ""
    elif isinstance(error, Refused):
        status, reason = _REFUSAL_STATUS.get(str(error.fields.get("reason")), 409), ""
    elif isinstance(error, OperationReused):
        status, reason = 409, ErrorReason.OPERATION_REUSED
    elif isinstance(error, Invalid):
        status, reason = 422, ErrorReason.INVALID
    else:
        status, reason = 503, ErrorReason.UNAVAILABLE
    explanation = {"message": error.message, "next": error.next_step}
    return answer({"reason": reason, "locks": [], **error.fields, "error": explanation}, status)


def identify(locks: DirectLocks, scope: Scope) -> tokens.Token:
    """Returns the request's bearer token. Raises Rejected if it is missing or not valid."""
    scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
    token = tokens.authenticate(locks, secret.strip()) if scheme.lower() == "bearer" else None
    if token is None:
        raise Rejected(
            401,
            ErrorReason.UNAUTHORIZED,
            "The lock service does not accept the token: it is missing, wrong, expired or revoked.",
            "Ask whoever runs the service for a new one, and put it in EPICGATE_TOKEN.",
        )
    return token


class Middleware:
    """Checks the token, and then reads the body within limits of size and time.

    This is middleware because FastAPI would read and parse a stranger's body before it asked for a token.
    """

    def __init__(self, app: ASGIApp, locks: DirectLocks, threads: Executor) -> None:
        self._app = app
        self._locks = locks
        self._threads = threads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith("/locks"):
            return await self._app(scope, receive, send)
        try:
            loop = asyncio.get_running_loop()
            scope["auth"] = await loop.run_in_executor(self._threads, identify, self._locks, scope)
            body = await _whole_body(receive)
        except GateError as error:
            return await problem(error)(scope, receive, send)
        MutableHeaders(scope=scope)["content-type"] = "application/json"  # `curl -d` calls it a form
        return await self._app(scope, _replaying(body, receive), send)


async def _whole_body(receive: Receive) -> bytes:
    body, more = b"", True
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            while more:
                message = await receive()
                body, more = body + message.get("body", b""), message.get("more_body", False)
                if len(body) > LARGEST_BODY:
                    raise Rejected(
                        413, ErrorReason.TOO_LARGE, f"A body is at most {LARGEST_BODY} bytes.", "Send less."
                    )
    except TimeoutError:
        raise Rejected(
            408, ErrorReason.TOO_SLOW, f"The body took over {_BODY_SECONDS} s.", "Send it again."
        ) from None
    return body


def _replaying(body: bytes, receive: Receive) -> Callable[[], Awaitable[Message]]:
    """Returns a `receive` function that gives the route the body that was already read."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


class ImpatientProtocol(H11Protocol):
    """Closes a connection that sends no request, since enough of them would shut every client out.

    uvicorn times a connection only after a response, and only until its next byte.
    """

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_request()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._expect_request()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        super().connection_lost(exc)

    def _expect_request(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(REQUEST_SECONDS, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.abort()
