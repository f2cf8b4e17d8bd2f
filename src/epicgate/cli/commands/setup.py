"""init, doctor and schema."""

from epicgate.cli.spec import Flag, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace


@command(
    "init",
    Flag("--preset", "NAME", "astro-spacetime, javascript, python, cargo, go or minimal.", "astro-spacetime"),
    Flag("--agent", "NAME", "Also set up claude, codex, cursor or gemini.", "claude", repeats=True),
)
def init(workspace: Workspace, preset: str | None, agent: list[str]) -> Reply:
    """Write epic.toml and tasks.py from what the project has.

    A file that exists is kept, so it is safe to run again, for instance to add an agent.
    """
    from epicgate.report.setup import init_reply
    from epicgate.setup.init import initialise_with

    return init_reply(workspace, initialise_with(workspace, preset, agent))


@command("doctor")
def doctor(workspace: Workspace) -> Reply:
    """Check the tools, dependencies, ignore files and config.

    Runs no check and mends nothing. Exits 2 for a mistake in epic.toml, 3 if the machine lacks
    something, 1 for a wrong ignore file, and 0 if there are only warnings.
    """
    from epicgate.report.setup import doctor_reply
    from epicgate.setup.doctor import examine

    return doctor_reply(examine(workspace))


@command("schema")
def schema(workspace: Workspace) -> Reply:
    """Print the JSON Schema of epic.toml, for editors."""
    from epicgate.config.schema import json_schema, schema_text

    return Reply({"json_schema": json_schema()}, schema_text().splitlines())
