"""Shows that the boundary can fail: breaks one source of each language in each package, in a private view."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from epicgate.checks.jobs import Job
from epicgate.checks.outcomes import Outcome, Status
from epicgate.checks.runner import Runner
from epicgate.config import commands
from epicgate.config.model import Config
from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.languages import SOURCES
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.related import is_test_data, is_test_support, nearest
from epicgate.ecosystems.steps import ToolKind, is_inside, purpose_of
from epicgate.ecosystems.tasks import OTHER_MANIFESTS
from epicgate.errors import GateError
from epicgate.gate.blame.experiments import Experiments, Undecided
from epicgate.gate.blame.survey import Surveyor
from epicgate.history.store import Store
from epicgate.setup.findings import Finding, FindingStatus
from epicgate.setup.presets import usual_checks
from epicgate.tree.content import Content, blob_of
from epicgate.tree.stamps import unpack

# No language accepts this. It goes after the first line too, since a template takes its end as text.
_GARBAGE = b"\n}}} not code (((\n"
_NOT_PRODUCT = re.compile(
    r"(^|/)(test_|conftest|setup\.py|tasks\.py|noxfile|\.)|[._](test|spec|config|d)\.\w+$"
)
_SAME_LANGUAGE = {"mjs": "js", "cjs": "js", "jsx": "js", "tsx": "ts", "mts": "ts", "cts": "ts", "cc": "cpp"}
_TOPIC = "unchecked"


def prove(runner: Runner, passed: Sequence[Outcome]) -> Iterator[Finding]:
    """Yields a finding for each language in each package. `passed` are the runs on the whole tree."""
    workspace, config = runner.workspace, runner.workspace.config
    costs = {each.name: each.seconds or 0 for each in passed if each.status == Status.PASSED}
    steps = [name for name in config.boundary.steps if name in costs and _can_try(runner, name)]
    is_green = all(
        each.status in (Status.PASSED, Status.SKIPPED)
        for each in passed
        if each.name in config.boundary.steps
    )
    with Surveyor(workspace).frozen() as content:
        project = ProjectFiles(workspace.repo.root, sorted(content))
        for (folder, language), path in _samples(runner, project).items():
            workspace.progress.step(f"breaking {path} in a private view")
            # The cheapest step that runs in or above the package is the likeliest to tell first.
            ordered = sorted(
                steps, key=lambda name: (not is_inside(path, config.checks[name].cwd), costs[name])
            )
            what = f"the .{language} files in {folder or 'the root package'}"
            try:
                catcher = _first_to_fail(runner, ordered, content, path)
            except Undecided as error:
                yield Finding(
                    _TOPIC, FindingStatus.WARNING, f"Cannot tell whether a step checks {what}: {error}."
                )
                continue
            if catcher:
                yield Finding("proof", FindingStatus.OK, f"{catcher} fails when {path} is broken")
            elif is_green:  # otherwise the step that fails already may be the one for these files
                problem = f"Every step passes with {path} broken, so {what} may be unchecked."
                yield Finding(_TOPIC, FindingStatus.WARNING, problem, _advice(project, folder, path, config))


def _can_try(runner: Runner, name: str) -> bool:
    """A step that has a `when`, or writes [storage], is not run more often than it must be."""
    config = runner.workspace.config
    check = config.checks[name]
    stores = any(config.storage.paths.matches(f"{root}/x") for root in check.writes.roots())
    return check.when is None and not stores


def _samples(runner: Runner, project: ProjectFiles) -> dict[tuple[str, str], str]:
    """Picks a file for each package and language: the largest, as it is the likeliest to be in use."""
    config, stamps = runner.workspace.config, runner.view.scan(recent=True).stamps
    manifests = [*(name for each in ecosystems() for name in each.manifests), *OTHER_MANIFESTS]
    packages = {"", *project.folders_with(*manifests)}
    groups = defaultdict(list)
    for path in project.own_files(SOURCES):
        is_product = not (_NOT_PRODUCT.search(path) or is_test_support(path) or is_test_data(path))
        if is_product and path in stamps and not (config.protected + config.written).matches(path):
            ending = posixpath.splitext(path)[1][1:]
            groups[nearest(path, packages) or "", _SAME_LANGUAGE.get(ending, ending)].append(path)
    return {
        key: max(paths, key=lambda path: unpack(stamps[path]).size) for key, paths in sorted(groups.items())
    }


def _first_to_fail(runner: Runner, steps: list[str], content: Content, path: str) -> str | None:
    workspace, store = runner.workspace, Store(runner.workspace.repo)
    source = b"".join(store.chunks(blob_of(content[path])))
    first, _, rest = source.partition(b"\n")
    broken = {**content, path: store.put(path, first + _GARBAGE + rest + _GARBAGE, like=content[path])}
    undecided = None
    for name in steps:
        check = workspace.config.checks[name]
        files = (path,) if commands.placeholders(check.run) else ()
        experiments = Experiments(runner, Job(name, check, files))
        try:
            if experiments.run(broken, "broken").status == Status.FAILED:
                if experiments.run(content, "whole").status != Status.FAILED:
                    return name
                undecided = Undecided(f"{name} fails in a private view even with nothing broken")
        except (Undecided, GateError) as error:
            undecided = Undecided(f"{name} could not run: {error}")
    if undecided:
        raise undecided
    return None


def _advice(project: ProjectFiles, folder: str, path: str, config: Config) -> str:
    """Names the step that such a project usually has, and this one lacks."""
    taken = {(config.checks[name].cwd, config.checks[name].run) for name in config.boundary.steps}
    usual = [each for each in usual_checks(project, folder, path) if (each.cwd, each.text) not in taken]
    if not usual:
        return "Add a check that builds or tests them, and list it in [boundary] steps."
    best = next((each for each in usual if purpose_of(each.text) == ToolKind.TEST), usual[0])
    place = f", cwd = {json.dumps(best.cwd)}" if best.cwd else ""
    return f"Add a check with run = {json.dumps(best.text)}{place}, and list it in [boundary] steps."
