"""Has `git ls-files` and `git grep` see the files that a commit would hold, and not only the tracked ones.

Otherwise a check that asks git for its files, as pre-commit and check-manifest do, skips every new file. The
real index stays as it is, since `git checkout` empties a file that `git add -N` has named there.
"""

import os
import shlex
import shutil
from collections.abc import Mapping
from hashlib import sha256

from epicgate.state.workspace import Workspace
from epicgate.tree.content import EXECUTABLE
from epicgate.tree.files import replace_file

_SCRIPT = """\
lists_our_files() {
  place=$PWD verb=
  while [ $# -gt 0 ]; do
    case $verb:$1 in
      :-C) place=$(cd "$place" && cd "$2" && pwd) 2>/dev/null && shift || return 1 ;;
      :-c) shift ;;
      :--git-dir* | :--work-tree*) return 1 ;;
      :-*) ;;
      :ls-files | :grep) verb=$1 ;;
      :*) return 1 ;; # any other command
      # These ask how the index differs from the files, or read only what is staged.
      ls-files:--others | ls-files:--deleted | ls-files:--modified | ls-files:--unmerged) return 1 ;;
      ls-files:-[odmu]* | ls-files:-[!-]*[odmu]* | grep:--cached) return 1 ;;
    esac
    shift
  done
  [ -n "$verb" ] && [ -z "$GIT_INDEX_FILE$GIT_DIR" ] || return 1
  [ "$("$git" -C "$place" rev-parse --show-toplevel 2>/dev/null)" = "$root" ]
}
(lists_our_files "$@") || exec "$git" "$@"
own=$(mktemp -d "$scratch/XXXXXX") || exec "$git" "$@"
trap 'rm -rf "$own"' EXIT
where() { "$git" -C "$root" rev-parse --path-format=absolute --git-path "$1"; }
cp "$(where index)" "$own" 2>/dev/null
mkdir "$own/info" && where objects >"$own/info/alternates"
export GIT_INDEX_FILE="$own/index" GIT_OBJECT_DIRECTORY="$own"
"$git" -C "$root" -c core.hooksPath=/dev/null -c core.splitIndex=false \\
  add --all --intent-to-add --ignore-errors >/dev/null 2>&1
"$git" "$@"
"""


def path_with_new_files(workspace: Workspace, root: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Returns a PATH with such a git first, for a command in the tree at `root`."""
    if not (git := shutil.which("git", path=environment["PATH"])):
        return {}
    scratch = workspace.scratch("reports")
    values = {"git": os.path.abspath(git), "root": os.path.realpath(root), "scratch": scratch}
    settings = "".join(f"{name}={shlex.quote(value)}\n" for name, value in values.items())
    script = os.fsencode(f"#!/bin/sh\n{settings}{_SCRIPT}")
    # The same folder at each run, since a build may start afresh when PATH changes.
    folder = os.path.join(scratch, f"git-{sha256(script).hexdigest()[:16]}")
    if not os.path.exists(f"{folder}/git"):
        replace_file(f"{folder}/git", EXECUTABLE, script)
    return {"PATH": os.pathsep.join([folder, environment["PATH"]])}
