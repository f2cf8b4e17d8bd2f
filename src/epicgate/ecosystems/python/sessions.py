"""Reads what tox, nox, Hatch, PDM and coverage would run, running none of them."""

import ast
import configparser
import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import Any

from epicgate.ecosystems.project import ProjectFiles, items, mapping
from epicgate.ecosystems.python.environment import table
from epicgate.ecosystems.steps import ProjectCall
from epicgate.shell.arguments import Arguments

_VALUE = "${SESSION_VALUE}"  # stands for what only the runner can work out


def unfold(project: ProjectFiles, command: ProjectCall) -> list[ProjectCall] | None:
    program, *rest = command.words
    if program == "tox":
        return _tox(project, command)
    if program == "nox":
        return _nox(project, command)
    if program == "coverage" and rest[:1] == ["run"]:
        given = Arguments(rest[1:], "--source --rcfile --include --omit --data-file", until_operand=True)
        return [command.running("python", *(["-m"] if given.has("-m --module") else []), *given.operands)]
    if program in ("hatch", "pdm"):
        return _script(project, command)
    return None


def default_commands(project: ProjectFiles, folder: str) -> list[ProjectCall]:
    """Returns a command for each environment of tox, or session of nox, that runs by default."""
    base, environments, listed = _tox_config(project, folder)
    if base or environments:
        return [ProjectCall(f"tox -e {shlex.quote(name)}", folder) for name in _expanded(listed or "py")]
    return [ProjectCall(f"nox -s {shlex.quote(name)}", folder) for name in _nox_sessions(project, folder)[1]]


def on_any_python(project: ProjectFiles, command: ProjectCall) -> ProjectCall:
    """Has tox use its own Python for an environment such as py312, which is only a leg of CI's matrix."""
    environments = _tox_config(project, command.cwd)[1]

    def respelled(name: str) -> str:
        return "py" if re.fullmatch(r"(py3\.?|3\.)\d+t?", name) and name not in environments else name

    env = {name: respelled(value) if "TOX" in name else value for name, value in command.env.items()}
    at = command.words.index("tox")
    words = [*command.words[:at], *map(respelled, command.words[at:])]
    return (command if words == command.words else command.running(*words))._replace(env=env)


def _tox(project: ProjectFiles, command: ProjectCall) -> list[ProjectCall]:
    base, environments, listed = _tox_config(project, command.cwd)
    given = Arguments(command.words[1:], "-e -f")
    asked = ",".join(given.values("-e")) or command.env.get("TOXENV") or command.env.get("TOX_ENV")
    names = list(dict.fromkeys(_expanded(asked or listed or "py")))
    if factor := given.value("-f"):
        names = [name for name in dict.fromkeys([*names, *environments]) if factor in name.split("-")]
    if len(names) != 1 or factor:
        return [command.running("tox", "-e", name) for name in names]
    (name,) = names
    settings = base | environments.get(name, {})
    placed = command.within(_substituted(str(settings.get("changedir") or settings.get("change_dir") or ".")))
    variables = settings.get("setenv") or settings.get("set_env") or {}
    if isinstance(variables, str):
        variables = dict(re.findall(r"(?m)^\s*(\w+)\s*=\s*(.*)", variables))
    env = {key: _substituted(value) for key, value in variables.items() if isinstance(value, str)}
    env = {key: value for key, value in {**command.env, **env}.items() if not key.startswith("TOX")}
    placed, label = placed._replace(env=env, isolated=True), re.sub(r"^(py|3)[\d.]*(?![a-z])", "test", name)
    return [placed.script(line, label) for line in _tox_commands(settings.get("commands", []), name)]


def _nox(project: ProjectFiles, command: ProjectCall) -> list[ProjectCall]:
    sessions, default = _nox_sessions(project, command.cwd)
    given = Arguments(command.words[1:], "-p --python --force-python -db --default-venv-backend -t --tags")
    asked = [*given.operands[: given.dashes], *filter(None, given.values("--session --sessions"))]
    asked = asked or command.env.get("NOXSESSION", "").split() or default
    if len(asked) != 1:
        return [command.running("nox", "-s", name) for name in asked]
    name = asked[0] if asked[0] in sessions else re.sub(r"-(py)?\d.*|\(.*", "", asked[0])
    # A session's branches are not followed, so none of its commands is certain to run.
    return [
        command._replace(isolated=True).script(_spelled(node) + ("" if is_plain else " || true"), name)
        for statement in (sessions[name].body if name in sessions else ())
        for node in ast.walk(statement)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "session.run"
        for is_plain in [isinstance(statement, ast.Expr) or "pytest" in ast.unparse(node)]
    ]


def _spelled(run: ast.Call) -> str:
    words = (_constant(each) for each in run.args if "posargs" not in ast.unparse(each))
    return " ".join(word if word == _VALUE else shlex.quote(word) for word in words)


def _nox_sessions(project: ProjectFiles, cwd: str) -> tuple[dict[str, ast.FunctionDef], list[str]]:
    """Returns the sessions by name, and the names of those that run by default."""
    try:
        module = ast.parse(project.text(posixpath.join(cwd, "noxfile.py")))
    except (SyntaxError, ValueError):
        return {}, []
    sessions = {
        next((_constant(each.value) for each in _keywords(node, "name")), node.name): node
        for node in module.body
        if isinstance(node, ast.FunctionDef) and any("session" in ast.unparse(d) for d in node.decorator_list)
    }
    listed = [
        _constant(item)
        for node in module.body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "nox.options.sessions"
        for item in getattr(node.value, "elts", [])
    ]
    return sessions, listed or [
        name
        for name, node in sessions.items()
        if not any(ast.unparse(each.value) == "False" for each in _keywords(node, "default"))
    ]


def _script(project: ProjectFiles, command: ProjectCall) -> list[ProjectCall] | None:
    """Returns the lines of a script of Hatch or PDM. A line that names another script runs that one."""
    program, *rest = command.words
    given = Arguments(rest, "-e --env -p --project", until_operand=True)
    name, *passed = [word for word in given.operands if word != "run" and not word.startswith("+")] or [""]
    tools = table(project.toml(posixpath.join(command.cwd, "pyproject.toml")), "tool")
    prefix, scripts = "", table(tools, "pdm", "scripts")
    if program == "hatch":
        environment, _, name = name.rpartition(":")
        environment = environment or given.value("-e --env") or "default"
        environments = table(
            project.toml(posixpath.join(command.cwd, "hatch.toml")) or table(tools, "hatch"), "envs"
        )
        scripts = table(environments, "default", "scripts") | table(environments, environment, "scripts")
        prefix, command = f"{environment}:", command._replace(isolated=True)
    if name not in scripts:
        return [command.running(name, *passed)] if program == "hatch" and name and "run" in rest else None
    keys = mapping(scripts[name])
    body = keys.get("composite") or keys.get("shell") or keys.get("call") or scripts[name]
    if "cmd" in keys:
        body = keys["cmd"] if isinstance(keys["cmd"], str) else shlex.join(map(str, items(keys["cmd"])))
    found = []
    for line in map(str, items(body)):
        line = re.sub(r"\{args(?::([^{}]*))?\}", lambda given: shlex.join(passed) or given[1] or "", line)
        line = f"{line[1:]} || true" if line.startswith("-") else line
        is_script = line.partition(" ")[0] in scripts.keys() - {name}
        found.append(command.script(f"{program} run {prefix}{line}" if is_script else line, name))
    return found


def _keywords(function: ast.FunctionDef, name: str) -> list[ast.keyword]:
    calls = (each for each in function.decorator_list if isinstance(each, ast.Call))
    return [keyword for each in calls for keyword in each.keywords if keyword.arg == name]


def _constant(node: ast.expr) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else _VALUE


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
        if line.strip():  # tox ignores the result of a line that starts with a dash
            yield f"{_substituted(line[1:])} || true" if line.startswith("-") else _substituted(line)


def _substituted(text: str) -> str:
    text = re.sub(r"\{(toxinidir|tox_root)\}", ".", re.sub(r"\{env_?python\}", "python", text))
    text = re.sub(r"\{(?:posargs|env:\w+(?=:))(?::([^{}]*))?\}", lambda found: found[1] or "", text)
    # An option that names one of tox's own folders only says where to put something.
    text = re.sub(r"--[\w-]+[= ]\S*\{(env_?(tmp|log)_?dir|toxworkdir|work_dir|temp_dir)\}\S*", "", text)
    return re.sub(r"\{[^ ]*\}", _VALUE, text)
