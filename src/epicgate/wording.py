"""Puts lists, numbers and commands into a message."""


def on_one_line(command: str) -> str:
    """Spells the line breaks in a command that shlex quoted as $'\\n', so that it can be copied whole."""
    return command.replace("\n", "'$'\\n''")
