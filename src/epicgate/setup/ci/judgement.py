"""Follows one of a project's commands down to its tools, and decides what of it can be a boundary step."""

import posixpath
import re
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from epicgate.config.commands import simple_commands
from epicgate.ecosystems.lines import UNKNOWN, ProjectCall, commands_in
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.protocol import Ecosystem
from epicgate.ecosystems.recipe import below, is_inside
from epicgate.ecosystems.steps import (
    NOT_INSTALLED,
    LeftOut,
    ToolKind,
    ToolUse,
    Unfolded,
    purpose_of,
)
from epicgate.setup.ci.make import unfold_make

PUBLISHING = re.compile(
    r"(?<![a-z])(deploy|publish|release|upload|push|login|twine|goreleaser|codecov|coveralls|pkg-pr-new|"
    r"gh-pages|changeset|vercel|netlify|wrangler|firebase|flyctl|heroku|chromatic)(?![a-z])"
)
_REMOTE = re.compile(r"curl|wget|ssh|scp|rsync|docker(-compose)?|kubectl|helm|terraform|aws|gcloud|az|gh")
_SETTING_UP = re.compile(
    r"sudo|apt(-get)?|apk|brew|pip3?|conda|corepack|rustup|nvm|source|\.|pre-commit|prek"
)
_HARMLESS = re.compile(
    r"echo|printf|cat|ls|pwd|which|true|false|exit|set|cd|mkdir|rm|rimraf|cp|mv|touch|chmod|tee|grep|sed|awk|"
    r"sort|head|tail|wc|tr|cut|test|diff|find|dirname|sleep|date|export|fi|done|esac|\[+|[:{}]"
)
_INSTALLING = {"install", "uninstall", "pip"}
_CHECKING = {"--check", "--check-only", "--diff", "--list-different", "-c", "-l", "-d"}
_KEYWORDS = ("if", "then", "else", "elif", "do", "while", "!", "time", "exec", "xargs", "{")
_GENERATING = re.compile(r"(?<![a-z])(generate|codegen|gen|bump|update|fix|migrate|seed|clean)(?![a-z])")
_LINTERS = ("shellcheck", "actionlint", "yamllint", "typos", "hadolint", "markdownlint", "taplo")
_DEEPEST = 12


class Candidate(NamedTuple):
    """Holds a command that can be a boundary step, and the tools that it runs."""

    call: ProjectCall
    uses: list[ToolUse]


class Judgement(NamedTuple):
    steps: Sequence[Candidate] = ()
    left_out: Sequence[LeftOut] = ()
    is_whole: bool = True  # the command can run as it is written, so a script that holds it can too


class Judge:
    def __init__(self, project: ProjectFiles, ecosystems: Sequence[Ecosystem]) -> None:
        self._project = project
        self._ecosystems = ecosystems

    def judge(self, call: ProjectCall, callers: tuple[ProjectCall, ...] = ()) -> Judgement:
        if call in callers or len(callers) > _DEEPEST or call.cwd.startswith(("/", "..")):
            return _without(call, "init cannot read its commands")
        if refusal := _refusal(call):
            return refusal
        found = self._recognised(call)
        if isinstance(found, Unfolded):
            return self._unfolded(call, found, (*callers, call))
        if isinstance(found, LeftOut):
            return Judgement(left_out=[found], is_whole=False)
        if UNKNOWN in call.text + call.cwd:
            return _without(call, "it depends on values that only CI has")
        if found:
            if _GENERATING.search(call.name) and found[0].purpose == ToolKind.OTHER:
                return _without(call, "it rewrites files")
            return Judgement([Candidate(found[0].call, list(found))], is_whole=not found[0].amended)
        return self._unknown(call) if call.words else self._compound(call, (*callers, call))

    def _recognised(self, call: ProjectCall) -> Unfolded | Sequence[ToolUse] | LeftOut | None:
        words = call.words
        if words[:1] == ["make"]:
            return unfold_make(self._project, call)
        if words[:1] in (["bash"], ["sh"]) and words[1:2] == ["-c"] and words[2:]:
            return Unfolded(list(commands_in(call._replace(text=words[2]))))
        if script := self._shell_script(call):
            name = posixpath.splitext(posixpath.basename(script))[0]
            return Unfolded(list(commands_in(call._replace(text=self._project.text(script), name=name))))
        answers = (ecosystem.recognise(self._project, call) for ecosystem in self._ecosystems)
        return next((answer for answer in answers if answer is not None), None)

    def _shell_script(self, call: ProjectCall) -> str:
        program, *rest = call.words or [""]
        named = rest[0] if program in ("bash", "sh") and rest else program if "/" in program else ""
        path = posixpath.normpath(posixpath.join(call.cwd, named))
        is_shell = path.endswith(".sh") or re.match(r"#!.*\b(ba|z)?sh\b", self._project.text(path))
        return path if path in self._project.files and is_shell else ""

    def _unfolded(self, call: ProjectCall, found: Unfolded, callers: tuple[ProjectCall, ...]) -> Judgement:
        parts = [self.judge(inner, callers) for inner in found.calls]
        steps = [step for part in parts for step in part.steps]
        # The name of a script says more than its first lines.
        left_out = [
            each._replace(what=call.text) if "\n" in each.what else each
            for part in parts
            for each in part.left_out
        ]
        if not (found.usable and all(part.is_whole for part in parts)):
            if any(each.why == "it publishes" for each in left_out):
                steps = list(filter(is_known, steps))
            if left_out and all(re.match("pre|post", step.call.name) for step in steps):
                steps = []  # they only serve the script that is left out
            # A line with the script's variables or arguments means something else outside it.
            lost = [LeftOut(s.call.text, "it works only inside its script") for s in steps if _is_bound(s)]
            return Judgement([step for step in steps if not _is_bound(step)], [*left_out, *lost], False)
        if UNKNOWN in call.text:
            return _without(call, "it depends on values that only CI has")
        name = next((inner.name for inner in found.calls if inner.name != call.name), call.name)
        named = call._replace(name=name)
        uses = [use for step in steps for use in step.uses]
        if any(map(_is_bound, steps)) or (
            not uses and name != call.name and purpose_of(name) != ToolKind.OTHER
        ):
            whole = self._opaque(named, name)
            uses = [whole._replace(paths=whole.paths or _paths_of(uses))]
        return Judgement([Candidate(named, uses)] if uses else [])

    def _compound(self, call: ProjectCall, callers: tuple[ProjectCall, ...]) -> Judgement:
        """Takes a line that needs the shell as a whole, or not at all."""
        parts = []
        for words in simple_commands(re.sub(r"(?m)(?<!\S)#.*|\d?>&\d", "", call.text).replace("`", ";")):
            while words and (words[0] in _KEYWORDS or re.match(r"-|\w+=", words[0])):
                words = words[1:]
            if words and words[0] not in ("for", "case", "$"):
                # A variable before the program, such as ${VENV}/bin/, is the script's own way to find it.
                program = re.sub(r"^\$\{\w+\}(.*/)?|^\$\w+.*/", "", words[0]) or words[0]
                part = self.judge(call.running(*(w.replace("$", "") for w in [program, *words[1:]])), callers)
                is_respelled = program != words[0] and part.steps and not _rewrites(words, part.steps)
                parts.append(part._replace(is_whole=True) if is_respelled else part)
        uses = [use for part in parts for step in part.steps for use in step.uses]
        left_out = [each for part in parts for each in part.left_out]
        if left_out:
            return _without(call, left_out[0].why)
        if not uses:
            return Judgement(is_whole=all(part.is_whole for part in parts) and "GITHUB_" not in call.text)
        if re.search(r"\$\{?(GITHUB|RUNNER|CI)_", call.text):
            return _without(call, "it depends on values that only CI has")
        if not all(part.is_whole for part in parts):
            return _without(call, "init cannot read its commands")
        keys = {key: value for key, value in uses[0].keys.items() if key not in ("narrow", "select")}
        return Judgement([Candidate(call, [uses[0]._replace(call=call, keys=keys, paths=_paths_of(uses))])])

    def _unknown(self, call: ProjectCall) -> Judgement:
        program = call.words[0]
        is_own = (
            posixpath.normpath(posixpath.join(call.cwd, program)) in self._project.files and "/" in program
        )
        if _GENERATING.search(f"{call.name} {program}"):
            return _without(call, "it rewrites files")
        if (program in _LINTERS or call.name == program) and not shutil.which(program):
            return _without(call, NOT_INSTALLED)
        if not (is_own or call.name or program in _LINTERS):
            return _without(call, "init does not know what it does")
        return Judgement([Candidate(call, [self._opaque(call, posixpath.basename(program))])])

    def _opaque(self, call: ProjectCall, tool: str) -> ToolUse:
        """Describes a command of which only the name says anything. narrow can but run all of it."""
        purpose = purpose_of(call.name or tool)
        paths = [
            below(call.cwd, ecosystem.sources)
            for ecosystem in self._ecosystems
            if any(is_inside(call.cwd, folder) for folder in ecosystem.projects(self._project))
            if purpose not in (ToolKind.OTHER, ToolKind.BUILD)
        ]
        return ToolUse(tool, purpose, call, paths, {"timeout": 900, "isolate": True})


def _refusal(call: ProjectCall) -> Judgement | None:
    """Judges a command that is no check, whatever the language."""
    program, *rest = call.words or [""]
    if re.fullmatch(r"echo .*>> *\W*GITHUB_\w+\W*", call.text):
        return Judgement(is_whole=False)
    if _HARMLESS.fullmatch(program):
        return Judgement()
    # Only a verb or a script's name says what a command does: `cargo build --release` publishes nothing.
    leading = [word for word in rest[:3] if not word.startswith("-") and not re.search(r"test|spec", word)]
    verbs = [word for word in leading if "/" not in word or re.search(r"\.(sh|py|[cm]?[jt]s)$", word)]
    if PUBLISHING.search(" ".join(map(posixpath.basename, [program, *verbs]))):
        return _without(call, "it publishes")
    if _REMOTE.fullmatch(program):
        return _without(call, "it needs the network or a container")
    if program == "git" and {"diff", "status"} & {*rest}:
        return _without(call, "it expects a tree with no uncommitted work")
    if program == "git" and rest[:1] in (["ls-files"], ["rev-parse"], ["describe"], ["--version"]):
        return Judgement()
    if program == "git" or _SETTING_UP.fullmatch(program) or _INSTALLING.intersection(rest[:3]):
        return Judgement(is_whole=False)
    return None


def is_known(step: Candidate) -> bool:
    """Says whether init knows what each of a step's tools is for. Near a release, nothing else is safe."""
    return all(use.purpose != ToolKind.OTHER or use.name for use in step.uses)


def _paths_of(uses: Sequence[ToolUse]) -> list[str]:
    """Returns the files for which narrow runs a script that it cannot take apart."""
    return [*dict.fromkeys(path for use in uses for path in use.paths)]


def _rewrites(words: Sequence[str], steps: Sequence[Candidate]) -> bool:
    formats = any(use.purpose == ToolKind.FORMAT for step in steps for use in step.uses)
    return bool({"--fix", "--write"} & {*words}) or (formats and not _CHECKING & {*words})


def _is_bound(step: Candidate) -> bool:
    """Says whether a line of a script uses a variable, which the script may have set."""
    return step.call is step.uses[0].call and bool(step.call.name and re.search(r"\$[\w@{*]", step.call.text))


def _without(call: ProjectCall, why: str) -> Judgement:
    return Judgement(left_out=[LeftOut(call.text, why)], is_whole=False)
