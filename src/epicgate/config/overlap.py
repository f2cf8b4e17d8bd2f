"""Decides whether two glob lists can match the same path, whether or not that file exists yet."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from epicgate.config.globs import ANY, GLOBSTAR, STAR, Globs, Segments, is_wild, literal_prefix

# Past this many states the answer is "they overlap", the safe side for ownership.
MOST_STATES = 20_000

Position = tuple[int, int]  # which pattern of a list, and how much of it is used up
Positions = frozenset[Position]
Tokens = tuple[str, ...]
_FOLDERS, _IN_FOLDER, _REST = "**/", "*/", "**"


def shared_path(ours: Globs, theirs: Globs, is_folder: Callable[[str], bool] = lambda _: False) -> str | None:
    """Returns a path that both lists match, or None.

    A plain name with an extension counts as a file unless `is_folder` or another pattern shows otherwise.
    Else `a.ts` would overlap `**/*.md`, by way of `a.ts/x.md`.
    """
    excluded = [tokens for segments in ours.excluded + theirs.excluded for tokens in _tokens(segments, True)]
    for mine in ours.included:
        for other in theirs.included:
            if not _same_branch(mine, other):
                continue
            automata = [
                _tokens(mine, _may_be_folder(mine, other, is_folder)),
                _tokens(other, _may_be_folder(other, mine, is_folder)),
            ]
            fallback = max(literal_prefix(mine), literal_prefix(other), key=len)
            # Exclusions multiply the states, and seldom change the answer.
            found = _search([*automata, []], fallback)
            if found is not None and excluded and not (ours.matches(found) and theirs.matches(found)):
                found = _search([*automata, excluded], fallback)
            if found is not None:
                return found
    return None


def _same_branch(mine: Segments, other: Segments) -> bool:
    for a, b in zip(mine, other, strict=False):
        if is_wild(a) or is_wild(b):
            break
        if a != b:
            return False
    return True


def _may_be_folder(segments: Segments, other: Segments, is_folder: Callable[[str], bool]) -> bool:
    name = segments[-1]
    return "." not in name[1:] or name in other[:-1] or is_folder("/".join(segments))


def _tokens(segments: Segments, folder: bool) -> list[Tokens]:
    tokens: list[str] = []
    for segment in segments[:-1]:
        tokens += [_FOLDERS, _IN_FOLDER] if segment == GLOBSTAR else [*segment, "/"]
    if segments[-1] == GLOBSTAR:
        return [(*tokens, _REST)]
    exact = (*tokens, *segments[-1])
    return [exact, (*exact, "/", _REST)] if folder and not is_wild(segments[-1]) else [exact]


def _search(automata: list[list[Tokens]], fallback: str) -> str | None:
    """Searches the three automata breadth first, for a path that two accept and the exclusions do not."""
    used = {token for patterns in automata for tokens in patterns for token in tokens}
    plain = sorted(used - {STAR, ANY, _FOLDERS, _IN_FOLDER, _REST, "/"})
    fresh = next(chr(code) for code in (*b"xyzqw", *range(0xC0, 0xD000)) if chr(code) not in used)
    start = tuple(_closure(patterns, ((i, 0) for i in range(len(patterns)))) for patterns in automata)
    queue = deque([("", start)])
    seen = set()
    while queue:
        path, state = queue.popleft()
        name = path.rpartition("/")[2]
        named = name not in ("", ".", "..")
        accepted = [any(at == len(p[i]) for i, at in now) for p, now in zip(automata, state, strict=True)]
        if named and accepted == [True, True, False]:
            return path
        if any(automata[2][i][at : at + 1] == (_REST,) for i, at in state[2]):
            continue  # all that is below here is excluded
        for character in (fresh, *plain, *(["/"] if named else [])):
            after = tuple(
                _closure(p, _step(p, now, character)) for p, now in zip(automata, state, strict=True)
            )
            name_after = "" if character == "/" else name + character
            key = (after, name_after if name_after in ("", ".", "..") else None)
            if after[0] and after[1] and key not in seen:
                seen.add(key)
                queue.append((path + character, after))
        if len(seen) > MOST_STATES:
            return fallback or fresh
    return None


def _step(patterns: list[Tokens], positions: Positions, character: str) -> Iterator[Position]:
    for which, at in positions:
        token = patterns[which][at] if at < len(patterns[which]) else None
        if token == _REST or (token == STAR and character != "/"):
            yield which, at
        elif token == _FOLDERS:
            yield which, at + 1
        elif token == _IN_FOLDER:
            yield which, at - 1 if character == "/" else at
        elif token == character or (token == ANY and character != "/"):
            yield which, at + 1


def _closure(patterns: list[Tokens], positions: Iterable[Position]) -> Positions:
    """Adds the positions reached when a wildcard matches nothing."""
    skips = {STAR: 1, _REST: 1, _FOLDERS: 2}
    reached = set()
    for which, at in positions:
        reached.add((which, at))
        while at < len(patterns[which]) and patterns[which][at] in skips:
            at += skips[patterns[which][at]]
            reached.add((which, at))
    return frozenset(reached)
