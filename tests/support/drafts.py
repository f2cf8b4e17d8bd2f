"""The epic.toml that init would write for some files, with no repository and no process."""

import json
import os

from epicgate.config.validate import validate
from epicgate.ecosystems.project import ProjectFiles
from epicgate.setup.presets import recipe_for
from epicgate.setup.render import render


def written(root, files=()):
    for path, content in dict(files).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(content if isinstance(content, str) else json.dumps(content))
    names = [
        os.path.relpath(os.path.join(at, name), root) for at, _, names in os.walk(root) for name in names
    ]
    return ProjectFiles(str(root), sorted(names))


def draft_text(root, files=(), preset=None):
    return render(recipe_for(written(root, files), preset), None)


def drafted(root, files=(), preset=None):
    return validate(draft_text(root, files, preset))


def steps(config):
    return [config.checks[name].run for name in config.boundary.steps]


def in_narrow(config, path):
    """Returns the lines that narrow runs for a change to this file."""
    names = [name for change in config.changes.values() if change.paths.matches(path) for name in change.run]
    return [config.checks[name].narrow or config.checks[name].run for name in names]


def left_out(text):
    """Returns `left_to_ci` with its reasons, in lower case."""
    return text.partition("left_to_ci = [")[2].partition("\n]")[0].lower()


def workflow(*lines, on="pull_request", **job):
    """Returns a workflow of one job. JSON is YAML too."""
    listed = [{"run": line} if isinstance(line, str) else line for line in lines]
    keys = {"runs-on": "ubuntu-latest", "steps": listed, **job}
    return {".github/workflows/ci.yml": {"on": on, "jobs": {"check": keys}}}
