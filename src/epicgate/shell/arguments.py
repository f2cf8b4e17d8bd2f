"""Splits a command's words into options and operands."""

from collections.abc import Sequence


class Arguments:
    """Splits words as getopt would. `valued` lists the options that take a value."""

    def __init__(self, words: Sequence[str], valued: str = "", *, until_operand: bool = False) -> None:
        self.options: list[tuple[str, str]] = []
        self.operands: list[str] = []
        self.dashes: int | None = None  # how many operands came before `--`
        takes_value = valued.split()
        remaining = iter(words)
        for word in remaining:
            if word == "--":
                self.dashes = len(self.operands)
                self.operands += remaining
            elif not word.startswith("-") or word == "-":
                self.operands.append(word)
                if until_operand:
                    self.operands += remaining
            elif word.startswith("--") or word in takes_value:
                name, equals, value = word.partition("=")
                self.options.append(
                    (name, next(remaining, "") if name in takes_value and not equals else value)
                )
            else:
                for index, letter in enumerate(word[1:], 2):
                    if f"-{letter}" in takes_value:
                        self.options.append((f"-{letter}", word[index:] or next(remaining, "")))
                        break
                    self.options.append((f"-{letter}", ""))

    def values(self, names: str) -> list[str]:
        wanted = names.split()
        return [value for name, value in self.options if name in wanted]

    def has(self, names: str) -> bool:
        return bool(self.values(names))

    def value(self, names: str) -> str:
        return next(reversed(self.values(names)), "")
