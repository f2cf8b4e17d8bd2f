import os

import pytest

from epicgate.epic.renames import half_applied, half_applied_in, split_across
from epicgate.state.workspace import Workspace
from epicgate.tree.content import content_at, differing


def text(name):
    return "".join(f"export const {name}{number} = {number};\n" for number in range(8))


@pytest.fixture
def tree(project):
    project.configure("", {f"src/old/{name}.ts": text(name) for name in ("a", "b", "index")})
    return project


def move(project, old, new):
    os.renames(project / old, project / new)


def problems(project, paths=None):
    workspace = Workspace(os.fspath(project.root))
    head, present = content_at(workspace.repo, "HEAD"), workspace.scanner.scan().content
    return half_applied(workspace, paths or differing(head, present), head, present)


@pytest.mark.parametrize("side", ["src/old/a.ts", "src/z.ts"])
def test_one_side_of_an_edited_rename_is_refused(tree, committed, side):
    tree.git("mv", "src/old/a.ts", "src/z.ts")
    tree.write("src/z.ts", text("a") + "// moved\n")
    assert "src/old/a.ts was renamed to src/z.ts" in tree.run("commit", "-m", "x", side, code=4).err
    assert "src/old/a.ts was renamed to src/z.ts" in tree.run("narrow", side).text
    tree.run("commit", "-m", "x", "src/old/a.ts", "src/z.ts")
    assert (committed(), tree.git("status", "--porcelain")) == (["src/old/a.ts", "src/z.ts"], "")


def test_a_folder_move_that_leaves_a_file_needs_the_flag(tree, events):
    for name in ("a", "b"):
        move(tree, f"src/old/{name}.ts", f"src/new/{name}.ts")
    assert "left behind src/old/index.ts" in tree.run("commit", "-m", "x", "src", code=4).err
    tree.run("commit", "-m", "x", "src", "--allow-split")
    assert (
        half_applied_in(Workspace(os.fspath(tree.root)).repo, "HEAD")
        == events(kind="commit")[0].data["split"]
    )


def test_the_edit_that_mends_an_import_lands_with_the_move(tree):
    tree.configure("", {"main.ts": 'import { a0 } from "./src/old/a";\n'})
    move(tree, "src/old", "src/new")
    assert "main.ts:1 still imports" in tree.run("commit", "-m", "x", "src", code=4).err
    tree.write("main.ts", 'import { a0 } from "./src/new/a";\n')
    assert "main.ts:1 would still import" in tree.run("commit", "-m", "x", "src", code=4).err
    tree.run("commit", "-m", "x", "src", "main.ts")


@pytest.mark.parametrize(
    ("line", "stale"),
    [
        ('import a from "./old/a.js"', True),
        ("export * from './old'", True),
        ('import {\n a,\n} from "./old/a.ts?raw"', True),
        ("const a = await import(`./old/a`)", True),
        ('const url = "http://x"; require("../src/old/b")', True),
        ('import "@/old/a"', True),
        ('import "src/old/a"', True),
        ('// import "./old/a"', False),
        ("const hint = 'import \"./old/a\"'", False),
        ('import "./old/never-existed"', False),
        ('import "old/a"', False),
    ],
)
def test_imports_of_the_old_place(tree, line, stale):
    base = '{ // shared\n"compilerOptions": {"baseUrl": ".", "paths": {"@/*": ["src/*"],},},}'
    tree.configure("", {"src/page.astro": line, "tsconfig.json": '{"extends": "./base"}', "base.json": base})
    move(tree, "src/old", "src/new")
    assert [problem.split(":")[0] for problem in problems(tree)] == ["src/page.astro"] * stale


def test_a_moved_files_own_imports_count(tree):
    tree.configure("", {"src/use.ts": 'import "./old/a";\n'})
    move(tree, "src/use.ts", "use.ts")
    assert problems(tree) == ["use.ts:1 still imports './old/a', which led to src/old/a.ts before the move."]


def test_an_empty_file_follows_its_folder(tree):
    tree.configure("", {"src/old/.keep": ""})
    move(tree, "src/old", "src/new")
    (problem,) = problems(
        tree, [f"src/{at}/{name}.ts" for at in ("old", "new") for name in ("a", "b", "index")]
    )
    assert "src/old/.keep" in problem


def test_part_of_a_folder_that_moved_whole(tree):
    move(tree, "src/old", "src/new")
    assert problems(tree, ["src/old/a.ts", "src/new/a.ts"]) == [
        "src/old/ was moved to src/new/, but that left behind src/old/b.ts, src/old/index.ts."
    ]
    assert problems(tree, ["README.md"]) == problems(tree) == []


def test_what_is_no_half_rename(tree):
    tree.configure("", {"empty": ""})
    move(tree, "empty", "also-empty")
    move(tree, "src/old/a.ts", "src/new/a.ts")
    tree.write("a-copy.ts", text("a"))
    (tree / "src/old/b.ts").unlink()
    tree.write("unrelated.ts", text("other"))
    assert problems(tree, ["empty", "src/old/a.ts", "src/new/a.ts", "src/old/b.ts"]) == []


def test_history_shows_a_rename_that_landed_in_two_commits(tree):
    repo, base = Workspace(os.fspath(tree.root)).repo, tree.git("rev-parse", "HEAD")
    for old, new in (("src/old/b.ts", "c.ts"), ("c.ts", "d.ts")):
        move(tree, old, new)
        tree.commit()
    tree.write("z.ts", text("a"))
    tree.commit()
    (tree / "src/old/a.ts").unlink()
    (problem,) = split_across(repo, base, tree.commit())
    assert problem.startswith("src/old/a.ts was renamed to z.ts")
