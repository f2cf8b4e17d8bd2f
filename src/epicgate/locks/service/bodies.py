"""Defines the bodies of the service's requests and responses, as the OpenAPI document shows them.

The models have no docstrings, since pydantic would publish those in that document. locks/requests.py says
what each request means.
"""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from epicgate.locks import model
from epicgate.locks.requests import Withdraw, new_operation

LONGEST_WAIT = 600

Name = Annotated[str, Field(min_length=1, max_length=model.LONGEST_NAME, examples=["migrations"])]
Reason = Annotated[str, Field(min_length=1, max_length=model.LONGEST_REASON)]
Ttl = Annotated[float, Field(gt=0, le=model.LONGEST_TTL, description="Seconds.")]
OperationId = Annotated[
    str,
    Field(
        default_factory=new_operation,
        min_length=1,
        max_length=model.LONGEST_NAME,
        description="Asking again with the same id gets the same answer.",
    ),
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
    owner: str | None = Field(None, description="Always the token's. If given, it must match.")


class OnResources(Body):
    resources: list[Name] = Field(min_length=1, max_length=model.MOST_RESOURCES)


class AcquireBody(OnResources):
    operation: OperationId
    ttl: Ttl = model.DEFAULT_TTL
    wait: float = Field(0, ge=0, le=LONGEST_WAIT, description="Seconds to wait in line.")
    keep_place: bool = Field(False, description="After `wait`, answer 202 and keep the place for 2 s.")
    attended: bool = Field(False, description="For one running command: the owner's other waits are not its.")
    within: list[Name] = Field([], max_length=64, description="The attended operations that it runs under.")


class WithdrawBody(Body):
    operation: Name


# The same field means the same in every request.
_FIELDS: dict[str, Any] = {
    "operation": OperationId,
    "ttl": (Ttl | None, None),
    "fence": (int | None, Field(None, ge=0, description="Refuse unless the lease still has this fence.")),
    "reason": Reason,
    "failed": (Reason | None, Field(None, description="What went wrong. The resource then needs recovery.")),
    "to": Name,
    "context": (Any, Field(None, description=f"Any JSON, up to {model.LARGEST_CONTEXT} bytes.")),
}


def body_of(request: Any) -> type[Body]:
    """Returns the model for a kind of request that never waits."""
    if request is Withdraw:
        return WithdrawBody
    fields = {name: _FIELDS[name] for name in request._fields if name not in OnResources.model_fields}
    return create_model(f"{request.__name__}Body", __base__=OnResources, **fields)


def _schema(record: Any, name: str = "", **more: Any) -> Any:
    """Returns a model that describes a named tuple as an object. pydantic would describe it as an array."""
    return create_model(name or record.__name__, **more, **record.__annotations__)


Lease: Any = _schema(model.Lease)
Waiter: Any = _schema(model.Waiter)
Place: Any = _schema(model.Queued, "Place")
EventBody: Any = _schema(model.LockEntry, "EventBody", id=int)


class Leases(BaseModel):
    locks: list[Lease]


class Listing(Leases):
    waiting: list[Waiter]
    notices: list[str]


class StillWaiting(BaseModel):
    queued: Place


class Events(BaseModel):
    events: list[EventBody]


class Health(BaseModel):
    status: str


class Explanation(BaseModel):
    message: str
    next: str


class Problem(Leases):
    reason: str
    error: Explanation
