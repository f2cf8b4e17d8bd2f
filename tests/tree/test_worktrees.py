def test_a_worktree_inside_the_tree_is_no_part_of_it(project):
    project.configure("[checks.t]\nrun = 'true'\n[boundary]\nsteps = ['t']")
    project.git("worktree", "add", "-q", "agents/x")
    project.write("agents/settings.json")
    assert project.ask("commit", "-m", "Settings", "agents")["files"] == ["agents/settings.json"]
    project.run("boundary")
    project.write("agents/x/README.md", "Another session's edit.\n")
    project.run("verify")


def test_committing_an_embedded_repository_warns(project):
    project.git("clone", "-q", ".", "vendor/copy")
    assert "repository of its own" in project.run("commit", "-m", "Vendor", "vendor").err
