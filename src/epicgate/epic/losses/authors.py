"""This module works out, from one file's history alone, who answers for each change to it."""

from collections.abc import Callable
from itertools import pairwise

from epicgate.state.journal import LOOKS, How, Version
from epicgate.tree.content import Entry

_BY_HOLDER = (How.FOUND, How.CLAIMED, How.OPENED, How.EDITED, How.SAVED)


def attributed(history: list[Version], is_hooked: Callable[[str, Version], bool]) -> list[Version]:
    """Returns the history with each change that was merely found given to the card that then held the file.

    That is not done where the hook reports the card's edits, since a change that it did not see is then
    someone else's.
    """
    result: list[Version] = []
    holder, has_edited, has_saved = None, False, False
    for index, version in enumerate(history):
        if version.how == How.CLAIMED or (version.how in _BY_HOLDER and version.card not in (None, holder)):
            holder, has_edited, has_saved = version.card, False, False
        elif version.how == How.RELEASED and version.card in (None, holder):
            holder = None
        if _ran_ahead(version, history[index + 1 : index + 2]):
            continue
        found = version.how in (How.FOUND, How.OPENED) and result and result[-1].entry != version.entry
        if found and holder and not (has_edited or (not has_saved and is_hooked(holder, version))):
            version = version._replace(how=How.SAVED, card=holder)
        has_edited |= version.how == How.EDITED
        has_saved |= version.how == How.SAVED
        result.append(version)
    return result


def with_formatting(history: list[Version], wording: Callable[[Entry | None], object]) -> list[Version]:
    """Returns the history with each stranger's change of layout alone given to a formatter."""
    result, seen = history[:1], set()
    for before, version in pairwise(history):
        seen |= {before.entry, version.committed}
        new = version.how in LOOKS and version.entry not in seen
        formatted = new and wording(version.entry) == wording(before.entry)
        result.append(version._replace(how=How.GENERATED, card=None) if formatted else version)
    return result


def _ran_ahead(version: Version, following: list[Version]) -> bool:
    """Says whether a command saw an edit in the moment before the hook reported it."""
    return version.how in (How.FOUND, How.SAVED) and any(
        each.how in (How.EDITED, How.SAVED if version.how == How.FOUND else How.EDITED)
        and each.entry == version.entry
        for each in following
    )
