import json

import pytest

WORKERS, COMMITS = 16, 10

FORMATTER = """git diff --cached --name-only | while read -r f; do
  tr a-z A-Z <"$f" >"../formatted" && cat ../formatted >"$f" && git add -- "$f" || exit 1
done"""
WORKER = f"""for n in $(seq {COMMITS}); do
  echo "worker $0 step $n" | tee "w$0-$n.txt" >>"w$0.log"
  epicgate commit --json -m "$0 $n" "w$0-$n.txt" "w$0.log" || exit
done"""

pytestmark = pytest.mark.slow


def test_sixteen_workers_land_every_commit_exactly(project, hook, committed):
    hook(FORMATTER)
    # With optional locks on, as an editor polls: each `git status` may take index.lock.
    poller = project.start(
        "-c", "until [ -e ../stop ]; do git status >/dev/null; sleep 0.02; done", program="sh"
    )
    workers = [project.start("-c", WORKER, number, program="sh") for number in range(WORKERS)]
    answers = [[json.loads(line) for line in worker.finish(0).out.splitlines()] for worker in workers]
    (project.outside / "stop").touch()
    assert poller.finish(0).err == ""

    history = project.git("rev-list", "HEAD").split()[:-1]
    assert len(history) == WORKERS * COMMITS
    assert sorted(history) == sorted(answer["commit"] for each in answers for answer in each)
    for worker, each in enumerate(answers):
        for step, answer in enumerate(each, 1):
            assert committed(answer["commit"]) == [f"w{worker}-{step}.txt", f"w{worker}.log"]
        expected = [f"WORKER {worker} STEP {step}" for step in range(1, COMMITS + 1)]
        assert project.git("show", f"HEAD:w{worker}.log").splitlines() == expected
    assert project.git("status", "--porcelain") == ""
    project.git("fsck", "--no-dangling")
