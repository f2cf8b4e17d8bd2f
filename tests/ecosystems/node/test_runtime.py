import os

import pytest


def program(path, says):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho {says}\n")
    path.chmod(0o755)


def test_nodes_folder_shadows_neither_the_projects_tools_nor_a_virtual_environment(project, node_bin):
    system = project.outside / "usr-bin"
    program(system / "tsc", "global")
    program(system / "tool", "system")
    (system / "node").symlink_to(node_bin / "node")
    program(project / "node_modules/.bin/tsc", "local")
    program(project.outside / "venv/tool", "venv")
    project.configure(
        "[checks.c]\nrun = '(tsc; tool; node -v) > ../said'\n[changes.all]\npaths = ['**']\nrun = ['c']",
        {"package.json": "{}"},
    )
    path = f"{project.outside / 'venv'}:{system}:{os.environ['PATH']}"
    project.run("narrow", "README.md", env={"PATH": path})
    assert (project.outside / "said").read_text().split() == ["local", "venv", "v26.5.1"]


@pytest.mark.parametrize(
    ("with_old_node", "path", "runs"),
    [(False, [], "earlier"), (True, [], "beside"), (False, ["../usr-bin"], "beside")],
)
def test_an_earlier_package_manager_runs_unless_it_came_with_another_node(
    project, node_bin, old_node_bin, with_old_node, path, runs
):
    earlier, system = project.outside / "earlier", project.outside / "usr-bin"
    program(earlier / "pnpm", "earlier")
    program(project.outside / "between/pnpm", "between")
    program(system / "pnpm", "beside")
    (system / "node").symlink_to(node_bin / "node")
    if with_old_node:
        (earlier / "node").symlink_to(old_node_bin / "node")
    project.configure(
        f"[node]\nversion = '>=26'\npath = {path}\n"
        "[checks.c]\nrun = '(pnpm; node -v) > ../said'\n[boundary]\nsteps = ['c']"
    )
    project.run(
        "boundary", env={"PATH": f"{earlier}:{project.outside}/between:{system}:{os.environ['PATH']}"}
    )
    assert (project.outside / "said").read_text().split() == [runs, "v26.5.1"]


def test_version_managers_are_found_under_xdg_folders(project):
    project.configure("[node]\nversion = '>=99'\n[checks.n]\nrun = 'node'\n[boundary]\nsteps = ['n']")
    node = project.outside / "data/mise/installs/node/99.0.0/bin/node"
    node.parent.mkdir(parents=True)
    node.write_text("#!/bin/sh\necho v99.0.0\n")
    node.chmod(0o755)
    project.run("boundary", code=3)
    project.run("boundary", env={"XDG_DATA_HOME": str(project.outside / "data")})
