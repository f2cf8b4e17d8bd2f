"""The real gh, with an empty environment and a made-up token, against a mock of GitHub on loopback."""

import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.project import Project
from support.shipping import Crew, add_upstream

URL = "http://github.localhost/team/site/pull/1"
REPOSITORY = {
    "id": "R1",
    "name": "site",
    "owner": {"login": "team"},
    "viewerPermission": "WRITE",
    "defaultBranchRef": {"name": "main"},
}


class GitHub(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        query, given, pulls = request["query"], request.get("variables", {}).get("input"), self.server.pulls
        if "createPullRequest" in query:
            fixed = {"id": "P1", "number": 1, "url": URL, "state": "OPEN"}
            pulls.append(given | fixed)
            data = {"createPullRequest": {"pullRequest": {"id": "P1", "url": URL}}}
        elif "updatePullRequest" in query:
            pulls[0] |= given
            data = {"updatePullRequest": {"__typename": "UpdatePullRequestPayload"}}
        elif "pullRequests(" in query:
            data = {"repository": REPOSITORY | {"pullRequests": {"nodes": pulls}}}
        elif "PullRequestByNumber" in query:
            data = {"repository": {"pullRequest": pulls[0]}}
        elif "RepositoryInfo" in query:
            data = {"repository": REPOSITORY}
        elif "RepositoryNetwork" in query:
            data = {"viewer": {"login": "team"}, "repo_000": REPOSITORY}
        else:
            data = {}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def pulls(tmp_path, monkeypatch):
    """The pull requests that the mock holds. gh speaks plain HTTP to github.localhost, here by a proxy."""
    if not (gh := shutil.which("gh")):
        pytest.skip("needs gh")
    server = HTTPServer(("127.0.0.1", 0), GitHub)
    server.pulls, proxy = [], f"http://127.0.0.1:{server.server_port}"
    variables = f"HTTP_PROXY={proxy} HTTPS_PROXY={proxy} GH_HOST=github.localhost GH_TOKEN=made-up"
    variables += ' GH_NO_UPDATE_NOTIFIER=1 DO_NOT_TRACK=1 HOME="$HOME" PATH="$PATH"'
    Project(tmp_path / "bin").write("gh", f'#!/bin/sh\nexec env -i {variables} {gh} "$@"\n').chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server.pulls
    server.shutdown()
    server.server_close()


@pytest.fixture
def crew(project):
    crew = Crew(project)
    crew.teammate = add_upstream(project)
    project.git("config", "remote.origin.pushurl", str(project.outside / "origin.git"))
    project.git("config", "remote.origin.url", "http://github.localhost/team/site.git")
    crew.start("a").write("a", "a\n", "src/a/x")
    crew.seal()
    return crew


def pushed(crew):
    return crew.teammate.git("ls-remote", "origin", "utc-dates").partition("\t")[0]


def test_it_opens_and_then_updates_the_pull_request(crew, project, pulls):
    project.run("ship")
    assert (pushed(crew), pulls) == ("", [])
    answer = project.ask("ship", "--pr")
    (pull,) = pulls
    assert (pull["title"], pull["headRefName"], pull["baseRefName"]) == ("Do a", "utc-dates", "main")
    assert (pull["body"], answer["pull_request"]["url"]) == (answer["body"], URL)
    crew.claim("b")
    crew.write("b", "b\n", "src/b/x")
    crew.seal()
    assert f"Updated {URL}" in project.run("ship", "--pr").out
    assert len(pulls) == 1 and "Do b" in pull["body"]
    assert pushed(crew) == project.git("rev-parse", "HEAD")


def test_it_never_pushes_by_force(crew, project, pulls):
    theirs = crew.teammate.commit()
    crew.teammate.git("push", "-q", "origin", "HEAD:utc-dates")
    project.git("config", "remote.origin.push", "+refs/heads/*:refs/heads/*")
    assert "rejected" in project.run("ship", "--pr", code=3).text
    assert (pushed(crew), pulls) == (theirs, [])


def test_without_gh_it_prints_the_two_commands(crew, project, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **more: None if name == "gh" else which(name, **more))
    answer = crew.gate.ship(pr=True)
    push, create = answer.pull_request.commands
    assert pushed(crew) == ""
    project.shell(push)
    assert pushed(crew) == project.git("rev-parse", "HEAD")
    script = 'gh() { while [ "$1" != --body-file ]; do shift; done; cat "$2"; }; '
    assert project.shell(script + create).out == answer.body
