"""init proposes the files that many unrelated commits touch."""

import tomllib

from epicgate.setup.shared_paths import busiest


def test_init_proposes_the_changelog_from_the_history(project):
    for number in range(5):
        project.write("CHANGES.md", f"{number}\n")
        project.write(f"part {number}.txt")
        project.commit()
    project.run("init")
    assert tomllib.loads(project.read("epic.toml"))["shared"] == {"paths": ["CHANGES.md"]}


def test_a_busy_file_that_is_the_work_itself_keeps_its_owner():
    commits = [["core.py", "test_core.py"]] * 12 + [["package.json", f"{n}.js"] for n in range(4)]
    commits += [["README.md", f"{n}.js"] for n in range(4)] + [["gone/index.js", f"{n}.js"] for n in range(4)]
    files = ["core.py", "test_core.py", "package.json", "yarn.lock", "README.md"]
    assert busiest([["index.js", f"{n}.md"] for n in range(5)], ["index.js", "test.js"]) == []
    assert busiest(commits, files) == ["package.json", "yarn.lock"]
