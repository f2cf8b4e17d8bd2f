"""Runs any command in the view that blame gives a check: the baseline, and one worker's change."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

from epicgate.checks.new_files import path_with_new_files
from epicgate.checks.toolchain import Toolchain
from epicgate.checks.views.private import PrivateViews
from epicgate.errors import Invalid, did_you_mean
from epicgate.gate.blame.survey import Group, Surveyor, TreeSurvey, combined
from epicgate.state.records import Card
from epicgate.state.workspace import Workspace
from epicgate.system.foreground import run_in_foreground
from epicgate.tree.content import Content
from epicgate.tree.listing import ignored


class AloneResult(NamedTuple):
    exit_code: int
    mounted: bool
    written: list[str]  # the files, other than ignored ones, that the command made or changed
    kept_in: str | None  # the folder that holds them


def run_alone(
    workspace: Workspace, card: Card | None, without: Sequence[str], argv: Sequence[str], stdout: int | None
) -> AloneResult:
    """With no card, the view has every change. The paths in `without` are as the baseline has them."""
    if not (argv and argv[0]):
        raise Invalid("alone needs a command after --.", "Check for a variable that is not set.")
    if len(argv) == 1 and " " in argv[0] and not os.path.exists(os.path.join(workspace.cwd, argv[0])):
        raise Invalid("alone starts no shell.", f"For a shell line, use: -- sh -c {shlex.quote(argv[0])}")
    repo, surveyor, views = workspace.repo, Surveyor(workspace), PrivateViews(workspace)
    folder = repo.relative(".", os.path.realpath(workspace.cwd)) or ""
    with surveyor.frozen() as live:
        content = _content(surveyor.for_worker(live, card, ()), card, without)
        with views.of(content, "alone") as view, view.checkout() as checkout:
            if not view.has_folder(folder):
                raise Invalid(f"The view has no folder {folder}.", "Run it from the repository's root.")
            cwd = os.path.normpath(os.path.join(checkout.root, folder))
            env = Toolchain(workspace).environment_in(folder)
            env |= {**path_with_new_files(workspace, checkout.root, env), "PWD": cwd}
            words, env = checkout.enter(list(argv), env, cwd)
            code = run_in_foreground(words, cwd=cwd, env=env, keep=checkout.keep, stdout=stdout)
            written = view.written()
            kept = sorted(written.keys() - ignored(repo, list(written)))
            return AloneResult(code, views.mounted, kept, _keep(workspace, {p: written[p] for p in kept}))


def _content(survey: TreeSurvey, card: Card | None, without: Sequence[str]) -> Content:
    base = survey.content([])
    content = survey.content([survey.mine]) if card and survey.mine else survey.live
    known = {*base, *survey.live}
    for path in without:
        inside = [each for each in known if f"{each}/".startswith(f"{path}/" if path else "")]
        if not inside:
            raise Invalid(
                f"--without {path} names no file that git sees.{did_you_mean(path, sorted(known)[:2000])}",
                "Give paths relative to the folder that you are in.",
            )
        content = combined(content, [Group(None, {each: base.get(each) for each in inside})])
    return content


def _keep(workspace: Workspace, written: dict[str, str]) -> str | None:
    """Moves the files out of the view, which its next user will clear, and returns their new folder."""
    if not written:
        return None
    folder = tempfile.mkdtemp(prefix="", dir=workspace.scratch("alone"))
    for path, place in written.items():
        os.makedirs(os.path.dirname(target := os.path.join(folder, path)), exist_ok=True)
        shutil.move(place, target)
    return folder
