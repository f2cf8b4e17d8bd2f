"""Formats text in the ways that documents and the terminal share."""

import re
import time

# A file name or a card's text must not be able to move the cursor or reorder a line.
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    return text if text.isprintable() else re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], text)


_STYLES = {
    "green": ("passed", "checked", "done", "holds", "ok", "sealed"),
    "red": ("failed", "timeout", "unavailable", "broken", "blocked", "error"),
    "yellow": ("passed-alone", "deferred", "stale", "unmapped", "unknown", "warning"),
    "cyan": ("active", "planned", "running"),
    "dim": ("skipped", "not-run", "dropped"),
}


def paragraph(text: str, indent: str = "", first: str | None = None) -> list[str]:
    """Wraps text at 80 columns, with no path or flag split. `first` is the first line's own indent."""
    import textwrap

    return textwrap.wrap(
        text,
        80,
        initial_indent=indent if first is None else first,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def clock(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def ago(at: float) -> str:
    """Says roughly how long ago a moment was."""
    seconds = max(time.time() - at, 0)
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"


def colour(status: str) -> str:
    return next((style for style, words in _STYLES.items() if status in words), "")
