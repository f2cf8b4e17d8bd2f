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


def test_an_index_file_is_shared_only_if_it_holds_little_logic(project):
    for number in range(10):
        project.write("exports/__init__.py", f"from .part{number} import *\n")
        project.write("logic/__init__.py", "".join(f"def f{n}(): pass\n" for n in range(number + 1)))
        project.write(f"exports/part{number}.py")
        project.commit()
    project.run("init")
    assert tomllib.loads(project.read("epic.toml"))["shared"] == {"paths": ["exports/__init__.py"]}
