"""Defines and validates the requests to a lock store. The same ones go to SQLite, PostgreSQL and HTTP."""

import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from epicgate.errors import Invalid
from epicgate.locks import model


class Acquire(NamedTuple):
    """Asks for leases on all of the resources, or on none."""

    resources: Sequence[str]
    owner: str
    operation: str
    ttl: float = model.DEFAULT_TTL
    wait: float = 0  # above 0, a request that cannot be granted yet joins the queue
    within: Sequence[str] = ()
    attended: bool = False
    witnessed: bool = False


class Renew(NamedTuple):
    """Extends leases that the owner holds."""

    resources: Sequence[str]
    owner: str
    fence: int | None = None
    ttl: float | None = None


class Release(NamedTuple):
    """Ends leases that the owner holds."""

    resources: Sequence[str]
    owner: str
    operation: str
    fence: int | None = None
    failed: str | None = None  # what went wrong, if the resource may be left half changed


class Offer(NamedTuple):
    """Offers the owner's leases to another owner. They stay with the first until the other accepts."""

    resources: Sequence[str]
    owner: str
    operation: str
    to: str
    context: Any = None
    fence: int | None = None


class Accept(NamedTuple):
    """Takes over the leases that were offered to the owner, with a new fence."""

    resources: Sequence[str]
    owner: str
    operation: str
    ttl: float | None = None


class Break(NamedTuple):
    """Ends leases whoever holds them, and leaves their resources in need of recovery."""

    resources: Sequence[str]
    owner: str
    operation: str
    reason: str
    fence: int | None = None


class Recovered(NamedTuple):
    """Says that resources which the owner holds no longer need recovery."""

    resources: Sequence[str]
    owner: str
    fence: int | None = None


class Withdraw(NamedTuple):
    """Takes back an Acquire whose answer nobody will read, whether it is waiting, granted or in transit."""

    owner: str
    operation: str


Request = Acquire | Renew | Release | Offer | Accept | Break | Recovered | Withdraw


def new_operation() -> str:
    """Returns a new random operation id, by which a store recognises a request that is sent again."""
    return os.urandom(12).hex()


def verb(request: Request) -> str:
    """Returns the request's name as routes and messages spell it, such as "acquire"."""
    return type(request).__name__.lower()


def checked(request: Request) -> Request:
    """Returns the request with its resources sorted and listed once. Raises Invalid if it exceeds a limit."""
    given = request._asdict()
    for field, what in (("owner", "An owner"), ("to", "An owner"), ("operation", "An operation id")):
        if field in given:
            check_name(given[field], what)
    for field in ("reason", "failed"):
        if (text := given.get(field)) is not None and not (
            text.strip() and len(text) <= model.LONGEST_REASON
        ):
            raise Invalid(f"A reason has 1 to {model.LONGEST_REASON} characters.", "Say briefly why.")
    if (ttl := given.get("ttl")) is not None and not 0 < ttl <= model.LONGEST_TTL:
        raise Invalid(
            f"A TTL is above 0 and at most {model.LONGEST_TTL:g} seconds, not {ttl:g}.",
            "Take a shorter lease, and renew it.",
        )
    if isinstance(request, Offer):
        _check_offer(request)
    if isinstance(request, Withdraw):
        return request
    resources = sorted({check_name(name, "A resource") for name in request.resources})
    if not 0 < len(resources) <= model.MOST_RESOURCES:
        raise Invalid(
            f"A request names 1 to {model.MOST_RESOURCES} resources, not {len(resources)}.",
            "Let one resource stand for a group.",
        )
    return request._replace(resources=resources)


def check_name(name: str, what: str) -> str:
    """Returns the name if it is valid, and else raises Invalid with a message that begins with `what`."""
    if not (0 < len(name) <= model.LONGEST_NAME and name.isprintable() and name == name.strip()):
        raise Invalid(
            f"{what} is 1 to {model.LONGEST_NAME} printable characters with no space at either end, "
            f"not {name[:40]!a}.",
            "Choose a plain name.",
        )
    return name


def _check_offer(offer: Offer) -> None:
    if offer.to == offer.owner:
        raise Invalid(f"{offer.owner} cannot offer a lease to itself.", "Name the owner who takes it over.")
    advice = "Keep large state in a file, and hand over its path."
    if _is_deeper(offer.context, model.DEEPEST_CONTEXT):
        raise Invalid(f"The context is nested more than {model.DEEPEST_CONTEXT} deep.", advice)
    try:
        size = len(json.dumps(offer.context, allow_nan=False, ensure_ascii=False).encode())
    except ValueError:
        raise Invalid(
            "The context holds NaN, an infinity or text that is not Unicode.", "Give plain JSON."
        ) from None
    if size > model.LARGEST_CONTEXT:
        raise Invalid(f"The context has {size} bytes, and the limit is {model.LARGEST_CONTEXT}.", advice)


def _is_deeper(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_is_deeper(item, depth - 1) for item in items)
