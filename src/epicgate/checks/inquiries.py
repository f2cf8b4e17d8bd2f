"""Asks a check's tool what a change can affect, and what the tool would not look at.

An answer is remembered for the tree that it was about, so that a cached narrow starts no tool.
"""

import marshal
import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from epicgate import __version__
from epicgate.checks.jobs import Job
from epicgate.checks.records import RecordStore, with_files
from epicgate.checks.toolchain import Toolchain
from epicgate.config.model import Check
from epicgate.ecosystems import check_environment
from epicgate.ecosystems.related import Inquiry, Related, Untrusted, left_out, related, selective_calls
from epicgate.errors import Unavailable
from epicgate.history.store import Store
from epicgate.system.asking import NoAnswer, ask
from epicgate.system.filelock import FileLock
from epicgate.tree.content import blob_of, digest
from epicgate.tree.scan import Scan

_REMEMBERED = 64
_SETTINGS = re.compile(r"\.(json|toml|(config|workspace)\.\w+)$")


class Inquirer:
    def __init__(self, toolchain: Toolchain, scan: Scan, recorded: bool = True) -> None:
        self._recorded = recorded
        self._toolchain = toolchain
        self._workspace = toolchain.workspace
        self._scan = scan
        self._said: dict[str, str] = {}  # by the question, so that checks with one tool ask it once

    def related(self, name: str, check: Check, changed: Sequence[str], *, budgeted: bool) -> Related:
        """Returns the part of the check that the change can affect, or raises Untrusted."""
        records = RecordStore(self._workspace, name)

        def answer(inquiry: Inquiry) -> tuple[object, ...]:
            record = records.load(self._scan) if self._recorded and records.is_wanted() else None
            found = related(inquiry._replace(record=record))
            if record:
                from epicgate.ecosystems.choosing import narrowed

                head, failed = self._workspace.committed(), with_files(records.failed())
                found = narrowed(inquiry, found, record, head, failed, budgeted=budgeted)
            elif records.is_wanted():
                found = found._replace(basis="by imports, since no record of what each test ran is current")
            return tuple(found._replace(reached={}, suite=frozenset()))

        given = f"{records.version()} {budgeted} {self._recorded}"
        return Related(*self._answer(name, check, changed, answer, given))

    def left_out(self, name: str, check: Check, files: Sequence[str]) -> dict[str, str]:
        """Returns the files that none of the check's tools looks at, as far as those can tell."""
        reasons: dict[str, str] = {}
        for cwd, program, arguments in selective_calls(self._workspace.repo.root, check.cwd, check.run):
            call = replace(check, cwd=cwd, run=(*program, *arguments), select=None)
            try:
                reasons = self._answer(
                    name, call, files, partial(left_out, program=program, arguments=arguments)
                )
            except Untrusted:  # the check itself will say what is wrong with the tool
                return {}
            if not (files := sorted(reasons)):
                break
        return reasons

    def _answer(
        self, name: str, check: Check, files: Sequence[str], answer: Callable[[Inquiry], Any], given: str = ""
    ) -> Any:
        """`given` stands for all else that the answer depends on."""
        key = digest(
            {self._tree: ascii((check.run, check.narrow, check.select, check.cwd, check.env, files, given))}
        )
        answers = self._load("inquiries")
        if key not in answers:
            memory = self._load("imports")
            before = set(memory)
            askers = (
                partial(self._run, name, check),
                partial(self._about_layout, name, check),
                self._committed,
            )
            inquiry = Inquiry(self._workspace.repo.root, check, self._scan.content, files, *askers, memory)
            try:
                answers[key] = answer(inquiry)
            except (ValueError, LookupError, TypeError) as error:
                raise Untrusted("its tool's answer could not be read") from error
            self._keep("inquiries", dict([*answers.items()][-_REMEMBERED:]))
            if memory.keys() - before:
                self._keep_imports(memory, before)
        return answers[key]

    def _about_layout(self, name: str, check: Check, argv: Sequence[str]) -> str:
        """Asks once for all workers, and not again until a file comes or goes, or some settings change."""
        workspace, call = self._workspace, "layout-" + digest({check.cwd: ascii(argv)})[:32]
        content = self._scan.content
        layout = digest({path: bool(_SETTINGS.search(path)) and entry for path, entry in content.items()})
        with FileLock(workspace.state.local("turns", f"{call}.lock")) as turn:
            workspace.wait_until(turn.take)
            if (said := self._load(call).get(layout)) is None:
                self._keep(call, {layout: (said := self._run(name, replace(check, select=None), argv))})
        return str(said)

    def _run(self, name: str, check: Check, argv: Sequence[str]) -> str:
        if (question := ascii((argv, check.cwd, check.env))) not in self._said:
            self._said[question] = self._ask(name, check, argv)
        return self._said[question]

    def _ask(self, name: str, check: Check, argv: Sequence[str]) -> str:
        from epicgate.checks.slots import permit_for

        workspace, unlocked = self._workspace, Job(name, replace(check, lock=None))
        try:
            found = self._toolchain.tools(tuple(argv), check.cwd, check.env, f"Check {name}")
            # A selector may cost as much as a small check. Any other answer must not wait behind a long one.
            with permit_for(workspace, unlocked) if check.select else nullcontext():
                environment = found.environment(workspace) | check_environment() | {"NO_COLOR": "1"}
                cwd = workspace.repo.absolute(check.cwd)
                done = ask(argv, cwd, environment | check.env, seconds=check.timeout)
        except (Unavailable, NoAnswer) as error:
            raise Untrusted(f"{check.select or argv[0]} could not say what the change affects") from error
        return done.stdout.decode(errors="surrogateescape")

    def _committed(self, path: str) -> bytes:
        entry = self._workspace.committed().get(path)
        return Store(self._workspace.repo).read(blob_of(entry)) if entry else b""

    def _keep_imports(self, memory: dict[str, Any], before: set[str]) -> None:
        """Leaves out a file that has moved since the scan, since other bytes were read than its id names."""
        content = self._scan.content
        read = [path for path, entry in content.items() if entry in memory and entry not in before]
        now = self._workspace.scanner.stamps(read)
        moved = {content[path] for path in read if now.get(path) != self._scan.stamps.get(path)}
        self._keep("imports", {entry: memory[entry] for entry in (memory.keys() & content.values()) - moved})

    @cached_property
    def _tree(self) -> str:
        return digest(self._scan.content)

    def _load(self, name: str) -> dict[str, Any]:
        try:
            return dict(marshal.loads(self._workspace.state.cached(name) or b"")[__version__])
        except (EOFError, ValueError, TypeError, LookupError):  # a damaged cache is only a slower answer
            return {}

    def _keep(self, name: str, table: dict[str, Any]) -> None:
        self._workspace.state.cache(name, marshal.dumps({__version__: table}))
