"""Reads the steps of the GitHub workflows that judge a change."""

import itertools
import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from epicgate.ecosystems.lines import UNKNOWN, ProjectCall
from epicgate.ecosystems.node.managers import manager_of
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.steps import LeftOut
from epicgate.setup.ci.listing import CiListing, items, mapping

_EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}", re.DOTALL)
# These tokens only speed a job up, or let it report.
_SECRET = re.compile(r"secrets(\.|\[)(?!GITHUB_TOKEN|TURBO_|NX_CLOUD|CODECOV|COVERALLS)")
_PUBLISHING = re.compile(
    r"deploy|publish|release|gh-pages|auto-commit|autofix|changesets/action", re.IGNORECASE
)
_ELSEWHERE = re.compile(r"windows|macos|nightly|beta|miri", re.IGNORECASE)
_NEVER = re.compile(
    r"(?i)^false$|(?<!!)failure\(\)|refs/tags|event_name == '(release|schedule|workflow_dispatch)'"
    r"|^[^!|]*(==|With\(|contains\()[^|]*'(windows|macos|nightly|beta)[^|]*$"
)
# The command that each of these actions runs, the input that adds to it, and that input's default.
_ACTIONS = {
    "golangci/golangci-lint-action": ("golangci-lint run", "args", ""),
    "dominikh/staticcheck-action": ("staticcheck ./...", "", ""),
    "astral-sh/ruff-action": ("ruff", "args", "check"),
    "chartboost/ruff-action": ("ruff", "args", "check"),
    "psf/black": ("black .", "options", "--check"),
    "jakebailey/pyright-action": ("pyright", "extra-args", ""),
    "actions-rs/clippy-check": ("cargo clippy", "args", ""),
    "actions-rs/cargo": ("cargo", "args", ""),
}
_NO_CHECK = re.compile(
    r"^actions/|setup|install|cache|toolchain|upload|codecov|coveralls|pre-commit|harden|green"
)
_MOST_LEGS = 64


class _WorkflowJob(NamedTuple):
    source: str
    keys: dict[str, Any]
    values: dict[str, str]  # what each expression that can be known stands for
    why_not: str


def read_workflows(project: ProjectFiles, listing: CiListing) -> None:
    workflows = {path: project.yaml(path) for path in project.matching(".github/workflows/*.{yml,yaml}")}
    events = {path: _events(workflow) for path, workflow in workflows.items()}
    on_changes = [path for path in workflows if events[path] & {"pull_request", "merge_group"}]
    on_pushes = [path for path in workflows if "push" in events[path] and path not in on_changes]
    for path in [*on_changes, *on_pushes]:
        # Beside the workflows for changes, one that publishes from the main branch judges nothing.
        _read_workflow(project, listing, path, {}, strict=bool(on_changes) and path in on_pushes)


def _events(workflow: dict[str, Any]) -> set[str]:
    push = mapping(mapping(workflow.get("on")).get("push"))
    only_tags = "tags" in push and not push.keys() & {"branches", "branches-ignore"}
    return {str(event) for event in items(workflow.get("on"))} - ({"push"} if only_tags else set())


def _read_workflow(
    project: ProjectFiles, listing: CiListing, path: str, inputs: dict[str, str], strict: bool, depth: int = 0
) -> None:
    workflow = project.yaml(path)
    declared = mapping(mapping(mapping(workflow.get("on")).get("workflow_call")).get("inputs"))
    for name, job in _in_order(mapping(workflow.get("jobs"))):
        used = str(job.get("uses", ""))
        actions = " ".join(str(mapping(step).get("uses", "")) for step in items(job.get("steps")))
        publishes = _PUBLISHING.search(f"{path * strict} {name} {used} {actions}") or "environment" in job
        if (publishes and (strict or used)) or _NEVER.search(_condition(job)):
            if publishes:
                listing.left_out.append(LeftOut(f"job {name} of {posixpath.basename(path)}", "it publishes"))
            continue
        job = job | {key: mapping(workflow.get(key)) | mapping(job.get(key)) for key in ("env", "defaults")}
        for leg in _legs(job):
            values = _defaults(declared) | inputs | leg
            if used.startswith("./") and depth < 4:
                _read_workflow(project, listing, used[2:], _given(job, values), strict, depth + 1)
            elif used:
                _read_remote(project, listing, path, job, strict)
            else:
                _read_steps(
                    project, listing, _WorkflowJob(path, job, values, _why_not(job, values)), job.get("steps")
                )


def _in_order(jobs: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Puts each job after those that it needs, whose output it may use."""

    def depth(name: str, seen: tuple[str, ...] = ()) -> int:
        needs = [str(each) for each in items(mapping(jobs.get(name)).get("needs")) if each not in seen]
        return max((1 + depth(each, (*seen, name)) for each in needs), default=0)

    return [(name, mapping(jobs[name])) for name in sorted(jobs, key=depth)]


def _legs(job: dict[str, Any]) -> list[dict[str, str]]:
    """Returns the matrix's combinations that a stable toolchain on Linux runs, or else its first."""
    matrix = mapping(mapping(job.get("strategy")).get("matrix"))
    axes = {k: v for k, v in matrix.items() if isinstance(v, list) and k not in ("include", "exclude")}
    product = itertools.islice(itertools.product(*axes.values()), _MOST_LEGS)
    rows = [dict(zip(axes, each, strict=True)) for each in product] if axes else []
    rows += map(mapping, items(matrix.get("include")))
    legs = [dict(_flattened("matrix", row)) for row in rows]
    return [leg for leg in legs if not _ELSEWHERE.search(" ".join(leg.values()))] or legs[:1] or [{}]


def _flattened(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened(f"{name}.{key}", inner)
    else:
        yield name, str(value)


def _why_not(job: dict[str, Any], values: dict[str, str]) -> str:
    toolchains = [step for step in items(job.get("steps")) if "toolchain" in str(mapping(step).get("uses"))]
    if _SECRET.search(str(job["env"])) or "environment" in job:
        return "it needs secrets"
    if any("repository" in mapping(mapping(step).get("with")) for step in items(job.get("steps"))):
        return "it works on another repository"
    if re.search("autofix|auto-commit", str(job.get("steps"))):
        return "it commits its fixes, and fails no change"
    if job.get("services"):
        return "it needs services that CI starts"
    if job.get("continue-on-error") == "true":
        return "CI lets it fail"
    if re.search("windows|macos", _filled(str(job.get("runs-on")), values), re.IGNORECASE):
        return "it is for another platform"
    return "it needs another toolchain" if re.search("nightly|miri", _filled(str(toolchains), values)) else ""


def _read_steps(
    project: ProjectFiles, listing: CiListing, job: _WorkflowJob, steps: object, depth: int = 0
) -> None:
    is_near_release = bool(
        _PUBLISHING.search(f"{job.source} {job.keys.get('name')}") or _SECRET.search(str(job.keys))
    )
    is_near_release |= bool(re.search(r"\b(deploy|publish|git push|gh release)\b", str(job.keys)))
    for step in map(mapping, items(steps)):
        condition = _condition(step)
        if _NEVER.search(condition):
            continue
        env = {str(key): str(value) for key, value in (job.keys["env"] | mapping(step.get("env"))).items()}
        values = job.values | {f"env.{key}": _filled(value, job.values) for key, value in env.items()}
        action, given = str(step.get("uses", "")).partition("@")[0], mapping(step.get("with"))
        why_not = job.why_not or ("it needs secrets" if _SECRET.search(str(step)) else "")
        why_not = why_not or ("CI lets it fail" if step.get("continue-on-error") == "true" else "")
        script = str(step.get("run", ""))
        if action.startswith(("./", "$/")) and depth < 4:
            local = project.yaml(f"{action[2:]}/action.yml") or project.yaml(f"{action[2:]}/action.yaml")
            inputs = _defaults(mapping(local.get("inputs"))) | _given(step, values)
            inner = job._replace(values=job.values | inputs, why_not=why_not)
            _read_steps(project, listing, inner, mapping(local.get("runs")).get("steps"), depth + 1)
        elif action in _ACTIONS:
            line, key, default = _ACTIONS[action]
            script = " ".join(filter(None, (line, given.get("command"), str(given.get(key, default)))))
        elif action and not _NO_CHECK.search(action.lower()):
            why = "it publishes" if _PUBLISHING.search(action) else "it is an action, which only GitHub runs"
            listing.left_out.append(LeftOut(action, why))
        defaults = mapping(job.keys["defaults"].get("run"))
        if script and re.match("bash|sh", str(step.get("shell") or defaults.get("shell") or "bash")):
            folder = step.get("working-directory") or given.get("working-directory")
            folder = _filled(str(folder or defaults.get("working-directory") or "."), values)
            known = {key: values[f"env.{key}"] for key in env if "secrets." not in env[key]}
            call = ProjectCall(_filled(script, values), env=known, spare="matrix." in condition)
            # A folder that the repository lacks is where the job checked it out.
            is_ours = not folder.startswith(("/", "..")) and project.has(folder)
            listing.add(
                call.within(folder if is_ours else "."), job.source, why_not, is_near_release=is_near_release
            )


def _read_remote(
    project: ProjectFiles, listing: CiListing, path: str, job: dict[str, Any], strict: bool
) -> None:
    """Takes the package scripts that a workflow of another repository is told to run, if there are any."""
    scripts = project.package_table("scripts")
    named = [
        word for word in re.findall(r"[\w:.-]+", str([*mapping(job.get("with")).values()])) if word in scripts
    ]
    if named and not strict:
        for name in named:
            listing.add(ProjectCall(f"{manager_of(project).name} run {name}"), path)
    else:
        listing.is_partial = True
        name = posixpath.basename(str(job["uses"]).partition("@")[0])
        listing.left_out.append(LeftOut(name, "it is a workflow of another repository"))


def _condition(keys: dict[str, Any]) -> str:
    return _EXPRESSION.sub(r"\1", str(keys.get("if", ""))).strip()


def _defaults(declared: dict[str, Any]) -> dict[str, str]:
    return {f"inputs.{name}": str(mapping(keys).get("default", "")) for name, keys in declared.items()}


def _given(keys: dict[str, Any], values: dict[str, str]) -> dict[str, str]:
    return {
        f"inputs.{name}": _filled(str(value), values) for name, value in mapping(keys.get("with")).items()
    }


def _filled(text: str, values: dict[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        # A key that this leg of the matrix lacks is empty.
        is_empty = re.fullmatch(r"matrix\.[\w.-]+", found[1]) and any(k.startswith("matrix.") for k in values)
        return values.get(found[1], "" if is_empty else UNKNOWN)

    return _EXPRESSION.sub(value, text)
