"""Records what init did to each file."""

from enum import StrEnum
from typing import NamedTuple


class WrittenStatus(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"  # it already says what init would write
    KEPT = "kept"  # it is the project's own, so init leaves it alone


class Written(NamedTuple):
    path: str
    status: WrittenStatus
