"""Masks secrets before text is stored or shown."""

from __future__ import annotations

import os

TYPE_CHECKING = False  # the supervisor loads this, and needs `re` only once a command prints
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping

MASK = "***"
_SHORTEST = 8  # masking "1" or "true" would mangle everything else
_LARGEST_FILE = 1 << 20
_SECRET_WORD = (
    r"TOKEN(?!S|IZ)|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|AUTHORIZATION"
    r"|(?:[_-]|API)KEY\b|_(?:PASS|PAT|PW|SALT)\b"
)
_VALUE = r"""(?:"([^"]*)"|'([^']*)'|([^\s'";&|]+))"""
# Each shape has a cheap test, since compiling them all would slow every start.
_SHAPES = (
    (("://",), r"(://[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)"),
    (("Bearer ", "bearer "), r"([Bb]earer )(?=[\w.~+/=-]*\d)[\w.~+/=-]{16,}"),
    (("password=", "PASSWORD=", "token=", "TOKEN="), r"((?:password|PASSWORD|token|TOKEN)=)[^\s&'\"$]{4,}"),
    (
        ("SECRET", "KEY=", "_PASS", "PASSWD=", "_PAT=", "CREDENTIAL"),
        rf"((?:{_SECRET_WORD})[A-Z0-9_]{{0,40}}=['\"]?)[^\s'\"$]{{{_SHORTEST},}}",
    ),
    (
        ("ghp_", "gho_", "ghs_", "github_pat_", "npm_"),
        r"\b(gh[pos]_|npm_)[A-Za-z0-9]{30,}|\bgithub_pat_\w{30,}",
    ),
    (("sk-", "xox", "egt_"), r"\b(sk-|xox[abp]-|egt_)(?=[\w-]*\d)[\w-]{24,}"),
    (("AKIA",), r"\b(AKIA)[0-9A-Z]{16}\b"),
)

# Kept for the whole process, so that no text is written by code that has not heard of a secret.
_remembered: set[str] = set()
_certain: set[str] = set()


def remember(values: Iterable[str]) -> None:
    """Has every later masker hide these values too."""
    _remembered.update(values)


def remembered(*, certain: bool = False) -> frozenset[str]:
    """Returns the values to mask. Those that only might be secrets are not `certain`."""
    return frozenset(_certain if certain else _remembered)


def is_dotenv(path: str) -> bool:
    """Says whether a file is named like one that holds a developer's own variables."""
    name = os.path.basename(path)
    sample = name.endswith((".example", ".sample", ".template", ".dist"))
    return not sample and (name.startswith((".env.", ".envrc")) or name.endswith((".env", ".dev.vars")))


def remember_dotenv(root: str, paths: Iterable[str]) -> None:
    """Remembers the secrets of the .env files among these paths."""
    for path in (os.path.join(root, path) for path in paths if is_dotenv(path)):
        if os.path.isfile(path) and os.access(path, os.R_OK):
            import json
            import re

            with open(path, "rb") as file:
                raw = file.read(_LARGEST_FILE)
            text = raw.decode(json.detect_encoding(raw), "replace")
            setting = r"""(?m)^[ \t#]*(?:export +)?([\w.-]+)[ \t]*[=:][ \t]*(?:(["'`])([\s\S]*?)\2|(.*))"""
            for name, _, quoted, bare in re.findall(setting, text):
                value = quoted or bare.partition(" #")[0].strip()
                _remember_in(value, _lines_to_hide(name, "\n".join([value, *value.split(r"\n")])))


def remember_line(line: str) -> None:
    """Remembers the secrets in a worker's command line."""
    _remember_in(line, secrets_in_line(line))


def _remember_in(text: str, named: set[str]) -> None:
    """Remembers the `named` secrets, and whatever in the text looks like a password or a key."""
    import re

    words = re.findall(r"""[^\s'"`=:;,&?@\\]{8,}""", text)
    words = [word for word in words if not (os.path.exists(word) or os.path.isdir(os.path.dirname(word)))]
    runs = re.findall(r"[A-Za-z0-9]{16,}", " ".join(words))
    _certain.update(named, re.findall(r"://[^\s/:@]*:([^\s/]{8,500})@", text))
    _certain.update(run for run in runs if not (run.isalpha() or run.isdigit()))
    remember(_certain)
    # A word with capitals, small letters and digits may be a password, or only the name of a model.
    remember(word for word in words if all(re.search(kind, word) for kind in ("[a-z]", "[A-Z]", "[0-9]")))


def secrets_in_line(line: str) -> set[str]:
    """Returns the secrets that a shell line sets by name: in a variable, a flag, a header or JSON."""
    import re

    variables = re.findall(rf"(?<![\w-])([A-Z0-9_]{{1,80}})={_VALUE}", line)
    # Other names must end with the word, since --token-file and the like take no secret.
    name = rf"(?<![\w-])([\w-]{{0,80}}(?:{_SECRET_WORD})S?)"
    settings = re.findall(rf"""(?i){name}(?:=|: +(?:Basic |Bearer )?|": *){_VALUE}""", line)
    flags = re.findall(rf"(?i)(?<!\S)(?=--){name} +(?!-){_VALUE}", line)
    found = (*variables, *settings, *flags)
    return {each for name, *forms in found for each in _lines_to_hide(name, "".join(forms))}


def _lines_to_hide(name: str, value: str) -> set[str]:
    import re

    if not re.search(_SECRET_WORD, name, re.IGNORECASE) or value.startswith("$"):
        return set()
    if os.path.isabs(value) and os.path.exists(value):
        return set()
    return {line for line in value.splitlines() if len(line) >= _SHORTEST}


def masker(environment: Mapping[str, str] = os.environ) -> Callable[[str], str]:
    """Returns a function that hides remembered secrets, secret variables and well-known token shapes."""
    import re

    values = remembered().union(*(_lines_to_hide(name, value) for name, value in environment.items()))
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
