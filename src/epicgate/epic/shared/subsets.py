"""This module finds which of a file's edits another version of it holds, such as the one in HEAD."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from fractions import Fraction

# The edits that added or removed a line, each with whether it left the line in. Edit 0 is the start.
Steps = Sequence[tuple[int, bool]]


def is_made_by(steps: Steps, edits: Collection[int]) -> bool:
    """Says whether a line is in the file that these edits make."""
    return next((present for edit, present in reversed(steps) if edit in edits), False)


def edits_in(lines: Sequence[tuple[bytes, Steps]], wanted: Sequence[bytes]) -> set[int]:
    """Returns the edits that make the file most like `wanted`, taking or leaving one at a time."""
    touched: dict[int, list[tuple[bytes, Steps]]] = defaultdict(list)
    for text, steps in lines:
        for edit, _ in steps:
            touched[edit].append((text, steps))
    chosen, numbers = {0}, sorted(touched.keys() - {0})
    missing = Counter(wanted)
    missing.subtract(text for text, steps in lines if is_made_by(steps, chosen))
    copies = Counter(text for text, _ in lines)  # a rare line says more than a bracket does
    improved = True
    while improved:
        improved = False
        for number in numbers:
            other, gain = chosen ^ {number}, Counter[bytes]()
            for text, steps in touched[number]:
                gain[text] += is_made_by(steps, other) - is_made_by(steps, chosen)
            nearer = {text: abs(missing[text]) - abs(missing[text] - more) for text, more in gain.items()}
            if sum(Fraction(by, copies[text] ** 2) for text, by in nearer.items() if by) > 0:
                missing.subtract(gain)
                chosen, improved = other, True
    # An edit whose lines the chosen ones have all replaced leaves no trace, but it lies behind them.
    for number in reversed(numbers):
        if all(any(edit > number and edit in chosen for edit, _ in steps) for _, steps in touched[number]):
            chosen.add(number)
    return chosen
