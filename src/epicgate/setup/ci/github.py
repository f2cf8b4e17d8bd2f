"""Reads the GitHub workflows that judge a change. Each leg of a matrix is a job."""

import itertools
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from epicgate.ecosystems.effects import Effect
from epicgate.ecosystems.project import ProjectFiles, items, mapping
from epicgate.ecosystems.steps import ProjectCall
from epicgate.ecosystems.tasks import ACTIONS
from epicgate.setup import ci
from epicgate.setup.ci import CiJob, CiStep
from epicgate.setup.ci.expressions import filled, may_hold

# These tokens only speed a job up, or let it report.
_SECRET = re.compile(r"secrets(\.|\[)(?!GITHUB_TOKEN|TURBO_|NX_CLOUD|CODECOV|COVERALLS|DEVELOCITY|GRADLE_)")
_UNSTABLE = re.compile(
    r"(?i)nightly|beta|miri|canary|experimental|head\b|-dev\b|pypy|jruby|truffle|lowest|\b3\.\d+t\b|"
    r"gemfiles/"
)
_ACTION_EFFECTS = {
    Effect.PUBLISHES: f"{ci.PUBLISHING.pattern}|commit(?!lint)|autofix|changesets/action|push",
    Effect.SERVICE: "postgres|mysql|mariadb|mongo|redis|couchdb|elasticsearch|rabbit|localstack|compose-",
    Effect.EDITS: "download-artifact",
    Effect.NONE: "^actions/(?!dependency-review)|setup|install|cache|toolchain|upload|harden|green|filter|"
    "mise-action|label|codecov|coveralls|tmate",
}
_PULL_REQUEST = {
    "github.event_name": "pull_request",
    "github.ref": "refs/pull/1/merge",
    "github.event.pull_request.labels.": "",
    "github.event.pull_request.merged": "false",
}
_PUSH = {"github.event_name": "push", "github.ref": "refs/heads/a-branch", "github.ref_type": "branch"}
_HERE = {"github.sha": "HEAD", "github.workspace": "$PWD"}
# A matrix that CI works out for itself nearly always lists versions.
_ANY_PYTHON = dict.fromkeys(
    ("matrix.python", "matrix.python-version", "matrix.python_version"), ci.OUR_PYTHON
)
_ELSEWHERE = "it works on another repository"
_MOST_LEGS = 256
_DEEPEST = 4  # of workflows and actions that use each other

Values = dict[str, str]


def read_workflows(project: ProjectFiles) -> Iterator[CiJob]:
    workflows = {path: project.yaml(path) for path in project.matching(".github/workflows/*.{yml,yaml}")}
    events = {path: _events(workflow) for path, workflow in workflows.items()}
    has_reviews = any(_PULL_REQUEST in each for each in events.values())
    for path, workflow in sorted(workflows.items(), key=lambda each: _PULL_REQUEST not in events[each[0]]):
        if not mapping(workflow.get("jobs")):
            yield ci.unread(path, path)
        # Beside workflows for pull requests, one for the main branch alone runs after the merge.
        branches = items(mapping(mapping(workflow.get("on")).get("push")).get("branches"))
        is_late = (
            has_reviews and events[path] == [_PUSH] and branches and "*" not in "".join(map(str, branches))
        )
        for job in _read_workflow(project, path, events[path], {}, 0) if events[path] else ():
            yield job._replace(doubt="CI runs it only after a merge") if is_late else job


def _events(workflow: dict[str, Any]) -> list[Values]:
    """Returns the values of each event that stands for an ordinary change."""
    names = set(map(str, items(workflow.get("on"))))
    push = mapping(mapping(workflow.get("on")).get("push"))
    found = [_PULL_REQUEST] if names & {"pull_request", "merge_group"} else []
    only_tags = "tags" in push and not push.keys() & {"branches", "branches-ignore"}
    return [*found, _PUSH] if "push" in names and not only_tags else found


def _read_workflow(
    project: ProjectFiles, path: str, events: list[Values], inputs: Values, depth: int
) -> Iterator[CiJob]:
    workflow = project.yaml(path)
    inputs = _defaults(mapping(mapping(workflow.get("on")).get("workflow_call"))) | inputs
    for name, job in _in_order(mapping(workflow.get("jobs"))):
        job = job | {key: mapping(workflow.get(key)) | mapping(job.get(key)) for key in ("env", "defaults")}
        used = str(job.get("uses", ""))
        for leg, is_near in _legs(job, inputs):
            machine = _machine(job, inputs | leg)
            system = "macOS" if "macos" in machine else "Windows" if "windows" in machine else "Linux"
            known = _HERE | inputs | leg | {"runner.os": system}
            running = [each for each in events if may_hold(job.get("if"), known | each)]
            values = known | (running or events)[0]
            why_not = _why_not(job, values, is_near) if running else ci.NOT_ON_CHANGES
            if "environment" in job or (
                ci.PUBLISHING.search(name) and not re.search("test|check|lint", name)
            ):
                why_not = ci.RELEASE
            elif re.search(r"bench|\bperf(ormance)?(?![a-z])", f"{name} {posixpath.basename(path)}"):
                why_not = Effect.MEASURES
            elif "downstream" in f"{name} {path}":
                why_not = _ELSEWHERE
            if used.startswith("./") and depth < _DEEPEST:
                for inner in _read_workflow(
                    project, used[2:], running or events, _given(job, values), depth + 1
                ):
                    yield inner._replace(why_not=inner.why_not or why_not)
            elif used:
                yield ci.unread(path, f"uses: {used.partition('@')[0]}")
            else:
                needs = (
                    ci.SERVICES
                    if job.get("services")
                    else ci.SECRETS
                    if _SECRET.search(str(job["env"]))
                    else ""
                )
                yield CiJob(
                    path, name, list(_lines(project, job, job.get("steps"), values, 0)), why_not, needs
                )


def _in_order(jobs: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Puts each job after those that it needs, whose output it may use."""
    depths = dict.fromkeys(jobs, 0)
    for _ in jobs:
        for name, job in jobs.items():
            depths[name] = max(
                (depths.get(str(each), 0) + 1 for each in items(mapping(job).get("needs"))), default=0
            )
    return [(name, mapping(jobs[name])) for name in sorted(jobs, key=depths.__getitem__)]


def _legs(job: dict[str, Any], inputs: Values) -> list[tuple[Values, bool]]:
    """Returns the matrix's combinations, each with whether it is among the nearest to this machine."""
    matrix = mapping(job.get("strategy")).get("matrix")
    axes = {key: value for key, value in mapping(matrix).items() if key not in ("include", "exclude")}
    listed = {key: value for key, value in axes.items() if isinstance(value, list)}
    product = itertools.islice(itertools.product(*listed.values()), _MOST_LEGS)
    rows = [dict(zip(listed, each, strict=True)) for each in product] if listed else []
    excluded = list(map(mapping, items(mapping(matrix).get("exclude"))))
    rows = [row for row in rows if not any(each and _agree(row, each) for each in excluded)]
    extra = []
    for included in map(mapping, items(mapping(matrix).get("include"))):
        extended = [row for row in rows if _agree(row, {k: v for k, v in included.items() if k in listed})]
        for row in extended:
            row.update(included)
        extra += [] if extended else [included]
    is_known = isinstance(matrix, dict) and listed == axes and not isinstance(matrix.get("include"), str)
    rows = rows + extra or [{}]
    legs = [dict(_flattened("matrix", row)) | ({"matrix.": ""} if is_known else _ANY_PYTHON) for row in rows]

    def distance(leg: Values) -> tuple[bool, ...]:
        words = " ".join(leg.values())
        is_foreign = re.search("windows|macos", _machine(job, inputs | leg))
        return bool(is_foreign), bool(re.search(ci.PROCESSORS, words)), bool(_UNSTABLE.search(words))

    nearest = min(map(distance, legs))
    return [(leg, distance(leg) == nearest) for leg in legs]


def _agree(row: dict[str, Any], keys: dict[str, Any]) -> bool:
    return all(row.get(key) == value for key, value in keys.items())


def _flattened(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened(f"{name}.{key}", inner)
    else:
        yield name, str(value)


def _machine(job: dict[str, Any], values: Values) -> str:
    return filled(str(job.get("runs-on")), values).lower()


def _why_not(job: dict[str, Any], values: Values, is_near: bool) -> str:
    steps = list(map(mapping, items(job.get("steps"))))
    checkouts = [mapping(step.get("with")) for step in steps if "checkout" in str(step.get("uses"))]
    toolchains = [step for step in steps if "toolchain" in str(step.get("uses"))]
    if any("github." not in str(each.get("repository", "github.")) for each in checkouts):
        return _ELSEWHERE
    refs = [str(each.get("ref", "")) for each in checkouts if "path" not in each]
    if len(refs) > 1 and any(re.search(r"^[\w./-]+$|\bbase[._]", ref) for ref in refs):
        return "its job compares the change with another branch"
    if re.search("autofix|auto-commit|add-and-commit", str([step.get("uses") for step in steps])):
        return "its job commits fixes, and fails no change"
    if filled(str(job.get("continue-on-error")), values) == "true":
        return ci.MAY_FAIL
    machine = _machine(job, values)
    if not is_near or "windows" in machine or re.search("nightly|miri", filled(str(toolchains), values)):
        return ci.OTHER_PLATFORM
    return ci.ON_MACOS if "macos" in machine else ""


def _lines(
    project: ProjectFiles, job: dict[str, Any], steps: object, values: Values, depth: int
) -> Iterator[CiStep]:
    defaults, exported = mapping(job["defaults"].get("run")), dict[str, str]()
    for step in map(mapping, items(steps)):
        tables = job["env"] | exported | mapping(step.get("env"))
        env = {str(key): filled(str(value), values) for key, value in tables.items()}
        env = {key: value for key, value in env.items() if "$" not in value}
        known = values | {f"env.{key}": value for key, value in env.items()}
        why_not = ci.SECRETS if _SECRET.search(str(step)) else ""
        if filled(str(step.get("continue-on-error")), known) == "true":
            why_not = ci.MAY_FAIL
        if not may_hold(step.get("if"), known):
            why_not = ci.NOT_ON_CHANGES
        action, given = str(step.get("uses", "")).partition("@")[0], mapping(step.get("with"))
        script = filled(str(step.get("run", "")), known)
        if action.startswith(("./", "$/")) and depth < _DEEPEST:
            local = project.yaml(f"{action[2:]}/action.yml") or project.yaml(f"{action[2:]}/action.yaml")
            if inner := mapping(local.get("runs")).get("steps"):
                inputs = values | _defaults(local) | _given(step, known)
                for line in _lines(project, job | {"env": env, "defaults": {}}, inner, inputs, depth + 1):
                    yield line._replace(why_not=why_not or line.why_not)
                continue
        if action in ACTIONS:
            start, key, default = ACTIONS[action]
            parts = (start, given.get("command"), given.get(key, default))
            script = filled(" ".join(map(str, filter(None, parts))), known)
        elif action:
            found = (effect for effect, names in _ACTION_EFFECTS.items() if re.search(names, action.lower()))
            reason = why_not or "it is an action, which only GitHub runs"
            yield CiStep(ProjectCall(f"uses: {action}"), reason, is_shell=False, effect=next(found, None))
        if not script:
            continue
        if not why_not:
            exported |= dict(
                re.findall(r"""(?m)^echo ["']?(\w+)=([^"'$\n]*?)["']? *>> *\W*GITHUB_ENV""", script)
            )
        folder = (
            step.get("working-directory")
            or given.get("working-directory")
            or defaults.get("working-directory")
        )
        is_shell = bool(
            re.match("bash|sh", filled(str(step.get("shell") or defaults.get("shell") or "sh"), known))
        )
        command = ProjectCall(script, env=env).within(_in_checkout(job, str(folder or "."), known))
        yield CiStep(command, why_not or ("" if is_shell else "it is not written for bash"), is_shell)


def _in_checkout(job: dict[str, Any], folder: str, values: Values) -> str:
    """Spells a working directory from the repository's root, wherever the job checked that out."""
    checkouts = (
        step for step in map(mapping, items(job.get("steps"))) if "checkout" in str(step.get("uses"))
    )
    top = str(mapping(next(checkouts, {}).get("with")).get("path", "."))
    here, root = (f"/{filled(each, values).removeprefix('$PWD')}" for each in (folder, top))
    return "." if folder == "." else posixpath.relpath(here, root)


def _defaults(keys: dict[str, Any]) -> Values:
    declared = mapping(keys.get("inputs"))
    return {f"inputs.{name}": str(mapping(each).get("default", "")) for name, each in declared.items()}


def _given(keys: dict[str, Any], values: Values) -> Values:
    return {f"inputs.{name}": filled(str(each), values) for name, each in mapping(keys.get("with")).items()}
