"""Validates, adds and amends cards."""

import posixpath
import re
from typing import NamedTuple

from epicgate.config.globs import BadGlob, Globs, escape
from epicgate.epic.conflicts import rulings
from epicgate.epic.ownership import refuse_overlap
from epicgate.epic.work import history_of, save_work, with_gained_files
from epicgate.errors import Invalid, Refused
from epicgate.state.records import HOLDING, Board, Card, CardStatus
from epicgate.state.workspace import Workspace
from epicgate.tree.listing import ignores_case
from epicgate.wording import some

LONGEST_BODY = 1 << 20
LONGEST_TITLE = 1_000
MOST_ITEMS = 1_000  # in each of a card's lists
MOST_CARDS = 10_000
_ID = re.compile(r"[\w#][\w.:/#@+-]{0,99}")
# As in "a.ts,b.ts", "a/ b/" and "src, docs", but not "Hello, world.md".
_SEVERAL_PATHS = re.compile(r"(?:\.[A-Za-z]\w*|[/*])(?: *,| +[^ /]+/)|\A[\w/-]+(?:, *[\w/-]+)+\Z")


class Fields(NamedTuple):
    """Holds the fields of a card that a user may set. None leaves a field as it is."""

    title: str | None = None
    body: str | None = None
    records: tuple[str, ...] | None = None
    owns: tuple[str, ...] | None = None
    after: tuple[str, ...] | None = None
    needs: tuple[str, ...] | None = None


def with_fields(card: Card, fields: Fields) -> Card:
    """Returns the card with these fields validated, normalised and applied, or raises Invalid."""
    if not _ID.fullmatch(card.id):
        raise Invalid(
            f"'{card.id[:120]}' cannot be a card's id.", "Use up to 100 letters, digits and . : / # @ + - _"
        )
    if card.id.startswith("dump:"):
        raise Invalid(f"'{card.id}' would read as a pre-dump in a plan of waves.", "Choose another id.")
    given = {name: value for name, value in fields._asdict().items() if value is not None}
    for name, value in given.items():
        limit = {"body": LONGEST_BODY, "title": LONGEST_TITLE}.get(name, MOST_ITEMS)
        if len(value) > limit:
            unit = "characters" if isinstance(value, str) else "items"
            raise Invalid(
                f"Card {card.id}: {name} has {len(value):,} {unit}, and the limit is {limit:,}.",
                "Split the card. A long text can go in a file named with --record.",
            )
        if not isinstance(value, str):
            # Unlike in a path, a comma among these can only part two names.
            items = map(str.strip, ",".join(value).split(",")) if name in ("after", "needs") else value
            given[name] = tuple(dict.fromkeys(item for item in items if item.strip()))
    card = card._replace(**given)
    if fields.owns:
        _check_patterns(card)
    card = card._replace(records=tuple(_record(card.id, path) for path in card.records))
    if card.id in card.after:
        raise Invalid(f"Card {card.id} cannot come after itself.", "Take it out of --after.")
    needs = tuple(dict.fromkeys(_need(card.id, need) for need in card.needs))
    return card._replace(title=" ".join(card.title.split()) or card.id, needs=needs)


def add(workspace: Workspace, board: Board, card_id: str, fields: Fields) -> Card:
    """Stores a new card. It refuses an id that the epic already has."""
    card = with_fields(Card(card_id, any_case=ignores_case(workspace.repo)), fields)
    with workspace.db.transaction():
        if board.find(card_id):
            raise Refused(
                f"Epic '{board.epic.name}' already has a card {card_id}.",
                f"Choose another id, or change it with: {workspace.line('card.amend', card_id)} ...",
                card=card_id,
            )
        if board.size() >= MOST_CARDS:
            raise Invalid(
                f"An epic holds at most {MOST_CARDS:,} cards.", "Finish this one and start another."
            )
        workspace.events.record("card.add", card.title, card.id, owns=card.owns)
        return board.save(card)


def amend(
    workspace: Workspace, board: Board, card_id: str, fields: Fields, add_owns: tuple[str, ...] = ()
) -> Card:
    """Replaces the given fields of a card, and settles any escalation that the card lost."""
    with workspace.db.transaction():
        before = board.card(card_id)
        if add_owns:
            kept = before.owns if fields.owns is None else fields.owns
            ceded = {f"!{pattern}" for pattern in add_owns}
            fields = fields._replace(owns=(*(each for each in kept if each not in ceded), *add_owns))
        card = with_fields(before, fields)
        if card.owns != before.owns and before.began:
            card = _with_new_ownership(workspace, board, before, card)
        # A card that lost a ruling before it began may simply wait its turn for the same files.
        waits = card.blocked_from in (CardStatus.TODO, CardStatus.DONE) and rulings.waits_for_winner(
            board, card
        )
        if card.status in HOLDING and not waits:
            refuse_overlap(workspace, board, card, but=rulings.opponents(board, card))
        if card.working and (gained := tuple(need for need in card.needs if need not in before.needs)):
            from epicgate.epic.waves.resources import refuse_contention

            refuse_contention(workspace, board, card._replace(needs=gained))
        changed = [name for name, value in fields._asdict().items() if value is not None]
        workspace.events.record("card.amend", ", ".join(changed), card.id, owns=card.owns)
        board.save(card)
        rulings.settle(workspace, board, card)
        return board.card(card_id)


def shared_warnings(board: Board, owns: tuple[str, ...]) -> list[str]:
    """Warns of the files that a card asks for by name, but cannot own."""
    shared = board.shared.select(Globs(owns).literals())
    return [f"{path} is under [shared] in epic.toml, so any card may edit it." for path in shared]


def amendment_warnings(workspace: Workspace, before: Card, card: Card, added: tuple[str, ...]) -> list[str]:
    """Warns of the edited files that an amendment took from the card, and of added paths that it excludes."""
    found = []
    if excluded := [path for path in Globs(added).literals() if not Globs(card.owns).matches(path)]:
        found.append(f"A ! pattern of card {card.id} still excludes {some(excluded)}. Use --owns.")
    if card.owns == before.owns or not card.working:
        return found
    history = history_of(workspace)
    if dropped := [
        path for path in before.globs.select(history.changed_by(card.id)) if not card.globs.matches(path)
    ]:
        flags = [word for path in dropped[:20] for word in ("--add-owns", escape(workspace.typed(path)))]
        found.append(
            f"Card {card.id} has edited {some(dropped)}, and no longer owns it. The edit stays in the tree, "
            "but card.done will not check it, nor commit take it, nor card.undo take it back. To keep it: "
            + workspace.line("card.amend", card.id, *flags)
        )
    return found


def _with_new_ownership(workspace: Workspace, board: Board, before: Card, card: Card) -> Card:
    if before.status not in HOLDING:
        raise Refused(
            f"Card {card.id} is {before.status}, and what it owns is the record of its work.",
            f"Reopen it first: {workspace.line('card.claim', card.id)}",
            card=card.id,
        )
    present = workspace.scanner.scan().content
    save_work(workspace, board, before, present, "amended")
    saved = board.card(card.id)
    card = card._replace(latest=saved.latest, passed_digest=None)
    return with_gained_files(workspace, board, before, card, present)


def _check_patterns(card: Card) -> None:
    """Rejects a pattern that would be misread, since it would own nothing and leave the files unguarded."""
    try:
        Globs(card.owns)
    except BadGlob as error:
        raise Invalid(f"Card {card.id}: {error}.", "Mend that pattern.") from error
    if card.owns and all(pattern.startswith("!") for pattern in card.owns):
        raise Invalid(f"Card {card.id}: exclusions alone own nothing.", "Also name all that it owns.")
    for pattern in card.owns:
        plain, groups = pattern, 1
        while groups:
            plain, groups = re.subn(r"\{[^{}]*\}", "x", plain)
        if _SEVERAL_PATHS.search(plain):
            raise Invalid(
                f"Card {card.id}: '{pattern}' could be one path or several.",
                "Give each path by itself. In one name, write {,} for a comma and { } for a space.",
            )


def _record(card_id: str, typed: str) -> str:
    path = posixpath.normpath(typed.replace("\\", "/"))
    if re.match(r"/|[A-Za-z]:/|\.\./", path):
        raise Invalid(
            f"Card {card_id}: the record {typed} is outside the repository.", "Write it from the root."
        )
    return path


def _need(card_id: str, text: str) -> str:
    name, _, use = text.strip().rpartition(":")
    if use.lower() in ("read", "write") and name.strip():
        return f"{name.strip()}:write" if use.lower() == "write" else name.strip()
    if ":" in text:
        raise Invalid(f"Card {card_id}: '{text}' is not a need.", "Write NAME, or NAME:write.")
    return text.strip()
