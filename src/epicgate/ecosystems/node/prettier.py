"""Finds the files that a prettier command would really check. It exits 0 on an ignored one, even if named."""

import json
import os
import re
import shutil
from collections.abc import Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from epicgate.config.model import Check
from epicgate.ecosystems import check_environment
from epicgate.ecosystems.commands import calls, option_values
from epicgate.ecosystems.runtime import Host
from epicgate.errors import Unavailable
from epicgate.state.workspace import Workspace
from epicgate.system import asking

_RESOLVER = os.path.join(os.path.dirname(__file__), "prettier.mjs")
_PROGRAM = re.compile(r"(.*/)?(bin-)?prettier(@[^/]+|\.c?js)?")
_LAUNCHERS = re.compile(
    r"(.*/)?(npx?|npm|pnp[mx]|yarn|bunx?|node|corepack|(cross-)?env|xargs|exec|time|nice|find)"
)
_NEVER_ENTERED = {".git", ".sl", ".svn", ".hg", ".jj", "node_modules"}
_PATIENCE = 300
_REMEMBERED = 32


class Invocation(NamedTuple):
    """One prettier command. Paths are from the repository root."""

    cwd: str = ""
    ignore_paths: tuple[str, ...] = ()
    skips_unknown: bool = False
    enters_node_modules: bool = False

    def ignore_files(self, major: int = 3) -> list[str]:
        """Returns the ignore files that it reads. Version 2 reads one, and by default not .gitignore."""
        names = self.ignore_paths or (".gitignore", ".prettierignore")
        return [
            os.path.normpath(os.path.join(self.cwd, name)) for name in (names if major > 2 else names[-1:])
        ]


class Question(NamedTuple):
    """Asks which of `paths` one ignore file hides, or would hide if it held `text`."""

    ignore_file: str
    paths: Sequence[str]
    text: str | None = None


class Answers(NamedTuple):
    major: int
    ignored: list[set[str]]  # for each question
    unknown: set[str]  # of no type that prettier can format


def invocations(workspace: Workspace, check: Check) -> list[Invocation]:
    return [
        Invocation(
            cwd,
            tuple(option_values(words, "--ignore-path")),
            "-u" in words or "--ignore-unknown" in words,
            "--with-node-modules" in words,
        )
        for words, cwd, *_ in calls(workspace.repo.root, check.cwd, check.run)
        if any(map(_PROGRAM.fullmatch, words if _LAUNCHERS.fullmatch(words[0]) else words[:1]))
    ]


def left_out(host: Host, call: Invocation, paths: list[str]) -> dict[str, str]:
    files = call.ignore_files()
    questions = [Question(file, paths) for file in files]
    answers = ask(host, call.cwd, questions, types_of=paths if call.skips_unknown else ())
    reasons = dict.fromkeys(answers.unknown, "prettier does not know this type of file")
    for file, ignored in zip(files, answers.ignored, strict=True):
        if file in call.ignore_files(answers.major):
            reasons |= dict.fromkeys(ignored, f"prettier ignores it ({file})")
    closed = _NEVER_ENTERED - {"node_modules"} if call.enters_node_modules else _NEVER_ENTERED
    for path in paths:
        if os.path.islink(host.workspace.repo.absolute(path)):
            reasons[path] = "prettier does not follow a symbolic link"
        elif folders := closed.intersection(path.split("/")[:-1]):
            reasons[path] = f"prettier does not look in {min(folders)}"
    return reasons


def ask(host: Host, cwd: str, questions: list[Question], types_of: Sequence[str] = ()) -> Answers:
    """Asks the prettier that a command in `cwd` would run. Loading it is slow, so answers are remembered."""
    workspace = host.workspace
    tools = host.tools(("node",), cwd, purpose="prettier's resolver")
    environment = tools.environment(workspace) | check_environment()
    origins = [os.path.join(workspace.repo.absolute(cwd), "package.json")]
    if on_path := shutil.which("prettier", path=environment["PATH"]):
        origins.append(os.path.realpath(on_path))
    questions = [
        question._replace(text=ignore_text(workspace, question.ignore_file))
        if question.text is None
        else question
        for question in questions
    ]
    installed = (origins, on_path and os.stat(on_path).st_ctime_ns, tools.versions)
    key = sha256(ascii((installed, questions, types_of)).encode()).hexdigest()
    remembered = _remembered(workspace)
    # A file's type depends on prettier's configuration and plugins, which the key does not hold.
    if types_of or key not in remembered:
        remembered[key] = _resolve(host, cwd, environment, origins, questions, types_of)
        workspace.state.cache("prettier", json.dumps(dict([*remembered.items()][-_REMEMBERED:])).encode())
    said = remembered[key]
    return Answers(
        int(said["version"].partition(".")[0]),
        [{q.paths[i] for i in found} for q, found in zip(questions, said["ignored"], strict=True)],
        {types_of[i] for i in said["unknown"]},
    )


def ignore_text(workspace: Workspace, path: str) -> str:
    """Returns an ignore file's text as prettier reads it, or "" if there is no such file."""
    if not os.path.isfile(full := workspace.repo.absolute(path)):
        return ""
    with open(full, "rb") as file:
        return file.read().decode(errors="replace")  # as Node does: a byte-order mark and CRLF stay


def _remembered(workspace: Workspace) -> dict[str, Any]:
    try:
        return dict(json.loads(workspace.state.cached("prettier") or b"{}"))
    except (ValueError, TypeError):  # a damaged cache is only a slower answer
        return {}


def _resolve(
    host: Host,
    cwd: str,
    environment: dict[str, str],
    origins: list[str],
    questions: list[Question],
    types_of: Sequence[str],
) -> Any:
    from tempfile import TemporaryDirectory

    repo = host.workspace.repo
    node = shutil.which("node", path=environment["PATH"]) or "node"
    # Under Yarn's Plug'n'Play, only this file knows where packages are.
    loader = ["--require", plug] if os.path.exists(plug := repo.absolute(".pnp.cjs")) else []
    with TemporaryDirectory(dir=host.workspace.scratch()) as scratch:
        # Only a path's place relative to the ignore file counts, so each is asked about beside a copy.
        asked = []
        for number, (ignore_file, paths, text) in enumerate(questions):
            copy = os.path.join(scratch, str(number))
            with open(copy, "w", encoding="utf-8", newline="") as file:
                file.write(text or "")
            home = os.path.dirname(repo.absolute(ignore_file))
            asked.append((copy, [f"{scratch}/{os.path.relpath(repo.absolute(p), home)}" for p in paths]))
        request = {"origins": origins, "questions": asked, "typesOf": [repo.absolute(p) for p in types_of]}
        try:
            argv, given = [node, *loader, _RESOLVER], json.dumps(request).encode()
            done = asking.ask(argv, repo.absolute(cwd), environment, given=given, seconds=_PATIENCE)
        except asking.NoAnswer as error:
            reason = found[0] if (found := re.search(r"(?m)^\w*Error.*", str(error))) else str(error)[-300:]
            raise Unavailable(
                f"prettier could not say which files it ignores: {reason}",
                "Run prettier by itself, and mend what it reports.",
            ) from error
    said = json.loads(done.stdout.strip().rpartition(b"\n")[2])
    if said is None:
        raise Unavailable(
            "prettier is not installed, so it cannot say what it ignores. The repository is not broken.",
            host.install_hint("prettier"),
        )
    return said
