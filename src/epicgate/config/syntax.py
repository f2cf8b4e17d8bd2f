"""Says what is wrong with a line of TOML, where the parser only says that it is wrong."""

import re

ODD_SPACE = "[\u00a0\u2000-\u200b\u202f\u3000\ufeff]"
_ADVICE = {
    "^```": "Remove the Markdown fence lines from around the text.",
    ODD_SPACE: "The line holds a character that only looks like a space. Type it again.",
    r"\\": "Write folders with /, or put text that holds a backslash in 'single quotes'.",
    "[\u2018\u2019\u201c\u201d]": "Replace the curly quotes with straight ones.",
    "^(<{7}|={7}|>{7})": "Resolve the merge conflict in the file.",
}


def line_at_fault(text: str, error: ValueError) -> tuple[int, str]:
    """Returns the number and text of the line that the error names. One at the file's end names none."""
    at = re.search(r"at line (\d+)", str(error))
    number = int(at[1]) if at else len(text.rstrip().split("\n"))
    return number, text.split("\n")[number - 1].strip(" \t")


def advice_for(line: str) -> str | None:
    return next((advice for sign, advice in _ADVICE.items() if re.search(sign, line)), None)
