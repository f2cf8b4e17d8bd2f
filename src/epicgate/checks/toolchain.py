"""Finds what a command needs before it runs, and says which versions a pass would depend on."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from epicgate.checks.packages import installed_in, up_to_root
from epicgate.config import commands
from epicgate.config.commands import Run
from epicgate.config.versions import find_version, parse_range
from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.runtime import OTHER_LOCKFILES, UNKNOWN_VERSION, Tools, behind_shim, is_shim
from epicgate.errors import Unavailable
from epicgate.state.workspace import Workspace
from epicgate.system.asking import NoAnswer, ask


class Toolchain:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.runtimes = [runtime for each in ecosystems() if (runtime := each.runtime(workspace))]
        self._probed: dict[str, str] = {}
        self._shims: dict[tuple[str, str], str | None] = {}

    def tools(self, run: Run, cwd: str = "", env: Mapping[str, str] = {}, purpose: str = "") -> Tools:
        """Finds the programs that `run` starts. It raises Unavailable if one is missing or too old."""
        repo = self.workspace.repo
        if not os.path.isdir(repo.absolute(cwd)):
            raise Unavailable(
                f"{purpose} runs in {cwd}, which does not exist.", "Mend its `cwd` in epic.toml."
            )
        folders = [repo.absolute(folder) for folder in up_to_root(cwd)]
        tools = Tools([], dict(env), {})
        steps = commands.required_commands(run, os.path.normpath(folders[0]))
        for runtime in self.runtimes:
            runtime.choose(tools, folders, [step[0] for step in steps])
        environment = tools.environment(self.workspace)
        for step in steps:
            started = [
                each for runtime in self.runtimes for each in runtime.inspect(tools, folders, step, purpose)
            ]
            for program in (step[0], *started):
                tools.versions.update(self._identify(program, folders[0], environment, purpose))
        text = commands.display(run)
        for name in self.workspace.config.tools:
            if re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", text) or not self._is_named(name):
                tools.versions[f"{name} version"] = self.probe(name, environment)
        tools.versions.update(installed_in(self.workspace, up_to_root(cwd), environment))
        names = [*(name for each in ecosystems() for name in each.lockfiles), *OTHER_LOCKFILES]
        lockfiles = [os.path.join(folder, name) for folder in up_to_root(cwd) for name in names]
        tools.versions.update(self.workspace.scanner.entries(self.workspace.scanner.stamps(lockfiles)))
        return tools

    def environment_in(self, cwd: str) -> dict[str, str]:
        """Returns the variables under which any command in this folder finds the tools that a check does."""
        tools, folders = Tools([], {}, {}), list(map(self.workspace.repo.absolute, up_to_root(cwd)))
        for runtime in self.runtimes:
            with suppress(Unavailable):  # the command may need no such tool
                runtime.choose(tools, folders, [])
        return tools.environment(self.workspace)

    def argv(self, run: Run, files: Sequence[str] = (), timeout: float | None = None) -> list[str]:
        """Returns the arguments that start `run` on these files."""
        if isinstance(run, str):
            each = files and "files" not in commands.placeholders(run)
            values = [files[0], commands.stem(files[0])] if each else files
            options, script = "-c", commands.script(run)
            if "\n" in run:  # any line's failure counts
                from epicgate.shell.strict import strict

                options, script = "-ec", strict(script)
            words = [self._shell, "-o", "pipefail", options, script, "epicgate", *values]
        else:
            words = commands.arguments(run, files)
        return [*self.under_timeout(timeout), *words]

    def probe(self, name: str, environment: dict[str, str]) -> str:
        """Returns the version of a [tools] entry, which must meet its floor."""
        if name not in self._probed:
            tool = self.workspace.config.tools[name]
            probe = tool.probe or (name, "--version")
            try:
                done = ask(self.argv(probe), self.workspace.repo.root, environment)
                version = find_version((done.stdout + done.stderr).decode(errors="replace"))
            except NoAnswer:
                version = None
            if version is None or not parse_range(tool.version)(version):
                raise Unavailable(
                    f"{name} {tool.version} is needed, and `{commands.display(probe)}` gave "
                    f"{version or 'no version'}. The repository is not broken.",
                    f"Install or upgrade {name}.",
                )
            self._probed[name] = version
        return self._probed[name]

    @cached_property
    def _shell(self) -> str:
        shell = shutil.which("bash") or shutil.which("bash", path=os.defpath)
        if shell is None:
            raise Unavailable(
                "bash is not installed. Shell lines need it, so that a failure inside a pipeline counts.",
                "Install bash, or write `run` as a list of arguments.",
            )
        return shell

    def under_timeout(self, seconds: float | None) -> list[str]:
        """Returns the words that put a command under `timeout`, if the machine has one."""
        program = shutil.which("timeout") or shutil.which("gtimeout")
        return [program, "-k", "5", f"{seconds:g}"] if program and seconds else []

    def install_hint(self, program: str) -> str:
        if not self.workspace.config.epic.install:
            return "Install it, or put its folder on PATH."
        line = self.workspace.line("install", "--reason", f"{program} is missing")
        return f"Install it. If it is one of the project's dependencies: {line}"

    def _is_named(self, tool: str) -> bool:
        """A tool that no command names is started by a script, so every command may depend on it."""
        config = self.workspace.config
        runs = [*(c.run for c in config.checks.values()), *(r.dump or "" for r in config.resources.values())]
        return any(
            re.search(rf"(?<![\w.-]){re.escape(tool)}(?![\w.-])", commands.display(run)) for run in runs
        )

    def _identify(self, program: str, cwd: str, environment: dict[str, str], purpose: str) -> dict[str, str]:
        """A program's file stands for its version: asking each one would cost more than many checks do."""
        path = os.path.normpath(os.path.join(cwd, program)) if "/" in program else program
        found = shutil.which(path, path=environment["PATH"])
        inside = self.workspace.repo.relative(path, "") if "/" in program else None
        if found is None and inside is not None and self.workspace.config.written.matches(inside):
            return {}  # an earlier step builds it
        if found is None:
            raise Unavailable(
                f"{purpose} needs `{program}`, which is not installed or not executable. "
                "The repository is not broken.",
                self.install_hint(program),
            )
        if is_shim(found):
            if (found, cwd) not in self._shims:
                self._shims[found, cwd] = behind_shim(found, cwd, environment)
            if not (found := self._shims[found, cwd]):
                return {f"the shim {program}": UNKNOWN_VERSION}
        st = os.stat(found)
        packages = {
            name: version for each in ecosystems() for name, version in each.installed_beside(found).items()
        }
        return {
            f"{program} file": f"{os.path.realpath(found)} {st.st_size} {st.st_mtime_ns}",
            **{f"{name} beside {program}": version for name, version in packages.items()},
        }
