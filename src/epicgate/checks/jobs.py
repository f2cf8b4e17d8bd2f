"""A job is one check with its arguments; an outcome is what became of it."""

import os
from hashlib import sha256
from typing import NamedTuple

from epicgate.checks.outcomes import Outcome, Status
from epicgate.checks.toolchain import CHECK_ENVIRONMENT, Toolchain, Tools
from epicgate.config import commands
from epicgate.config.globs import Globs
from epicgate.config.model import Check
from epicgate.errors import Invalid, Unavailable
from epicgate.tree.content import digest

# Under Linux's 128 KiB for one argument, since package managers join the files into one shell line.
_BATCH_BYTES = 60_000


class Job(NamedTuple):
    name: str
    check: Check
    files: tuple[str, ...] = ()  # its arguments
    selected_by: tuple[str, ...] = ()  # the changed files that called for it, deleted ones too

    @property
    def inputs(self) -> Globs | None:
        return self.check.when if self.check.inputs is None else self.check.inputs

    @property
    def label(self) -> str:
        used = commands.placeholders(self.check.run)
        if not self.files or "files" in used:
            return self.name
        return f"{self.name} {self.files[0] if 'file' in used else commands.stem(self.files[0])}"

    def arguments(self) -> list[str]:
        """From the check's folder, and never to be taken for an option, a response file or a negation."""
        relative = (os.path.relpath(f"/{path}", f"/{self.check.cwd}") for path in self.files)
        return [f"./{path}" if path[0] in "-+@!#:~=" else path for path in relative]

    def batches(self) -> list[list[str]]:
        batches: list[list[str]] = [[]]
        room = _BATCH_BYTES
        for argument in self.arguments():
            size = len(os.fsencode(argument)) + 9
            if size > room:
                batches.append([])
                room = _BATCH_BYTES
            batches[-1].append(argument)
            room -= size
        return batches


class PreparedJob(NamedTuple):
    """A job whose tools were found."""

    job: Job
    tools: Tools
    line: str
    context: dict[str, str]  # all that a pass depends on besides files
    call: str  # names this check with these arguments in this worktree
    identity: str  # names that call in this context

    def key(self, inputs: dict[str, str]) -> str:
        return digest({self.identity: digest(inputs)})


def unrun(job: Job, status: Status, reason: str, line: str | None = None) -> Outcome:
    return Outcome(
        job.name, job.label, status, line or commands.display(job.check.run, job.arguments()), reason
    )


def without_tools(job: Job, prepared: PreparedJob | Unavailable) -> Outcome:
    if isinstance(prepared, PreparedJob):
        return unrun(job, Status.NOT_RUN, "another check lacks a tool", prepared.line)
    return unrun(job, Status.UNAVAILABLE, prepared.message.partition("\n")[0])


def prepare(toolchain: Toolchain, job: Job) -> PreparedJob:
    """Raises Unavailable if a tool is missing."""
    check = job.check
    if job.files and commands.stem(job.files[0]).startswith("-") and commands.stem_starts_argument(check.run):
        raise Invalid(
            f"Check {job.name} would read the stem of {job.files[0]} as an option.",
            "Rename the file, or join the stem to its flag in epic.toml, as in --source={stem}",
        )
    tools = toolchain.tools(check.run, check.cwd, check.env, f"Check {job.name}")
    line = toolchain.shell_line(check.run, job.arguments(), check.cwd, tools, check.timeout)
    definition = {name: getattr(value, "regex", value) for name, value in vars(check).items()}
    values = {name: check.env.get(name, os.environ.get(name)) for name in check.key_env}
    context = {
        "its definition": _hashed(definition),
        **tools.versions,
        **{f"${name}": _hashed(value) for name, value in values.items()},
    }
    variables = {**CHECK_ENVIRONMENT, "EPICGATE_CHECK": job.name, **tools.variables}
    call = _hashed((toolchain.workspace.repo.worktree, job.name, job.files))
    return PreparedJob(
        job, tools._replace(variables=variables), line, context, call, digest({call: digest(context)})
    )


def _hashed(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()[:32]
