"""Reads the pipelines of GitLab and CircleCI, and names the CI files that init does not read."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from epicgate.ecosystems.effects import Effect
from epicgate.ecosystems.project import ProjectFiles, items, mapping
from epicgate.ecosystems.steps import ProjectCall
from epicgate.setup import ci
from epicgate.setup.ci import CiJob, CiStep

_UNREAD = (
    "{.travis,appveyor,.appveyor,.drone,.cirrus,bitbucket-pipelines,cloudbuild,codemagic,bitrise}.{yml,yaml}",
    "{azure-pipelines*,.azure-pipelines/*,.buildkite/*,.woodpecker,.woodpecker/*,.semaphore/*}.{yml,yaml}",
    "{.gitea,.forgejo}/workflows/*.{yml,yaml}",
    "{.readthedocs,buildspec,.builds/*,.zuul}.{yml,yaml}",
    "Jenkinsfile",
    ".teamcity/settings.kts",
)
_SECRET_NAME = re.compile(r"\$\{?(?!CI_JOB)\w*(TOKEN|KEY|SECRET|PASSWORD)")
_DEEPEST = 8
_MOST_LEGS = 64


def unread_files(project: ProjectFiles) -> Iterator[CiJob]:
    return (ci.unread(path, path) for path in project.matching(*_UNREAD))


def read_gitlab(project: ProjectFiles, source: str = ".gitlab-ci.yml") -> Iterator[CiJob]:
    pipeline = project.yaml(source)
    if project.has(source) and not pipeline:
        yield ci.unread(source, source)
    included = pipeline.get("include")
    for each in [included] if isinstance(included, dict) else items(included):
        name = str(next(iter(each.values()), "") if isinstance(each, dict) else each)
        if local := project.yaml(name.lstrip("/")):
            pipeline = local | pipeline
        else:
            yield ci.unread(source, f"include: {name}")
    stages = items(pipeline.get("stages")) or ["build", "test", "deploy"]
    shared = {"before_script": pipeline.get("before_script"), "services": pipeline.get("services")}
    jobs = {name: shared | mapping(pipeline.get("default")) | _extended(pipeline, name) for name in pipeline}

    yield from (ci.unread(source, f"trigger: {n}") for n in jobs if "trigger" in jobs[n] and n[0] != ".")

    def place(name: str) -> int:
        stage = jobs[name].get("stage", "test")
        return stages.index(stage) if stage in stages else 0

    for name in sorted((name for name in jobs if "script" in jobs[name] and name[0] != "."), key=place):
        job = jobs[name]
        rules = [str(mapping(rule).get("if", "")) for rule in items(job.get("rules"))]
        is_late = re.compile(r"\$CI_COMMIT_TAG\b(?! == null)|_(BRANCH|REF_NAME) ==|schedule")
        reasons = {
            ci.RELEASE: ci.PUBLISHING.search(f"{name} {job.get('stage')}") or "environment" in job,
            ci.MAY_FAIL: job.get("allow_failure") == "true" or job.get("when") == "manual",
            ci.SECRETS: job.keys() & {"secrets", "id_tokens"} or _SECRET_NAME.search(str(rules)),
            ci.NOT_ON_CHANGES: rules and all(is_late.search(each) and "merge_" not in each for each in rules),
            ci.OTHER_PLATFORM: re.search("windows|macos", str(job.get("tags"))),
        }
        why_not = next((why for why in reasons if reasons[why]), "")
        script = "\n".join(_script(pipeline, [job.get("before_script"), job["script"]]))
        variables = mapping(pipeline.get("variables")) | mapping(job.get("variables"))
        for leg in [
            leg for each in items(mapping(job.get("parallel")).get("matrix")) for leg in _legs(each)
        ] or [{}]:
            command = ProjectCall(
                re.sub(r"\$\{?CI_PROJECT_DIR\}?", project.root, script), env=_plain(variables | leg)
            )
            yield CiJob(source, name, [CiStep(command)], why_not, ci.SERVICES if job.get("services") else "")


def _extended(pipeline: dict[str, Any], name: str, depth: int = 0) -> dict[str, Any]:
    job, found = mapping(pipeline.get(name)), dict[str, Any]()
    for base in items(job.get("extends")) if depth < _DEEPEST else ():
        found |= _extended(pipeline, str(base), depth + 1)
    return found | job | {"variables": mapping(found.get("variables")) | mapping(job.get("variables"))}


def _script(pipeline: dict[str, Any], lines: object, depth: int = 0) -> Iterator[str]:
    """Flattens nested lists of lines. `!reference [JOB, KEY]` has become a list of those two names."""
    if isinstance(lines, str):
        yield lines
    elif isinstance(lines, list) and depth < _DEEPEST:
        referred = mapping(pipeline.get(str(lines[0]))).get(str(lines[1])) if len(lines) == 2 else None
        for each in [referred] if referred else lines:
            yield from _script(pipeline, each, depth + 1)


def read_circleci(project: ProjectFiles, source: str = ".circleci/config.yml") -> Iterator[CiJob]:
    config = project.yaml(source)
    jobs = mapping(config.get("jobs"))
    listed = [
        each
        for flow in mapping(config.get("workflows")).values()
        for each in items(mapping(flow).get("jobs"))
    ]
    if project.has(source) and (not (jobs or listed) or config.get("setup") == "true"):
        yield ci.unread(source, source)
    for name, keys in map(_named, listed or list(jobs)):
        if name not in jobs:
            if keys.get("type") != "approval":
                yield ci.unread(source, f"job: {name}")
            continue
        job = mapping(jobs[name])
        job = mapping(mapping(config.get("executors")).get(_named(job.get("executor"))[0])) | job
        images = list(map(mapping, items(job.get("docker")))) or [{}]
        branches = mapping(mapping(keys.get("filters")).get("branches"))
        reasons = {
            ci.RELEASE: ci.PUBLISHING.search(name),
            ci.OTHER_PLATFORM: "macos" in job
            or re.search(r"\bwin", f"{job.get('executor')} {job.get('machine')}"),
            ci.NOT_ON_CHANGES: "only" in branches or branches.get("ignore") == "/.*/",
        }
        why_not = next((why for why in reasons if reasons[why]), "")
        needs = ci.SERVICES if images[1:] else ci.SECRETS if "context" in keys else ""
        env = mapping(images[0].get("environment")) | mapping(job.get("environment"))
        for leg in _legs(mapping(keys.get("matrix")).get("parameters")):
            yield CiJob(source, name, list(_steps(config, job, keys | leg, env, 0)), why_not, needs)


def _steps(
    config: dict[str, Any], job: dict[str, Any], given: dict[str, Any], env: dict[str, Any], depth: int
) -> Iterator[CiStep]:
    """Yields the lines of one of CircleCI's jobs or commands, with its parameters filled in."""
    values = {
        name: mapping(each).get("default", "") for name, each in mapping(job.get("parameters")).items()
    } | given

    def filled(text: object) -> str:
        pattern = r"<< *(?:parameters\.)?([\w.-]+) *>>"
        return re.sub(pattern, lambda found: str(values.get(found[1], "${CIRCLE_VALUE}")), str(text))

    for step in items(job.get("steps")) if depth < _DEEPEST else ():
        name, keys = _named(step)
        inner = keys if name in ("when", "unless") else mapping(mapping(config.get("commands")).get(name))
        if name == "run":
            variables = {key: filled(each) for key, each in (env | mapping(keys.get("environment"))).items()}
            command = ProjectCall(filled(keys.get("command", mapping(step).get(name))), env=_plain(variables))
            folder = filled(keys.get("working_directory", "."))
            if keys.get("background") == "true":
                yield CiStep(command, Effect.SERVICE, is_shell=False, effect=Effect.SERVICE)
            elif keys.get("when") != "on_fail":
                yield CiStep(command.within(re.sub(r"^(~|/home/\w+)/[^/]+", ".", folder)))
        elif inner:
            yield from _steps(
                config, inner, values | {key: filled(each) for key, each in keys.items()}, env, depth + 1
            )
        elif "/" in name and not re.search("install|setup|cache|upload", name):
            yield CiStep(ProjectCall(f"orb: {name}"), ci.UNREAD, is_shell=False)


def _named(entry: object) -> tuple[str, dict[str, Any]]:
    """Reads a job or step, which is a name, or a table with its name as the one key."""
    if isinstance(entry, dict) and entry:
        name, keys = next(iter(entry.items()))
        return (str(keys), {}) if name == "name" else (str(name), mapping(keys))
    return str(entry), {}


def _legs(axes: object) -> list[dict[str, Any]]:
    product = itertools.product(*map(items, mapping(axes).values()))
    return [dict(zip(mapping(axes), each, strict=True)) for each in itertools.islice(product, _MOST_LEGS)]


def _plain(variables: dict[str, Any]) -> dict[str, str]:
    return {
        str(key): value for key, value in variables.items() if isinstance(value, str) and "$" not in value
    }
