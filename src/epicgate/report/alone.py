"""Renders what alone adds on standard error. Standard output is the command's."""

from epicgate.api.alone import AloneAnswer
from epicgate.errors import some


def alone_notes(answer: AloneAnswer) -> list[str]:
    kept = f"The command wrote {some(answer.written)}. The working tree is unchanged; see {answer.kept_in}"
    return [*answer.warnings, *([kept] if answer.written else [])]
