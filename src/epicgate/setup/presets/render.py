"""Writes a recipe out as epic.toml, with comments."""

import textwrap

import tomlkit

from epicgate import __version__
from epicgate.ecosystems.recipe import Keys, Recipe
from epicgate.errors import some

_WIDTH = 108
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
    for name, key, value in (
        ("boundary", "steps", recipe.steps),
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
            lines = [f"{key} = {_toml(keys[key])}\n" for key in sorted(keys, key=_place)]
            blocks.append((f"# {comment}\n" if comment else "") + f"[{name}]\n" + "".join(lines))
    if reasons := left_out_lines(recipe):
        wrapped = (line for each in reasons for line in textwrap.wrap(each, _WIDTH, subsequent_indent="  "))
        blocks.append("# Left out:\n" + "".join(f"# {line}\n" for line in wrapped))
    if not recipe.generated:
        blocks.append(f'# {_COMMENTS["generated"]}\n# [generated]\n# paths = ["src/generated/"]\n')
    return "\n".join(blocks)


def left_out_lines(recipe: Recipe) -> list[str]:
    """Returns a line for each reason, with what was left out for it."""
    grouped: dict[str, dict[str, None]] = {}
    for what, why in recipe.left_out:
        plain = "".join(each if each.isprintable() else " " for each in what)
        short = textwrap.shorten(plain, 70, placeholder=" ...")
        grouped.setdefault(why, {})[f"`{short}`" if " " in short else short] = None
    return [f"{some(whats, 8)}: {why}." for why, whats in grouped.items()]


def _place(key: str) -> int:
    return _FIRST_KEYS.index(key) if key in _FIRST_KEYS else len(_FIRST_KEYS)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return str(tomlkit.item(value).as_string())
