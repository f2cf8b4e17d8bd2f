"""Reads the commands of tox's environments and nox's sessions, running neither."""

import ast
import configparser
import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import Any

from epicgate.ecosystems.lines import UNKNOWN, ProjectCall
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.python.environment import table
from epicgate.shell.arguments import Arguments

_DEFAULT = "py"


def tox_calls(project: ProjectFiles, call: ProjectCall) -> Iterator[ProjectCall]:
    base, environments, listed = _tox_config(project, call.cwd)
    asked = ",".join(Arguments(call.words[1:], "-e -f").values("-e -f"))
    asked = asked or call.env.get("TOXENV") or call.env.get("TOX_ENV") or listed or _DEFAULT
    for name in dict.fromkeys(_expanded(asked)):
        # An environment that CI works out for itself is nearly always a version of Python.
        settings = base | environments.get(name, {})
        name = name if name in environments or not re.match(r"py|\d|<", name) else "test"
        placed = call.within(
            _substituted(str(settings.get("changedir") or settings.get("change_dir") or "."))
        )
        variables = settings.get("setenv") or settings.get("set_env") or {}
        if isinstance(variables, str):
            variables = dict(re.findall(r"(?m)^\s*(\w+)\s*=\s*(.*)", variables))
        env = {key: _substituted(value) for key, value in variables.items() if isinstance(value, str)}
        env = {key: value for key, value in {**call.env, **env}.items() if not key.startswith("TOX")}
        for line in _tox_commands(settings.get("commands", []), name):
            yield placed._replace(text=line, env=env, name=name)


def nox_calls(project: ProjectFiles, call: ProjectCall) -> Iterator[ProjectCall]:
    try:
        module = ast.parse(project.text(posixpath.join(call.cwd, "noxfile.py")))
    except (SyntaxError, ValueError):
        return
    sessions = {
        next((_constant(each.value) for each in _keywords(node, "name")), node.name): node
        for node in module.body
        if isinstance(node, ast.FunctionDef) and any("session" in ast.unparse(d) for d in node.decorator_list)
    }
    given = Arguments(call.words[1:], "-p --python --force-python -db --default-venv-backend -t --tags")
    asked = [*given.operands[: given.dashes], *filter(None, given.values("--session --sessions"))]
    asked = asked or call.env.get("NOXSESSION", "").split()
    listed = [
        _constant(item)
        for node in module.body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "nox.options.sessions"
        for item in getattr(node.value, "elts", [])
    ]
    default = [
        name
        for name, node in sessions.items()
        if not any(ast.unparse(each.value) == "False" for each in _keywords(node, "default"))
    ]
    names = [name if name in sessions else re.sub(r"-[\d<].*|\(.*", "", name) for name in asked]
    for name in [name for name in names if name in sessions] or listed or default:
        for node in ast.walk(sessions[name]) if name in sessions else ():
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "session.run":
                words = [_constant(each) for each in node.args if "posargs" not in ast.unparse(each)]
                yield call.running(*words)._replace(name=name)


def _keywords(function: ast.FunctionDef, name: str) -> list[ast.keyword]:
    calls = (each for each in function.decorator_list if isinstance(each, ast.Call))
    return [keyword for each in calls for keyword in each.keywords if keyword.arg == name]


def _constant(node: ast.expr) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else UNKNOWN


def _tox_config(project: ProjectFiles, cwd: str) -> tuple[dict[str, Any], dict[str, Any], str]:
    """Returns the base environment, the named ones, and the list that runs by default."""
    native = project.toml(posixpath.join(cwd, "tox.toml"))
    native = native or table(project.toml(posixpath.join(cwd, "pyproject.toml")), "tool", "tox")
    text = project.text(posixpath.join(cwd, "tox.ini")) or str(native.get("legacy_tox_ini", ""))
    if native and not text:
        environments = {name: table(native, "env", name) for name in table(native, "env")}
        return table(native, "env_run_base"), environments, ",".join(map(str, native.get("env_list", [])))
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=("#",))
    try:
        parser.read_string(text or project.text(posixpath.join(cwd, "setup.cfg")))
    except configparser.Error:
        return {}, {}, ""
    sections = {name: dict(parser[name]) for name in parser.sections()}
    environments = {
        name: settings
        for section, settings in sections.items()
        if section.startswith("testenv:")
        for name in _expanded(section.removeprefix("testenv:"))
    }
    core = sections.get("tox") or sections.get("tox:tox", {})
    return sections.get("testenv", {}), environments, core.get("envlist") or core.get("env_list", "")


def _expanded(names: str) -> list[str]:
    import bracex

    listed = re.findall(r"(?:\{[^}]*\}|[^,\s])+", names)
    return [each for name in listed for each in bracex.expand(name.replace(" ", ""))]


def _tox_commands(commands: object, environment: str) -> Iterator[str]:
    if isinstance(commands, list):
        for command in (each for each in commands if isinstance(each, list)):
            lists = (word.get("default", []) if isinstance(word, dict) else [word] for word in command)
            words = (_substituted(str(word)) for each in lists for word in each)
            yield shlex.join(filter(None, words))
        return
    factors = {*environment.split("-")}
    for line in str(commands).replace("\\\n", " ").splitlines():
        if condition := re.match(r"([\w!,-]+): +(.*)", line):
            options = (option.split("-") for option in condition[1].split(","))
            holds = any(
                all((f.lstrip("!") in factors) != f.startswith("!") for f in each) for each in options
            )
            line = condition[2] if holds else ""
        if line.strip() and not line.startswith("-"):  # tox ignores the result of a line that starts so
            yield _substituted(line)


def _substituted(text: str) -> str:
    text = re.sub(r"\{(toxinidir|tox_root)\}", ".", re.sub(r"\{env_?python\}", "python", text))
    text = re.sub(r"\{(?:posargs|env:\w+(?=:))(?::([^{}]*))?\}", lambda found: found[1] or "", text)
    # An option that names one of tox's own folders only says where to put something.
    text = re.sub(r"--[\w-]+[= ]\S*\{(env_?(tmp|log)_?dir|toxworkdir|work_dir|temp_dir)\}\S*", "", text)
    return re.sub(r"\{[^ ]*\}", UNKNOWN, text)
