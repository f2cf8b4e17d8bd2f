from epicgate.state.workspace import Workspace
from epicgate.tree import scan


def test_a_file_that_was_away_while_it_was_read_is_in_the_next_scan(project, monkeypatch):
    project.write("src/a")
    scanner = Workspace(str(project.root)).scanner
    with monkeypatch.context() as patch:
        # Between taking the stamps and reading. Moving its folder leaves the file's own stamp as it was.
        patch.setattr(scan, "wait_for_tick", lambda _: (project / "src").rename(project.outside / "src"))
        assert "src/a" not in scanner.scan().content
    (project.outside / "src").rename(project / "src")
    assert "src/a" in scanner.scan().content
