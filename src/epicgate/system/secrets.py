"""Masks secrets before text is stored or shown."""

from __future__ import annotations

import os

TYPE_CHECKING = False  # the supervisor loads this, and needs `re` only once a command prints
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

MASK = "***"
_SHORTEST = 8  # masking "1" or "true" would mangle everything else
_SECRET_NAME = r"(?i)TOKEN(?!S|IZ)|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|(_|API)KEY$|_PASS$|_PAT$"
# Each shape has a cheap test, since compiling them all would slow every start.
_SHAPES = (
    (("://",), r"(://[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)"),
    (("Bearer ", "bearer "), r"([Bb]earer )(?=[\w.~+/=-]*\d)[\w.~+/=-]{16,}"),
    (("password=", "PASSWORD=", "token=", "TOKEN="), r"((?:password|PASSWORD|token|TOKEN)=)[^\s&'\"$]{4,}"),
    (
        ("ghp_", "gho_", "ghs_", "github_pat_", "npm_"),
        r"\b(gh[pos]_|npm_)[A-Za-z0-9]{30,}|\bgithub_pat_\w{30,}",
    ),
    (("sk-", "xox", "egt_"), r"\b(sk-|xox[abp]-|egt_)(?=[\w-]*\d)[\w-]{24,}"),
    (("AKIA",), r"\b(AKIA)[0-9A-Z]{16}\b"),
)


def masker(environment: Mapping[str, str] = os.environ) -> Callable[[str], str]:
    """Returns a function that hides secret variables, passwords in URLs and well-known token shapes."""
    import re

    values = {
        line
        for name, value in environment.items()
        if re.search(_SECRET_NAME, name) and not (os.path.isabs(value) and os.path.exists(value))
        for line in value.splitlines()
        if len(line) >= _SHORTEST
    }
    longest_first = sorted(values, key=len, reverse=True)

    def mask(text: str) -> str:
        for value in longest_first:
            text = text.replace(value, MASK)
        for signs, shape in _SHAPES:
            if any(sign in text for sign in signs):
                text = re.sub(shape, rf"\1{MASK}", text)
        return text

    return mask


def mask_all(value: object, mask: Callable[[str], str]) -> object:
    """Returns JSON-ready data with every string masked. A named tuple becomes an object."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: mask_all(item, mask) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mask_all(item, mask) for item in value]
    return value
