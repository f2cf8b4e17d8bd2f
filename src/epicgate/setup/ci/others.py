"""Reads GitLab's pipeline, pre-commit's hooks and the build of Read the Docs."""

import posixpath
import re
import shlex

from epicgate.ecosystems.lines import ProjectCall
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.steps import LeftOut
from epicgate.setup.ci.listing import CiListing, items, mapping

_UNREAD = (".circleci/config.yml", ".travis.yml", "azure-pipelines.yml", "Jenkinsfile", ".buildkite")
# The command of each well-known hook, for the whole project.
_HOOKS = {
    "ruff": "ruff check {} .",
    "ruff-check": "ruff check {} .",
    "ruff-format": "ruff format {} .",
    "black": "black {} .",
    "isort": "isort {} .",
    "flake8": "flake8 --extend-exclude=.venv,venv {}",
    "codespell": "codespell {}",
    "pyright": "pyright {}",
    "prettier": "prettier {} .",
    "eslint": "eslint {} .",
    "biome-check": "biome check {}",
    "fmt": "cargo fmt {}",
    "clippy": "cargo clippy {}",
    "cargo-check": "cargo check {}",
    "go-fmt": "gofmt -l .",
    "golangci-lint": "golangci-lint run {}",
}


def read_gitlab(project: ProjectFiles, listing: CiListing) -> None:
    source = ".gitlab-ci.yml"
    pipeline = project.yaml(source)
    listing.is_partial |= "include" in pipeline or project.has(*_UNREAD)
    stages = items(pipeline.get("stages")) or ["build", "test", "deploy"]
    jobs = {}
    for name, job in pipeline.items():
        bases = [
            *items(mapping(job).get("<<", [])),
            *map(pipeline.get, map(str, items(mapping(job).get("extends")))),
        ]
        bases = [mapping(job).get("<<"), *bases, job]
        jobs[name] = {key: value for base in map(mapping, bases) for key, value in base.items()}

    def place(name: str) -> int:
        stage = jobs[name].get("stage", "test")
        return stages.index(stage) if stage in stages else 0

    for name in sorted((name for name in jobs if "script" in jobs[name] and name[0] != "."), key=place):
        job = jobs[name]
        reasons = {
            "it publishes": re.search("deploy|publish|release|pages", f"{name} {job.get('stage')}")
            or "environment" in job,
            "it needs secrets": job.keys() & {"secrets", "id_tokens"},
            "it needs services that CI starts": job.get("services"),
            "CI lets it fail": job.get("allow_failure") == "true" or job.get("when") == "manual",
        }
        variables = mapping(pipeline.get("variables")) | mapping(job.get("variables"))
        env = {key: value for key, value in variables.items() if isinstance(value, str) and "$" not in value}
        lines = [*items(job.get("before_script")), *items(job["script"])]
        script = "\n".join(line for line in lines if isinstance(line, str))
        listing.add(ProjectCall(script, env=env), source, next((why for why in reasons if reasons[why]), ""))


def read_hooks(project: ProjectFiles, listing: CiListing) -> None:
    """Takes each hook's own tool. pre-commit itself would rewrite files that others are editing."""
    source = ".pre-commit-config.yaml"
    config = project.yaml(source)
    for repository in map(mapping, items(config.get("repos"))):
        for hook in map(mapping, items(repository.get("hooks"))):
            name, arguments = str(hook.get("id")), shlex.join(map(str, items(hook.get("args"))))
            stages = items(hook.get("stages"))
            if stages and not {"commit", "pre-commit", "push", "pre-push"} & {*map(str, stages)}:
                continue
            line = _HOOKS[name].format(arguments) if name in _HOOKS else ""
            why = "pre-commit runs it in an environment of its own"
            if repository.get("repo") == "local" and hook.get("language") in (
                "system",
                "script",
                "unsupported",
            ):
                takes_files = hook.get("pass_filenames") != "false"
                is_known = re.search(
                    r"\b(ruff|black|isort|flake8|mypy|prettier|eslint)\b", str(hook.get("entry"))
                )
                line = (
                    f"{hook.get('entry')} {arguments} {'.' * takes_files}"
                    if is_known or not takes_files
                    else ""
                )
                why = "init cannot tell which files to give it"
            if line and _skips_sources(project, hook, config):
                line, why = "", "pre-commit keeps it from some files, which the tool itself would check"
            if line:
                listing.add(ProjectCall(" ".join(line.split()), name=name, spare=True), source)
            else:
                listing.left_out.append(LeftOut(name, why))


def _skips_sources(project: ProjectFiles, hook: dict[str, str], config: dict[str, str]) -> bool:
    is_python = re.search("ruff|black|isort|flake8|mypy|pyright", f"{hook.get('id')} {hook.get('entry')}")
    if hook.get("pass_filenames") == "false":
        return False
    try:
        return any(
            re.search(keys.get("exclude") or "^$", path) or not re.search(keys.get("files", ""), path)
            for keys in (hook, config)
            for path in (project.matching("**/*.py") if is_python else project.files)
        )
    except (re.error, TypeError):
        return True


def read_docs_build(project: ProjectFiles, listing: CiListing) -> None:
    """Takes the Sphinx build of Read the Docs, if a warning fails it."""
    for source in project.matching(".readthedocs.{yml,yaml}"):
        sphinx = mapping(project.yaml(source).get("sphinx"))
        folder = posixpath.dirname(str(sphinx.get("configuration", "docs/conf.py"))) or "."
        if sphinx.get("fail_on_warning") == "true" or re.search(r"sphinx-build.* -W", project.text(source)):
            call = ProjectCall("", name="docs", spare=True).running(
                "sphinx-build", "-W", folder, f"{folder}/_build/html"
            )
            listing.add(call, source)
