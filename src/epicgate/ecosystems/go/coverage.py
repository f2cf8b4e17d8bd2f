"""Finds the files that a go command passes without looking at them."""

from epicgate.ecosystems.go.packages import listed_packages, sources_of
from epicgate.ecosystems.related import Inquiry


def go(inquiry: Inquiry, program: list[str], arguments: list[str]) -> dict[str, str]:
    """`./...` stops at a nested module, and skips what build constraints rule out."""
    left = {path for path in inquiry.changed if path.endswith(".go")}
    if not left or arguments[:1] not in (["vet"], ["build"], ["test"]):
        return {}
    for folder, package in listed_packages(inquiry, arguments).items():
        left.difference_update(sources_of(folder, package))
    return dict.fromkeys(left, "it is in another Go module, or build constraints leave it out")
