"""Orders checks by their `needs`."""

from collections.abc import Iterable, Mapping, Sequence


def in_order(needs: Mapping[str, Sequence[str]], names: Iterable[str]) -> list[str]:
    """Returns the names in their own order, with each put after all that it needs, which is added."""
    ordered: dict[str, None] = {}

    def visit(name: str) -> None:
        if name not in ordered:
            for needed in needs[name]:
                visit(needed)
            ordered[name] = None

    for name in names:
        visit(name)
    return list(ordered)


def find_cycle(needs: Mapping[str, Sequence[str]]) -> list[str]:
    """Returns a chain of needs that ends where it began, or nothing."""
    from graphlib import CycleError, TopologicalSorter

    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []
