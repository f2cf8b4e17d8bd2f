"""Decodes the files that people write, and explains the slips that break them."""

import errno
import json
import os
import re
import stat

from epicgate.errors import Invalid

ODD_SPACE = "[\u00a0\u2000-\u200b\u202f\u3000\ufeff]"
_ADVICE = {
    "^```": "Remove the Markdown fence lines from around the text.",
    ODD_SPACE: "The line holds a character that only looks like a space. Type it again.",
    r"\\": "Write folders with /, or put text that holds a backslash in 'single quotes'.",
    "[\u2018\u2019\u201c\u201d]": "Replace the curly quotes with straight ones.",
    "^(<{7}|={7}|>{7})": "Resolve the merge conflict in the file.",
}


def no_stream(path: str, flags: int) -> int:
    """An `opener` for `open`. It raises OSError for a pipe or a device, which might never end."""
    st = os.stat(path)
    if stat.S_ISREG(st.st_mode) or stat.S_ISDIR(st.st_mode) or os.path.samestat(st, os.stat(os.devnull)):
        return os.open(path, flags)
    raise OSError(errno.EINVAL, "it is not a regular file", path)


def read_bytes(path: str, limit: int, name: str | None = None, pipe: bool = False) -> bytes:
    """`pipe` allows one, as where the user has named the file."""
    name = name or path
    try:
        with open(path, "rb", opener=None if pipe else no_stream) as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise Invalid(
            f"Cannot read {name}: {error.strerror}.", "Check the path and its permissions."
        ) from error
    if len(raw) > limit:
        raise Invalid(f"{name} is larger than the limit of {limit // 1024:,} KiB.", "Use a smaller file.")
    return raw


def read_or_empty(path: str, most: int = -1) -> bytes:
    """Returns a file's bytes, or the first `most` of them. They are empty if it cannot be read."""
    try:
        with open(path, "rb", opener=no_stream) as file:
            return file.read(most)
    except OSError:
        return b""


def decode(raw: bytes, name: str = "") -> str:
    """Returns the text, with no byte-order mark and with LF line ends.

    A byte that is not valid raises Invalid for the file `name`. With no name it is replaced, which suits a
    file that is only searched.
    """
    encoding = json.detect_encoding(raw)  # UTF-8, -16 or -32; nothing in it is particular to JSON
    try:
        text = raw.decode(encoding, "strict" if name else "replace")
    except UnicodeDecodeError as error:
        # Legacy code pages cannot be told apart, and a wrong guess would silently change a path or a quote.
        line = raw.count(b"\n", 0, error.start) + 1
        raise Invalid(
            f"{name}:{line}: byte 0x{raw[error.start]:02x} is not valid {encoding.upper()}.",
            "Save the file as UTF-8.",
        ) from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str, limit: int, name: str | None = None, pipe: bool = False) -> str:
    return decode(read_bytes(path, limit, name, pipe), name or path)


def line_at_fault(text: str, error: ValueError) -> tuple[int, str]:
    """Returns the number and text of the line that the error names. One at the file's end names none."""
    at = re.search(r"at line (\d+)", str(error))
    number = int(at[1]) if at else len(text.rstrip().split("\n"))
    return number, text.split("\n")[number - 1].strip(" \t")


def advice_for(line: str) -> str | None:
    """Says what is wrong with a line of TOML, where the parser only says that it is wrong."""
    return next((advice for sign, advice in _ADVICE.items() if re.search(sign, line)), None)
