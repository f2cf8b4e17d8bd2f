"""Defines the service's routes. A server keeps no state, so any number of them can share one database."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from epicgate import __version__
from epicgate.errors import GateError, Invalid
from epicgate.locks import requests, tokens
from epicgate.locks.direct import DirectLocks
from epicgate.locks.granting import HEARTBEAT
from epicgate.locks.model import ErrorReason, Lease, LockRefused, Queued, RefusalReason
from epicgate.locks.service import bodies
from epicgate.locks.service.middleware import Middleware, Rejected, answer, identify, problem

_LOOK_EVERY = 0.025  # for expiries, and for releases through other servers

_PROBLEMS = {
    401: "The token is missing, wrong, expired or revoked.",
    403: "The token's role or owner does not allow this.",
    408: "The body came too slowly.",
    409: "A conflict: `reason` says which.",
    413: "The body is too large.",
    422: "The request is malformed, or beyond a limit.",
    429: "Too many leases or waiters.",
    503: "The database cannot be used. Ask again with the same operation id.",
}
_SIMPLE_ROUTES = (
    (requests.Renew, "Extend your leases."),
    (requests.Release, "Give your leases back."),
    (requests.Offer, "Offer your leases to another owner."),
    (requests.Accept, "Take over the leases that were offered to you."),
    (requests.Break, "End anyone's leases, with a reason. Coordinators only."),
    (requests.Recovered, "Say that resources you hold no longer need recovery."),
    (requests.Withdraw, "Take back an acquire, whether it is waiting or granted."),
)


class TurnWatcher:
    """Polls the database once for all waiting requests, and wakes those whose turn has come."""

    def __init__(self, locks: DirectLocks, threads: Executor) -> None:
        self._locks = locks
        self._threads = threads
        self._waiting: dict[asyncio.Event, str] = {}
        self._changed = asyncio.Event()
        self._watcher: asyncio.Task[None] | None = None

    async def until_turn(self, operation: str, seconds: float) -> None:
        """Returns when this operation would be granted, or after `seconds`."""
        wake = asyncio.Event()
        self._waiting[wake] = operation
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            await _wait(wake, seconds)
        finally:
            del self._waiting[wake]

    def look_now(self) -> None:
        """Polls at once, because a lease has just changed."""
        self._changed.set()

    async def _watch(self) -> None:
        while self._waiting:
            self._changed.clear()
            with suppress(GateError):  # each waiter hears of it when it next asks
                ready = await asyncio.get_running_loop().run_in_executor(self._threads, self._locks.ready)
                for wake, operation in self._waiting.items():
                    if operation in ready:
                        wake.set()
            await _wait(self._changed, _LOOK_EVERY)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


class Service:
    """Handles the routes. Its handlers have no docstrings, which FastAPI would publish in /openapi.json."""

    def __init__(self, locks: DirectLocks) -> None:
        self.locks = locks
        # Writes take turns in the database anyway. Waiters poll on a thread of their own, so that however
        # many there are, they are never in front of a renewal or a release.
        self.readers = ThreadPoolExecutor(2, "read")
        self._writers = ThreadPoolExecutor(2, "write")
        self._poller = ThreadPoolExecutor(1, "poll")
        self._turns = TurnWatcher(locks, self._poller)

    async def acquire(self, body: bodies.AcquireBody, http: Request) -> Response:
        request: requests.Acquire = await self._authorised(requests.Acquire, body, http)
        deadline = time.monotonic() + body.wait
        outcome = await _in_thread(self._writers, self.locks.send, request)
        while isinstance(outcome, Queued):
            await self._turns.until_turn(request.operation, min(HEARTBEAT, deadline - time.monotonic()))
            left = max(0, deadline - time.monotonic())
            if (body.keep_place and not left) or await http.is_disconnected():
                return answer({"queued": outcome}, 202)
            outcome = await _in_thread(self._poller, self._ask_again, request._replace(wait=left), http)
        return answer({"locks": outcome})

    def route(self, kind: Callable[..., Any]) -> Callable[..., Any]:
        """Returns the handler for a kind of request that never waits."""

        async def handle(body: bodies.Body, http: Request) -> Response:
            leases = await _in_thread(
                self._writers, self.locks.send, await self._authorised(kind, body, http)
            )
            if kind is not requests.Renew:
                self._turns.look_now()
            return answer({"locks": leases})

        handle.__annotations__["body"] = bodies.body_of(kind)
        return handle

    async def list_locks(self) -> Response:
        return answer((await _in_thread(self._writers, self.locks.overview))._asdict())

    async def events(self, after: Annotated[int, Query(ge=0, le=2**53)] = 0) -> Response:
        page = await _in_thread(self.readers, self.locks.history, after)
        return answer({"events": [{"id": number, **entry._asdict()} for number, entry in page]})

    async def health(self) -> Response:
        try:
            await _in_thread(self.readers, self._probe)
        except GateError:  # the reason is not for strangers
            return answer({"status": "unavailable"}, 503)
        return answer({"status": "ok"})

    async def _authorised(self, kind: Callable[..., Any], body: bodies.Body, http: Request) -> Any:
        """Builds the request for the token's owner.

        Logs and raises a refusal if the token does not allow it.
        """
        token: tokens.Token = http.scope["auth"]
        fields = {name: value for name, value in body if name != "keep_place"}
        request = kind(**fields | {"owner": token.owner})
        if refusal := _forbidden(token, request, body.owner):
            await _in_thread(self._writers, self.locks.record_refusal, request, refusal)
            raise refusal
        return request

    def _ask_again(self, request: requests.Acquire, http: Request) -> list[Lease] | Queued:
        identify(self.locks, http.scope)  # a token may be revoked during its wait
        return self.locks.send(request)

    def _probe(self) -> None:
        with self.locks.reading():
            pass


def create_app(locks: DirectLocks) -> FastAPI:
    """Builds the FastAPI application that serves these locks."""
    service = Service(locks)
    # No /docs: that page loads its scripts from a third party.
    app = FastAPI(title="epicgate locks", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(Middleware, locks=locks, threads=service.readers)
    for kind in (GateError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)
    problems: dict[int | str, dict[str, Any]] = {
        status: {"model": bodies.Problem, "description": text} for status, text in _PROBLEMS.items()
    }

    def add(method: str, path: str, handle: Callable[..., Any], model: Any, summary: str) -> None:
        waiting = {202: {"model": bodies.StillWaiting}} if handle == service.acquire else {}
        app.add_api_route(
            f"/locks{path}",
            handle,
            methods=[method],
            response_model=model,
            responses=problems | waiting,
            summary=summary,
            operation_id=path.lstrip("/") or "list",
            openapi_extra={"security": [{"token": []}]},
        )

    add("POST", "/acquire", service.acquire, bodies.Leases, "Take leases, all or none.")
    for request, summary in _SIMPLE_ROUTES:
        add("POST", f"/{request.__name__.lower()}", service.route(request), bodies.Leases, summary)
    add("GET", "", service.list_locks, bodies.Listing, "The leases, the waiters and the notices.")
    add("GET", "/events", service.events, bodies.Events, "One page of the history, oldest first.")
    app.add_api_route(
        "/health", service.health, response_model=bodies.Health, responses={503: {"model": bodies.Health}}
    )
    app.openapi()["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return app


def _forbidden(token: tokens.Token, request: requests.Request, owner: str | None) -> LockRefused | None:
    """Returns the refusal if the token has the wrong role or belongs to another owner, and else None."""
    needed = tokens.Role.COORDINATOR if isinstance(request, requests.Break) else tokens.Role.WORKER
    if token.role not in (needed, tokens.Role.COORDINATOR):
        message = f"{token.owner} has the role {token.role}, which may not do this."
        return LockRefused(RefusalReason.FORBIDDEN, message, f"Ask a {needed} to do it.")
    if owner not in (None, token.owner):
        message = f"The token belongs to {token.owner}, and acts for nobody else."
        return LockRefused(
            RefusalReason.FORBIDDEN, message, f"Give {token.owner} as the owner, or use another token."
        )
    return None


async def _in_thread(threads: ThreadPoolExecutor, call: Callable[..., Any], *arguments: object) -> Any:
    return await asyncio.get_running_loop().run_in_executor(threads, call, *arguments)


async def _explain(_: Request, error: Exception) -> Response:
    """Turns an error from a route or from FastAPI into the service's JSON error response."""
    advice = "See /openapi.json."
    if isinstance(error, GateError):
        return problem(error)
    if isinstance(error, RequestValidationError):
        # Without the input, which FastAPI's own answer would echo.
        faults = [f"{'.'.join(map(str, each['loc']))[:80]}: {each['msg']}" for each in error.errors()[:5]]
        return problem(Invalid(f"{'; '.join(faults)}.", advice))
    assert isinstance(error, HTTPException)
    status = 422 if error.status_code == 400 else error.status_code
    response = problem(Rejected(status, ErrorReason.INVALID, f"{error.detail}.", advice))
    response.headers.update(error.headers or {})
    return response
