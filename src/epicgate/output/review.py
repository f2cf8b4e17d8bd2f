"""Shows what a reviewer must know of an epic's tests."""

from collections.abc import Sequence

from epicgate.gate.judge.records import Objection, Review
from epicgate.output.text import Line, dim, heading
from epicgate.wording import some

_MOST_ROWS = 30
_MOST_MESSAGES = 10


def sections(review: Review) -> dict[str, Sequence[Objection]]:
    """Returns each list that is not empty, by its title."""
    titled = {
        "Silenced": review.silenced,
        "Changed expectations": review.changed_expectations,
        "Accepted failures": review.accepted_failures,
        "Flaky tests": review.flaky,
    }
    return {title: found for title, found in titled.items() if found}


def sentence(each: Objection) -> str:
    return f"{each}. Accepted: {each.accepted}" if each.accepted else str(each)


def review_lines(review: Review) -> list[Line]:
    lines: list[Line] = []
    for title, found in sections(review).items():
        # Consent covers all that is silenced, so none of that is left out.
        shown = found if found is review.silenced else found[:_MOST_ROWS]
        lines.append(heading(f"{title}:"))
        for at, each in enumerate(shown):
            lines.append(f"  {sentence(each)}")
            if found is review.silenced and not each.accepted and at < _MOST_MESSAGES:
                lines += (f"    | {line[:300]}" for line in each.message.split("\n")[:8] if line.strip())
        if len(found) > len(shown):
            lines.append(dim(f"  and {len(found) - len(shown)} more (--json lists all)"))
    if review.unowned:
        lines.append([heading("Changed by no card: "), some(review.unowned, 20)])
    return lines


def review_sentences(review: Review) -> dict[str, Sequence[str]]:
    found = {title: [*map(sentence, each)] for title, each in sections(review).items()}
    return {**found, "Changed by no card": review.unowned} if review.unowned else {**found}
