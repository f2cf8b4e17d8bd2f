"""A job is one check with its arguments."""

import os
from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple

from epicgate.checks.command import ConfiguredCommand
from epicgate.checks.outcomes import Outcome, Status
from epicgate.checks.reads.rule import counted_by_narrow
from epicgate.checks.toolchain import Toolchain
from epicgate.config import commands
from epicgate.config.globs import Globs
from epicgate.config.model import Check
from epicgate.ecosystems import check_environment
from epicgate.errors import Invalid, Unavailable
from epicgate.tree.content import Content, digest


class Job(NamedTuple):
    name: str
    check: Check
    files: tuple[str, ...] = ()  # its arguments
    selected_by: tuple[str, ...] = ()  # the changed files that called for it, deleted ones too
    spelled: Mapping[str, str] = {}  # the argument that stands for a file, where that is not its path
    empty_exit: int | None = None  # how its tool ends if these files hold nothing to run
    only: tuple[str, ...] = ()  # the ids or files of the tests to run; some runners run more
    options: tuple[str, ...] = ()  # arguments that go before its files
    skip: tuple[str, ...] = ()  # the tests and test functions in its files that are not to run
    keep_going: bool = False  # go on past a failure, whatever the runner's settings say
    lenient: bool = False  # a test file may import a name that is gone; only the tests that use it fail

    @property
    def inputs(self) -> Globs | None:
        """Returns the declared inputs. None stands for every file that git does not ignore."""
        return self.check.when if self.check.inputs is None else self.check.inputs

    @property
    def label(self) -> str:
        used = commands.placeholders(self.check.run)
        if not self.files or "files" in used:
            return self.name
        return f"{self.name} {self.files[0] if 'file' in used else commands.stem(self.files[0])}"

    def arguments(self) -> list[str]:
        """Spells the files from the check's folder, so that none reads as an option or a negation."""
        relative = (os.path.relpath(f"/{path}", f"/{self.check.cwd}") for path in self.files)
        paths = [f"./{path}" if path[0] in "-+@!#:~=" else path for path in relative]
        return [
            *self.options,
            *dict.fromkeys(
                self.spelled.get(file) or path for file, path in zip(self.files, paths, strict=True)
            ),
        ]


class PreparedJob(NamedTuple):
    """A job whose tools were found, for one view."""

    job: Job
    command: ConfiguredCommand
    context: dict[str, str]  # all that a pass depends on besides files
    call: str  # names this check with these arguments in this worktree
    identity: str  # names that call in this context; only runs with one identity can be shared
    private: bool = False

    @property
    def line(self) -> str:
        return self.command.line

    def key(self, inputs: Content) -> str:
        """Returns the key of a receipt for these inputs."""
        return digest({self.identity: digest(inputs)})

    def in_private(self, inputs: Content) -> "PreparedJob":
        """Renames the job for a private view, so that its runs never stand for runs on the live tree."""
        identity = _hashed(("private", self.key(inputs)))
        return self._replace(call=_hashed(("private", self.call)), identity=identity, private=True)

    def unrun(self, status: Status, reason: str) -> Outcome:
        """Returns its outcome if it does not run."""
        return Outcome(self.job.name, self.job.label, status, self.line, reason)


def unrun(job: Job, status: Status, reason: str) -> Outcome:
    """Returns the outcome of a job that was never prepared."""
    return Outcome(job.name, job.label, status, commands.display(job.check.run, job.arguments()), reason)


def without_tools(job: Job, prepared: PreparedJob | Unavailable) -> Outcome:
    """Returns the outcome of a job that does not run because it, or another job, lacks a tool."""
    if isinstance(prepared, PreparedJob):
        return prepared.unrun(Status.NOT_RUN, "another check lacks a tool")
    return unrun(job, Status.UNAVAILABLE, prepared.message.partition("\n")[0])


def prepare(toolchain: Toolchain, job: Job) -> PreparedJob:
    """Finds the job's tools, or raises Unavailable."""
    check = job.check
    if job.files and commands.stem(job.files[0]).startswith("-") and commands.stem_starts_argument(check.run):
        raise Invalid(
            f"Check {job.name} would read the stem of {job.files[0]} as an option.",
            "Rename the file, or join the stem to its flag in epic.toml, as in --source={stem}",
        )
    command = ConfiguredCommand(
        toolchain,
        check.run,
        f"Check {job.name}",
        check.timeout,
        cwd=check.cwd,
        env=check.env,
        defaults={**check_environment(), "EPICGATE_CHECK": job.name},
        arguments=job.arguments(),
        fail_on=check.fail_on,
        empty_exit=job.empty_exit,
    )
    config = toolchain.workspace.config
    needed = config.needed_by([job.name]) if check.needs else []
    counted = [*check.key_env, *counted_by_narrow(commands.display(check.run), os.environ)]
    values = {name: check.env.get(name, os.environ.get(name)) for name in counted}
    context = {
        "its definition": _definition(check),
        **{f"the definition of {name}": _definition(config.checks[name]) for name in needed},
        **command.tools.versions,
        **{f"${name}": _hashed(value) for name, value in values.items()},
    }
    extent = (job.files, job.only, job.skip, job.keep_going, job.lenient)
    call = _hashed((toolchain.workspace.repo.worktree, job.name, *extent))
    return PreparedJob(job, command, context, call, digest({call: digest(context)}))


def _definition(check: Check) -> str:
    return _hashed({name: getattr(value, "regex", value) for name, value in vars(check).items()})


def _hashed(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()[:32]
