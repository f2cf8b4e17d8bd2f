"""The words in which a command is refused: the reason, and the command to use instead."""

from epicgate.errors import Refused
from epicgate.guard.context import GuardContext
from epicgate.guard.effects import Hazard
from epicgate.guard.words import SOME_FILES, UNKNOWN, Call
from epicgate.guard.wrappers import RUN_SCRIPT

_LONGEST_SHOWN = 100


def harmful(scene: GuardContext, call: Call, hazard: Hazard) -> Refused:
    from epicgate.state.events import GIT_CONCURRENCY

    return Refused(
        f"{_shown(call)} {hazard.reason}.",
        hazard.instead.format_map(_lines(scene)),
        tag=GIT_CONCURRENCY if call.program == "git" or "index.lock" in hazard.reason else None,
    )


def denied(scene: GuardContext, call: Call, listed: str) -> Refused:
    lines = _lines(scene)
    return Refused(
        f"{_shown(call)} is not allowed during an epic: [guard] deny in epic.toml lists '{listed}'.",
        f"Leave it until the epic is finished ({lines['finish']}). To check your work: {lines['narrow']}",
    )


def unlocked(scene: GuardContext, call: Call, resource: str) -> Refused:
    words = [word.replace(UNKNOWN, "...") for word in call.words]
    locked = scene.line("lock.run", "--resource", resource, "--wait", "600", "--", *words)
    dump = f"Read what `{scene.line('dump', resource)}` writes, or take"
    return Refused(
        f"{call.program} uses {resource}, which allows one user at a time.",
        f"{dump if resource in scene.rules.dumped else 'Take'} your turn: {locked}",
    )


def boundary_only(scene: GuardContext, call: Call, check: str) -> Refused:
    return Refused(
        f"{_shown(call)} is the check '{check}', which runs once for everyone, at the boundary.",
        f"The coordinator runs `epicgate boundary`. To check your own change: {_lines(scene)['narrow']}",
    )


def _lines(scene: GuardContext) -> dict[str, str]:
    card = scene.card
    named = ["--card", card.id] if card else []
    worker = ["--worker", card.worker] if card and card.worker else []
    return {
        "blame": scene.line("blame", "CHECK"),
        "commit": scene.line("commit", *(named or ["--path", "FILE"]), *worker, "-m", "MESSAGE"),
        "finish": scene.line("finish"),
        "install": scene.line("install", "--reason", "TEXT"),
        "narrow": scene.line("narrow", *named),
        "repair": scene.line("repair", "--state"),
        "restore": scene.line("restore", "--path", "FILE", "--source", "HEAD"),
        "undo": scene.line("card.undo", card.id if card else "CARD"),
    }


def _shown(call: Call) -> str:
    if call.words[:2] == RUN_SCRIPT:
        return f"The package script `{''.join(call.words[2:3])}`"
    words = (UNKNOWN if word == SOME_FILES else word for word in call.words)
    text = " ".join(" ".join(words).replace(UNKNOWN, "...").split())
    return f"`{text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + '...'}`"
