"""Turns the files that people write into text. No other module decodes them."""

import json

from epicgate.errors import Invalid


def read_bytes(path: str, limit: int, name: str | None = None) -> bytes:
    name = name or path
    try:
        with open(path, "rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise Invalid(
            f"Cannot read {name}: {error.strerror}.", "Check the path and its permissions."
        ) from error
    if len(raw) > limit:
        raise Invalid(f"{name} is larger than the limit of {limit // 1024:,} KiB.", "Use a smaller file.")
    return raw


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


def read_text(path: str, limit: int, name: str | None = None) -> str:
    return decode(read_bytes(path, limit, name), name or path)
