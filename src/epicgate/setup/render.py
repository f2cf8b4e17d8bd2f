"""Writes a recipe out as epic.toml, with comments."""

import tomlkit

from epicgate import __version__
from epicgate.ecosystems.recipe import Keys, Recipe
from epicgate.ecosystems.steps import LeftOut

_FIRST_KEYS = ("paths", "run", "narrow", "select", "cwd", "part_of", "needs")
_INTRODUCTION = """\
# narrow runs the checks of each change type that a changed file matches.
# boundary runs its steps in order, once, and seals the tree. doctor checks this file.
"""
_COMMENTS = {
    "node": "Checks run on the first Node that fits: in `path`, on PATH, or from a version manager.",
    "changes": "Which checks prove a change to which files. [] leaves it all to the boundary.",
    "boundary": "The full pass, in order.",
    "generated": "Bytes that a tool owns. Only a check that lists them in `writes` may change them.",
    "storage": "Append-only, and expensive to produce.",
    "shared": "Files that any card may edit. Many commits touch these, so cards would overlap in them.",
    "epic": "Run by start, and otherwise only by install.",
    "guard": "Commands that agents may not run while an epic is open.",
}


def render(recipe: Recipe, schema: str | None) -> str:
    """Returns the text of epic.toml. `schema` is the path of the JSON Schema, for editors."""
    tables: list[tuple[str, str, Keys]] = [
        ("node", _COMMENTS["node"], recipe.node),
        *((f"checks.{name}", comment, keys) for name, (comment, keys) in recipe.checks.items()),
        *(
            (f"changes.{name}", "" if index else _COMMENTS["changes"], keys)
            for index, (name, keys) in enumerate(recipe.changes.items())
        ),
    ]
    tables.append(("boundary", _COMMENTS["boundary"], {"steps": recipe.steps}))
    for name, key, value in (
        ("generated", "paths", recipe.generated),
        ("storage", "paths", recipe.storage),
        ("shared", "paths", recipe.shared),
        ("epic", "install", recipe.install),
        ("guard", "deny", recipe.deny),
    ):
        tables.append((name, _COMMENTS[name], {key: value} if value else {}))
    version = ".".join(__version__.split(".")[:2])
    blocks = [f'{_INTRODUCTION}requires = ">={version}"\n']
    if schema:
        blocks.insert(
            0, f"#:schema {schema}\n# For your editor. In a new clone, `epicgate init` writes it.\n"
        )
    for name, comment, keys in tables:
        if keys:
            blocks.append(_commented(comment) + _table(name, keys))
        if name == "boundary":
            blocks[-1] += _left_to_ci(recipe)
            blocks += (
                _commented(f"Not a step, since {why}. To add it, provide that, and list it in `steps`.")
                + _commented(_table(f"checks.{check}", keys))
                for check, (why, keys) in recipe.disabled.items()
            )
    if not recipe.generated:
        blocks.append(f'# {_COMMENTS["generated"]}\n# [generated]\n# paths = ["src/generated/"]\n')
    return "\n".join(blocks)


def by_reason(left_out: list[LeftOut]) -> dict[str, list[str]]:
    return {why: [each.what for each in left_out if each.why == why] for _, why in left_out}


def _left_to_ci(recipe: Recipe) -> str:
    lines = [
        line
        for why, whats in by_reason(recipe.left_out).items()
        for line in (f"  # Since {why}:\n", *(f"  {_toml(what)},\n" for what in whats))
    ]
    comment = "# What CI runs and the boundary does not. Every seal repeats this list.\n"
    return f"{comment}left_to_ci = [\n{''.join(lines)}]\n" if lines else ""


def _table(name: str, keys: Keys) -> str:
    return f"[{name}]\n" + "".join(f"{key} = {_toml(keys[key])}\n" for key in sorted(keys, key=_place))


def _commented(text: str) -> str:
    printable = ("".join(filter(str.isprintable, line)) for line in text.split("\n") if line)
    return "".join(f"# {line}\n" for line in printable)


def _place(key: str) -> int:
    return _FIRST_KEYS.index(key) if key in _FIRST_KEYS else len(_FIRST_KEYS)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return str(tomlkit.item(value).as_string())
