"""What happens before and after a route: the token, the size of the body, and errors as answers."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from epicgate.errors import GateError, Invalid, Refused
from epicgate.locks import tokens
from epicgate.locks.direct import DirectLocks
from epicgate.locks.model import OperationReused
from epicgate.system.secrets import mask_all

LARGEST_BODY = 131_072
_BODY_SECONDS = 10


class Rejected(GateError):
    def __init__(self, status: int, reason: str, message: str, next_step: str) -> None:
        super().__init__(message, next_step, fields={"reason": reason})
        self.status = status


def answer(fields: dict[str, object], status: int = 200) -> Response:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}
    return Response(json.dumps(mask_all(fields, str)), status, headers.get(status), "application/json")


def problem(error: GateError) -> Response:
    if isinstance(error, Rejected):
        status, reason = error.status, ""
    elif isinstance(error, Refused):
        status, reason = {"forbidden": 403, "full": 429}.get(str(error.fields.get("reason")), 409), ""
    elif isinstance(error, OperationReused):
        status, reason = 409, "operation-reused"
    else:
        status, reason = (422, "invalid") if isinstance(error, Invalid) else (503, "unavailable")
    explanation = {"message": error.message, "next": error.next_step}
    return answer({"reason": reason, "locks": [], **error.fields, "error": explanation}, status)


def identify(locks: DirectLocks, scope: Scope) -> tokens.Token:
    scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
    token = tokens.authenticate(locks, secret.strip()) if scheme.lower() == "bearer" else None
    if token is None:
        raise Rejected(
            401,
            "unauthorized",
            "The lock service does not accept the token: it is missing, wrong, expired or revoked.",
            "Ask whoever runs the service for a new one, and put it in EPICGATE_TOKEN.",
        )
    return token


class Middleware:
    """Middleware, since FastAPI would read and parse a stranger's body before it asked for a token."""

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
                    raise Rejected(413, "too-large", f"A body is at most {LARGEST_BODY} bytes.", "Send less.")
    except TimeoutError:
        raise Rejected(408, "too-slow", f"The body took over {_BODY_SECONDS} s.", "Send it again.") from None
    return body


def _replaying(body: bytes, receive: Receive) -> Callable[[], Awaitable[Message]]:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
