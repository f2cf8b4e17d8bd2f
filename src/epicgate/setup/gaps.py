"""Finds what is valid in epic.toml but does nothing, such as a pattern that matches no file."""

from collections.abc import Iterator

from epicgate.config.globs import Globs
from epicgate.config.model import Config
from epicgate.errors import did_you_mean
from epicgate.setup.findings import Finding, FindingStatus
from epicgate.state.workspace import Workspace
from epicgate.tree.listing import ignoring_file
from epicgate.wording import count, some


def idle_patterns(workspace: Workspace, files: list[str]) -> Iterator[Finding]:
    """Warns of each pattern that matches none of `files`, which are those that git does not ignore."""
    config = workspace.config
    outputs = sum((resource.artifacts for resource in config.resources.values()), config.written)
    for key, globs in _pattern_lists(config):
        for pattern in globs.patterns:
            one = Globs([pattern])
            if not one or any(map(one.matches, files)):
                continue
            # What a check writes need not exist yet.
            if all(outputs.matches(root) or outputs.matches(f"{root}/x") for root in one.roots()):
                continue
            on_disk = workspace.scanner.on_disk(one)
            named = key.endswith(".inputs") and on_disk.keys() & one.literals()
            if named or (on_disk and key in ("generated.paths", "storage.paths")):
                continue
            if on_disk:
                problem = "matches only files that git ignores, which are skipped."
            else:
                problem = f"matches no file.{_nearest(pattern, one, files)}"
            yield Finding(
                "patterns",
                FindingStatus.WARNING,
                f"{key}: '{pattern}' {problem}",
                "Mend or remove it in epic.toml.",
            )


def idle_settings(workspace: Workspace) -> Iterator[Finding]:
    config = workspace.config
    if not config.boundary.steps:
        problem = "The boundary has no steps, so only narrow checks stand behind a seal."
        yield Finding(
            "config", FindingStatus.WARNING, problem, "List your build and tests in [boundary] steps."
        )
    narrow = (name for change in config.changes.values() for name in change.run)
    by_config = (name for name, check in config.checks.items() if check.config)
    used = config.in_order([*config.boundary.steps, *narrow, *by_config])
    if unused := [name for name in config.checks if name not in used]:
        problem = f"Nothing runs {some(unused)}."
        yield Finding(
            "config",
            FindingStatus.WARNING,
            problem,
            "Name each in [boundary] steps, or in a change type's `run`.",
        )
    for name, resource in config.resources.items():
        for root in resource.artifacts.roots():
            if not (ignoring_file(workspace.repo, root) or ignoring_file(workspace.repo, f"{root}/x")):
                problem = f"resources.{name}.artifacts: git does not ignore '{root}'."
                yield Finding("config", FindingStatus.WARNING, problem, f"Add to .gitignore: /{root}")


def coverage(config: Config, files: list[str]) -> str:
    mapped = sum((change.paths for change in config.changes.values()), Globs()).select(files)
    return f"{len(mapped):,} of {count(len(files), 'file')} have a change type"


def _pattern_lists(config: Config) -> Iterator[tuple[str, Globs]]:
    for name, check in config.checks.items():
        yield f"checks.{name}.inputs", check.inputs or Globs()
        yield f"checks.{name}.when", check.when or Globs()
    for name, change in config.changes.items():
        yield f"changes.{name}.paths", change.paths
    for name, resource in config.resources.items():
        yield f"resources.{name}.inputs", resource.inputs or Globs()
    yield "generated.paths", config.generated.paths
    yield "storage.paths", config.storage.paths


def _nearest(pattern: str, one: Globs, files: list[str]) -> str:
    """Suggests a spelling for the first name in the pattern that does not exist."""
    parent = ""
    for name in one.roots()[0].split("/"):
        siblings = {path[len(parent) :].partition("/")[0] for path in files if path.startswith(parent)}
        if name and name not in siblings:
            return did_you_mean(name, siblings)
        parent += f"{name}/"
    if "/" not in pattern and any(map(Globs([f"**/{pattern}"]).matches, files)):
        return f" Did you mean '**/{pattern}'?"
    return ""
