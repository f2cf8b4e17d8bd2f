"""Stores an epic that a released version left in trouble, for test_troubled_states.py.

python tests/compat/make_troubled_state.py FORMAT FOLDER_WITH_THAT_RELEASES_EPICGATE
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

GIT_CONFIG = (
    "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\ntemplateDir =\n"
)
# Kills the program just before it writes the second file of an undo.
KILLER = """
import os
replace = os.replace
os.replace = lambda old, new: os.kill(os.getpid(), 9) if str(new).endswith("half/2") else replace(old, new)
"""
SCRIPT = r"""
git init -q
git config filter.rot13.clean 'tr a-z n-za-m'
git config filter.rot13.smudge 'tr a-z n-za-m'
printf '[checks.text]\nrun = "! grep -r BAD src"\n[changes.text]\npaths = ["src/", "*.md"]\n' > epic.toml
printf 'run = ["text"]\n[boundary]\nsteps = ["text"]\n' >> epic.toml
[ $FORMAT = 1 ] || printf '[shared]\npaths = ["CHANGES.md"]\n' >> epic.toml
echo '*.key filter=rot13' > .gitattributes
mkdir -p src/half
for file in src/half/1 src/half/2 src/lost src/restored src/coded.key; do echo old > $file; done
printf -- '- old\n' > CHANGES.md
git add -A; git commit -qm Base
(umask 077; echo made-up-walrus > local.env)

card() { epicgate card.add $1 --owns $2 --body "Do $1."; epicgate card.claim $1 --worker $1; }
hook() {
  printf '{"hook_event_name": "%s", "session_id": "%s", "cwd": "%s", "tool_name": "%s", "tool_input": %s}' \
    $1 $2 "$PWD" $3 "$4" | epicgate guard claude
}
epicgate start troubled
printf '\0not copied' > picture.bin
card lost src/lost; echo 'lost work' > src/lost; epicgate card.done lost
card restored src/restored; echo unwanted >> src/restored; epicgate card.done restored
epicgate restore --source HEAD --path src/restored
card coded src/coded.key; echo 'coded work' > src/coded.key; epicgate card.done coded
[ $FORMAT = 1 ] || for name in first second; do
  epicgate card.add $name --owns src/$name --owns CHANGES.md --body "Do $name."
  claim="{\"command\": \"epicgate card.claim $name\"}"
  hook PreToolUse $name Bash "$claim"; epicgate card.claim $name; hook PostToolUse $name Bash "$claim"
  for line in "- $name" "- $name again"; do
    hook PreToolUse $name Edit '{"file_path": "CHANGES.md"}'
    echo "$line" >> CHANGES.md
    hook PostToolUse $name Edit '{"file_path": "CHANGES.md"}'
  done
done
card half src/half/; echo 'work 1' > src/half/1; echo 'work 2' > src/half/2; epicgate card.done half
PYTHONPATH=$HOME epicgate card.undo half || true
[ "$(cat src/half/1 src/half/2)" = "$(printf 'old\nwork 2')" ]
git checkout -q src/lost
"""


def main(version, programs):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, ".gitconfig").write_text(GIT_CONFIG)
        Path(folder, "sitecustomize.py").write_text(KILLER)
        (root := Path(folder, "project")).mkdir()
        path = f"{programs}{os.pathsep}{os.defpath}"
        env = {"HOME": folder, "GIT_CONFIG_NOSYSTEM": "1", "FORMAT": version, "PATH": path}
        subprocess.run(["bash", "-ec", SCRIPT], cwd=root, env=env, check=True)
        # Caches and logs hold this machine's paths, and are no part of the format.
        shutil.rmtree(root / ".git/epicgate/worktrees")
        with tarfile.open(Path(__file__).with_name(f"troubled-{version}.tar.gz"), "x:gz") as tar:
            tar.add(root, "project")


if __name__ == "__main__":
    main(*sys.argv[1:])
