"""Stores a repository with a state of the present format, for test_states.py. Run it once a format:

python tests/compat/make_state.py
"""

import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from epicgate.state.database import FORMAT
from support.project import Project

CONFIG = """
[checks.text]
run = "! grep -r BAD src"
[checks.site]
run = "true"
[changes.text]
paths = ["src/"]
run = ["text"]
[boundary]
steps = ["text", "site"]
"""
SCRIPT = """
epicgate start first
epicgate boundary
epicgate finish
epicgate start second
for card in done active undone; do
  epicgate card.add $card --owns src/$card --body "Write $card."
  epicgate card.claim $card --worker agent-$card
  echo $card > src/$card
  epicgate narrow --card $card
done
epicgate commit --card done -m Done
epicgate card.done done
epicgate card.drop undone
epicgate card.undo undone
epicgate card.add rival --owns src/active --body "Do it another way." --after done --needs db:write
epicgate escalate --card rival --against active
epicgate restore --source HEAD src/kept
for turn in 1 2; do
  epicgate lock.acquire --resource db --owner agent-done
  epicgate lock.release --resource db --owner agent-done
done
epicgate hold --reason "Wait for the ruling."
"""


def main():
    archive = Path(__file__).with_name(f"format-{FORMAT}.tar.gz")
    if archive.exists():
        sys.exit(f"{archive.name} is a released format, and is never made again.")
    with tempfile.TemporaryDirectory() as folder:
        identity = (
            "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\ntemplateDir =\n"
        )
        Path(folder, ".gitconfig").write_text(identity)
        os.environ |= {"HOME": folder, "GIT_CONFIG_NOSYSTEM": "1"}
        project = Project.create(Path(folder, "project"))
        project.configure(CONFIG, {"src/kept": "kept\n"})
        project.shell(f"set -e{SCRIPT}")
        # Caches, logs and the note of an open epic hold this machine's paths, and are no part of the format.
        shutil.rmtree(project / ".git/epicgate/worktrees")
        (project / ".git/epicgate-open").unlink()
        with tarfile.open(archive, "w:gz") as tar:
            tar.add(project.root, "project")


if __name__ == "__main__":
    main()
