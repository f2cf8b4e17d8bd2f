"""Decides when a check is observed, and when a pass may stand for a new run."""

import os
import re
import sys

from epicgate.checks.reads.environment import WHOLE
from epicgate.checks.reads.reading import Reading
from epicgate.config import commands
from epicgate.config.model import Check
from epicgate.errors import some
from epicgate.tree.content import differing

RESTS_ON_INPUTS = "on its declared inputs alone, since it has a `when`"
_CHANGES_USER = r"(?<![\w.-])(sudo|doas|su|pkexec)\s"


def why_unobserved(check: Check) -> str:
    """Says why this check's reads are not to be watched. It is empty if they are."""
    if check.when is not None:
        return "it has a `when`"
    if not check.observe:
        return "it sets observe = false"
    if os.environ.get("EPICGATE_PORTABLE"):
        return "EPICGATE_PORTABLE is set"
    if sys.platform != "linux":
        return "only Linux can show them"
    if found := re.search(_CHANGES_USER, commands.display(check.run)):
        return f"{found[1]} would not work"
    return ""


def why_no_seal(check: Check, reading: Reading, environment: dict[str, str]) -> str:
    """Says why a pass cannot count towards a seal, whatever its files. It is empty if it may."""
    if check.when is not None:
        return ""
    if gap := why_unobserved(check) or reading.gap:
        return f"its reads are not known: {gap}"
    if changed := differing(reading.environment, environment):
        return _changed_since([name for name in changed if name != WHOLE] or changed)
    return ""


def why_outdated(reading: Reading, changed: list[str]) -> str:
    """Says why a new run could differ from the one that made this reading. It is empty if it cannot."""
    if reading.consumed:
        return f"its last run read and then changed {some(reading.consumed)}"
    return _changed_since(changed) if changed else ""


def _changed_since(changed: list[str]) -> str:
    return f"changed since it last passed: {some(changed)}"
