"""Orders the authors' work so that each commit passes on those below it. It does no I/O."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, combinations, islice
from typing import NamedTuple

# Says why a commit of these authors' work fails on top of those others', or returns None.
Attempt = Callable[[Sequence[str], Sequence[str]], str | None]

_MOST_GROUPS = 24  # to try for one commit; after that, a group is found by leaving authors out
_MOST_CONSIDERED = 10_000


class Batch(NamedTuple):
    """The authors of one commit."""

    authors: tuple[str, ...]
    reasons: Mapping[str, str]  # if there are several, why each cannot go alone


def arrange(needs: Mapping[str, set[str]], attempt: Attempt) -> list[Batch]:
    """Returns the commits in order. `needs` has who must come before each author, in the preferred order.

    The last commit is never tried, since the whole is known to pass.
    """
    waiting, placed, batches = list(needs), list[str](), []

    def is_ready(group: Sequence[str]) -> bool:
        return all(needs[author].intersection(waiting).issubset(group) for author in group)

    def passes(group: Sequence[str]) -> bool:
        if why := attempt(group, placed):
            failed.setdefault(group[0] if len(group) == 1 else None, why)
        return not why

    while waiting:
        failed: dict[str | None, str] = {}
        singles = (group for group in combinations(waiting, 1) if len(waiting) > 1 and is_ready(group))
        groups = islice(filter(is_ready, islice(_groups(waiting), _MOST_CONSIDERED)), _MOST_GROUPS)
        group = next(filter(passes, chain(singles, groups)), tuple(waiting))
        for author in reversed(waiting) if len(group) == len(waiting) > 4 else ():
            fewer = tuple(each for each in group if each != author)
            group = fewer if fewer and is_ready(fewer) and passes(fewer) else group
        group = tuple(author for author in needs if author in group)
        batches.append(Batch(group, {each: failed[each] for each in group if each in failed}))
        placed += group
        # Those that failed go last, or one that needs the last card would be tried after every other.
        waiting = sorted((each for each in waiting if each not in group), key=failed.__contains__)
    return batches


def _groups(authors: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Yields the groups of two or more that leave someone out, the smallest first."""
    return chain.from_iterable(combinations(authors, size) for size in range(2, len(authors)))
