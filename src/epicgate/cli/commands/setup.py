"""Declares init, doctor and schema."""

from typing import Any

from epicgate.cli.spec import Flag, HelpGroup, command
from epicgate.report.reply import Reply
from epicgate.state.workspace import Workspace


@command(
    "init",
    HelpGroup.SET_UP,
    Flag("--preset", "NAME", "astro-spacetime, javascript, python, cargo, go or minimal.", "astro-spacetime"),
    Flag(
        "--agent",
        "NAME",
        "Also set up claude, codex, copilot, cursor, gemini, hermes or opencode.",
        "claude",
        repeats=True,
    ),
)
def init(workspace: Workspace, **flags: Any) -> Reply:
    """Write epic.toml and tasks.py from what the project has.

    A file that exists is kept, so it is safe to run again, for instance to add an agent.
    """
    from epicgate.api.setup import init
    from epicgate.report.setup import init_reply

    return init_reply(workspace, init(workspace, **flags))


@command(
    "doctor",
    HelpGroup.SET_UP,
    Flag("--run", None, "Also run every check once, and say what it costs and writes."),
)
def doctor(workspace: Workspace, **flags: Any) -> Reply:
    """Check the tools, dependencies, ignore files and config.

    Mends nothing, and runs no check without --run. Exits 2 for a mistake in epic.toml, 3 if the machine lacks
    something, 1 for a wrong ignore file or a check that fails, and 0 if there are only warnings.
    """
    from epicgate.api.setup import doctor
    from epicgate.report.setup import doctor_reply

    return doctor_reply(workspace, doctor(workspace, **flags))


@command("schema", HelpGroup.SET_UP)
def schema(workspace: Workspace, **flags: Any) -> Reply:
    """Print the JSON Schema of epic.toml, for editors."""
    from epicgate.api.setup import schema
    from epicgate.config.schema import schema_text

    return Reply(schema(workspace, **flags), schema_text().splitlines())
