"""Writes the generated parts of the manual, from the commands and the schema."""

import re
from inspect import cleandoc
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from epicgate.commands import COMMANDS, GROUPS
from epicgate.commands.spec import load
from epicgate.config.schema import json_schema, schema_text
from epicgate.output.json import public_names

DOCS = Path(__file__).parents[1] / "docs"
GENERATED = re.compile(r"(?s)(<!-- scripts/reference.py writes the (\w+) -->\n).*?(<!-- end -->)")


def table(titles: list[str], rows: list[list[str]]) -> str:
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows)
    return "".join(f"| {' | '.join(row)} |\n" for row in (titles, ["---"] * len(titles), *cells))


def commands() -> str:
    titles = ["Command", "What it does", "Optional flags"]
    return "\n".join(
        f"### {heading}\n\n{table(titles, [command_row(name) for name in names])}"
        for heading, names in GROUPS.items()
    )


def command_row(name: str) -> list[str]:
    command = load(name)
    needed = [flag for flag in command.flags if flag.positional or flag.required]
    usage = " ".join([name, *(flag.usage for flag in needed)])
    optional = ", ".join(f"`{flag.usage}`" for flag in command.flags if flag not in needed)
    return [f"**`{usage}`**", cleandoc(command.function.__doc__ or ""), optional]


def fields() -> str:
    """Lists each command's own JSON fields. Commands with the same fields share a row."""
    commands_with: dict[str, list[str]] = {}
    for name in COMMANDS:
        if names := ", ".join(load(name).answer.field_names()):
            commands_with.setdefault(names, []).append(f"`{name}`")
    return table(
        ["Command", "Its fields"], [[", ".join(each), names] for names, each in commands_with.items()]
    )


def records() -> str:
    """Lists the keys of each object that a JSON field holds."""
    holders: dict[tuple[str, ...], dict[str, None]] = {}

    def visit(name: str, hint: Any) -> None:
        if not hasattr(hint, "_fields") or get_origin(hint):
            for argument in get_args(hint):
                visit(name, argument)
            return
        keys, hints = public_names(hint), get_type_hints(hint)
        holders.setdefault(keys, {})[name] = None
        for key in keys:
            visit(key, hints.get(key))

    for answer in (load(name).answer for name in COMMANDS):
        hints = get_type_hints(answer)
        for field in answer.field_names():
            visit(field, hints[field])
    rows = [[", ".join(f"`{name}`" for name in names), ", ".join(keys)] for keys, names in holders.items()]
    return table(["Field", "Keys of its objects"], sorted(rows))


def keys() -> str:
    schema = json_schema()
    rows, tables = [], []
    for name, key in schema["properties"].items():
        named = key.get("additionalProperties", {})
        if reference := key.get("$ref") or named.get("$ref"):
            tables.append(
                (f"{name}.NAME" if named else name, schema["definitions"][reference.split("/")[-1]])
            )
        else:
            rows.append([f"`{name}`", key["description"]])
    for name, definition in tables:
        rows.append(
            [
                f"**`[{name}]`**",
                schema["properties"][name.split(".")[0]].get("description") or definition["description"],
            ]
        )
        for key, about in definition["properties"].items():
            default = about.get("default")
            shown = f" Default: {str(default).lower()}." if isinstance(default, int | float) else ""
            required = " Required." if key in definition.get("required", ()) else ""
            rows.append([f"`{key}`", about["description"] + shown + required])
    return table(["Key", "Meaning"], rows)


def pages() -> dict[Path, str]:
    """Returns the text that each page with a generated part should have."""
    parts = {"commands": commands, "fields": fields, "records": records, "keys": keys}
    texts = {DOCS / "epic.schema.json": schema_text()}
    for page in (DOCS / "commands.md", DOCS / "api.md", DOCS / "epic-toml.md"):
        texts[page] = GENERATED.sub(lambda found: found[1] + parts[found[2]]() + found[3], page.read_text())
    return texts


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text)
