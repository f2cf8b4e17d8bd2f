"""Finds out whether the ignore files hide all that is generated from prettier, and no source with it."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from epicgate.config.globs import ANY, GLOBSTAR, STAR, Globs, escape, literal_prefix
from epicgate.config.model import Check
from epicgate.ecosystems.node.manifest import installed_packages
from epicgate.ecosystems.node.prettier import Invocation, Question, ask, ignore_text, invocations, left_out
from epicgate.ecosystems.runtime import Host, IgnoreProblem
from epicgate.state.workspace import Workspace
from epicgate.tree.listing import ignored_on_disk
from epicgate.tree.scan import Scan
from epicgate.wording import count, some

# An entry that matches a plain name at any depth: `Target`, `Target/`, `**/Target/**`, `**/Model/Generated`.
_UNANCHORED = re.compile(r"(?:\*\*/([^*?]+?)(?:/|/\*\*?|/\*\*/\*)?|([^!#/*?][^/*?]*)/?)")


class IgnoreLine(NamedTuple):
    """An unanchored line of an ignore file that names something generated."""

    file: str
    number: int
    text: str
    name: str
    meant_for: list[str]

    def covers(self, path: str, exact_case: bool = False) -> bool:
        inside = _inside(os.path.dirname(self.file), path)
        wanted, whole = f"/{self.name}/", f"/{inside}/"
        return inside is not None and (wanted in whole if exact_case else wanted.lower() in whole.lower())


class Prettier:
    name = "prettier"

    def __init__(self, host: Host) -> None:
        self._host = host
        self._workspace = host.workspace

    def is_run_by(self, check: Check) -> bool:
        return bool(invocations(self._workspace, check))

    def is_used(self) -> bool:
        return bool(self._uses())

    def skipped(self, check: Check, paths: list[str]) -> dict[str, str]:
        found = invocations(self._workspace, check) if paths else []
        each = [left_out(self._host, call, paths) for call in found]
        return {path: each[0][path] for path in paths if each and all(path in reasons for reasons in each)}

    def ignore_problems(self, scan: Scan) -> list[IgnoreProblem]:
        uses = self._uses() if self._workspace.config.generated.paths else []
        return list(dict.fromkeys(problem for call in uses for problem in _problems(self._host, scan, call)))

    def _uses(self) -> list[Invocation]:
        """Returns one invocation for each way in which the project's commands read ignore files."""
        checks = self._workspace.config.checks.values()
        used = [call for check in checks for call in invocations(self._workspace, check)]
        if not used and installed_packages(self._workspace.repo.root).get("prettier"):
            used = [Invocation()]  # an editor or a hook runs it
        return list(dict.fromkeys(Invocation(call.cwd, call.ignore_paths) for call in used))


def _problems(host: Host, scan: Scan, call: Invocation) -> Iterator[IgnoreProblem]:
    workspace = host.workspace
    on_disk = workspace.scanner.on_disk(workspace.config.generated.paths)
    generated = sorted(path for path in on_disk if _inside(call.cwd, path))
    of_git = [path for path in scan.content if os.path.basename(path) == ".gitignore"]
    texts = {file: ignore_text(workspace, file) for file in (*call.ignore_files(), *of_git)}
    roots = _generated_roots(workspace.config.generated.paths)
    entries = [entry for file, text in texts.items() for entry in _suspects(file, text, roots)]
    sources = _sources_near(workspace, scan, entries)

    questions = {("generated", file): Question(file, generated) for file in call.ignore_files()}
    for file, text in texts.items():
        below = [path for path in sources if _inside(os.path.dirname(file), path)]
        suspect = {entry.number for entry in entries if entry.file == file}
        rest = "\n".join(line for number, line in enumerate(text.split("\n"), 1) if number not in suspect)
        questions["now", file] = Question(file, below)
        questions["on purpose", file] = Question(file, below, rest)
    answers = ask(host, call.cwd, list(questions.values()))
    ignored = dict(zip(questions, answers.ignored, strict=True))

    read = call.ignore_files(answers.major)
    exposed = [path for path in generated if not any(path in ignored["generated", file] for file in read)]
    yield from _exposed(exposed, workspace.config.generated.paths, read[-1])

    def by_accident(path: str) -> bool:
        # Leaving a file unformatted on purpose is no reason to keep it out of git.
        files = [*of_git, *read] if path in scan.content else of_git
        hidden, meant = (any(path in ignored[when, file] for file in files) for when in ("now", "on purpose"))
        return hidden and not meant

    for entry in entries:
        # prettier ignores letter case, and git does not.
        covered = (path for path in ignored["now", entry.file] if entry.covers(path, entry.file not in read))
        if entry.file in (*of_git, *read) and (paths := sorted(filter(by_accident, covered))):
            yield _hidden(entry, paths)


def _generated_roots(generated: Globs) -> list[str]:
    return [root for root in dict.fromkeys(map(literal_prefix, generated.included)) if root]


def _suspects(file: str, text: str, roots: list[str]) -> Iterator[IgnoreLine]:
    for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
        if found := _UNANCHORED.fullmatch(line.rstrip()):
            entry = IgnoreLine(file, number, found[0], re.sub(r"\\(.)", r"\1", found[1] or found[2]), [])
            if entry.name != "node_modules" and (meant_for := list(filter(entry.covers, roots))):
                yield entry._replace(meant_for=meant_for)


def _sources_near(workspace: Workspace, scan: Scan, entries: list[IgnoreLine]) -> list[str]:
    """Returns the files that a suspect line may hide, even from git, less those that a tool writes."""
    if not entries:
        return []
    config = workspace.config

    def near(path: str) -> bool:
        return any(entry.covers(path) for entry in entries)

    outputs = sum((r.artifacts for r in config.resources.values()), config.protected + config.written)
    unseen = Globs(map(escape, filter(near, ignored_on_disk(workspace.repo))))
    paths = {*filter(near, scan.content), *workspace.scanner.on_disk(unseen)}
    return sorted(path for path in paths if not outputs.matches(path))


def _exposed(paths: list[str], generated: Globs, file: str) -> Iterator[IgnoreProblem]:
    """Reports generated files that prettier would rewrite, with one problem for each pattern."""
    remaining = paths
    for segments in generated.included:
        pattern = "/".join(segments).removesuffix(GLOBSTAR)
        one = Globs([escape(pattern).replace(STAR, "*").replace(ANY, "?") or "**"])
        if not (files := one.select(remaining)):
            continue
        remaining = [path for path in remaining if not one.matches(path)]
        line = _anchored(file, pattern or GLOBSTAR).replace(STAR, "*").replace(ANY, "?")
        yield IgnoreProblem(
            files[0],
            f"{file} lets prettier rewrite {count(len(files), 'generated file')}: {some(files, 3)}",
            f"Add to the end of {file}: {line}",
        )


def _hidden(entry: IgnoreLine, paths: list[str]) -> IgnoreProblem:
    slash = "/" if entry.text.endswith(("/", "*")) else ""
    lines = [_anchored(entry.file, root + slash) for root in entry.meant_for]
    return IgnoreProblem(
        paths[0],
        f"{entry.file}:{entry.number}: `{entry.text}` is not anchored, so it also hides "
        f"{count(len(paths), 'source file')}: {some(paths, 3)}",
        f"Change line {entry.number} of {entry.file} to{'' if len(lines) == 1 else ' these lines'}: "
        + ", ".join(lines),
    )


def _anchored(file: str, path: str) -> str:
    """Returns the line for the ignore file that matches exactly this path."""
    relative = path.removeprefix(f"{os.path.dirname(file)}/")
    return "/" + re.sub(r"[\[\]*?\\]| \Z", r"\\\g<0>", relative)


def _inside(folder: str, path: str) -> str | None:
    prefix = f"{folder}/" if folder else ""
    return path[len(prefix) :] if path.startswith(prefix) else None
