"""Knows Backlog.md's own rules: which files are tasks, how it spells ids, and what counts as finished."""

import os
import re

import yaml

from epicgate.config.text import read_text
from epicgate.errors import Invalid

_TASK_NAME = re.compile(r"[^\W\d][\w-]*-\d")
_LARGEST_CONFIG = 1 << 20


def is_note(path: str, text: str) -> bool:
    """Says whether a file among the tasks is something else, which Backlog.md never reads."""
    folder, name = os.path.split(path)
    among_tasks = os.path.basename(folder) in ("tasks", "completed") and name.lower().endswith(".md")
    return among_tasks and not _TASK_NAME.match(name) and not re.search(r"(?mi)^id[ \t]*:", text)


def plain_id(task_id: str) -> str:
    """Returns an id without its letter case and leading zeros, which Backlog.md changes freely."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", task_id.lower())


def is_finished(path: str, status: str) -> bool:
    """Says whether a task is in completed/, or has the last of the statuses that its project lists."""
    folder = os.path.dirname(path)
    if os.path.basename(folder) == "completed":
        return True
    return status.strip().lower() == _last_status(os.path.dirname(folder))


def _last_status(top: str) -> str | None:
    places = (os.path.join(top, "config.yml"), os.path.join(os.path.dirname(top), "backlog.config.yml"))
    for path in filter(os.path.isfile, places):
        try:
            settings = yaml.load(read_text(path, _LARGEST_CONFIG), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise Invalid(f"{path} is not valid YAML, so its statuses are unknown.", "Mend it.") from error
        statuses = settings.get("statuses") if isinstance(settings, dict) else None
        if isinstance(statuses, list) and statuses:
            return str(statuses[-1]).strip().lower()
    return None
