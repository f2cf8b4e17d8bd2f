"""The audit's claim about the ignore list. It is here for the real prettier that this folder lends."""


def test_the_audit_asks_prettier(project, lend):
    lend("prettier3")
    files = {"Target/a.js": "x\n", "src/Target/Client.ts": "x\n", ".prettierignore": "/Target/\n"}
    project.configure(
        '[checks.format]\nrun = "prettier --check ."\n[generated]\npaths = ["Target/"]\n', files
    )
    project.run("start", "pages")

    def claim(code):
        return next(
            c for c in project.ask("audit", code=code)["claims"] if c["name"] == "ignore-list-anchored"
        )

    assert claim(0)["status"] == "holds"
    project.write(".prettierignore", "Target/\n")
    broken = claim(1)
    assert broken["status"] == "broken"
    assert "src/Target/Client.ts" in broken["evidence"][0]
