"""Words each refusal of a command: the reason, and the command to use instead."""

from epicgate.errors import Refused
from epicgate.guard.context import GuardContext
from epicgate.guard.effects import Hazard
from epicgate.shell.calls import SOME_FILES, UNKNOWN, Call

_LONGEST_SHOWN = 100


def harmful(context: GuardContext, call: Call, hazard: Hazard) -> Refused:
    from epicgate.state.events import GIT_CONCURRENCY

    return Refused(
        f"{_shown(call)} {hazard.reason}.",
        hazard.instead.format_map(_lines(context)),
        tag=GIT_CONCURRENCY if call.program == "git" or "index.lock" in hazard.reason else None,
    )


def denied(context: GuardContext, call: Call, listed: str) -> Refused:
    lines = _lines(context)
    return Refused(
        f"{_shown(call)} is not allowed during an epic: [guard] deny in epic.toml lists '{listed}'.",
        f"Leave it until the epic is finished ({lines['finish']}). To check your work: {lines['narrow']}",
    )


def unlocked(context: GuardContext, call: Call, resource: str) -> Refused:
    words = [word.replace(UNKNOWN, "...") for word in call.words]
    locked = context.line("lock.run", "--resource", resource, "--wait", "600", "--", *words)
    dump = f"Read what `{context.line('dump', resource)}` writes, or take"
    return Refused(
        f"{call.program} uses {resource}, which allows one user at a time.",
        f"{dump if context.config.resources[resource].dump else 'Take'} your turn: {locked}",
    )


def boundary_only(context: GuardContext, call: Call, check: str) -> Refused:
    return Refused(
        f"{_shown(call)} is the check '{check}', which runs once for everyone, at the boundary.",
        f"The coordinator runs `epicgate boundary`. To check your own change: {_lines(context)['narrow']}",
    )


def _lines(context: GuardContext) -> dict[str, str]:
    card = context.card
    named = ["--card", card.id] if card else []
    own = card or context.automatic_card  # a card that closed at its agent's stop can still be committed
    committed = ["--card", own.id] if own else ["--path", "FILE"]
    worker = ["--worker", card.worker] if card and card.worker else []
    return {
        "add": context.line("install", "--add", "PACKAGE", "--reason", "TEXT", *named),
        "blame": context.line("blame", "CHECK"),
        "commit": context.line("commit", *committed, *worker, "-m", "MESSAGE"),
        "finish": context.line("finish"),
        "install": context.line("install", "--reason", "TEXT"),
        "narrow": context.line("narrow", *named),
        "repair": context.line("repair", "--state"),
        "restore": context.line("restore", "--path", "FILE", "--source", "HEAD"),
        "sync": context.line("sync"),
        "undo": context.line("card.undo", card.id if card else "CARD"),
    }


def _shown(call: Call) -> str:
    from epicgate.ecosystems.commands import RUN_SCRIPT

    if call.words[:2] == RUN_SCRIPT:
        return f"The package script `{''.join(call.words[2:3])}`"
    words = (UNKNOWN if word == SOME_FILES else word for word in call.words)
    text = " ".join(" ".join(words).replace(UNKNOWN, "...").split())
    return f"`{text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + '...'}`"
