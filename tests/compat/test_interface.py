"""Names that programs are written against. Fields and flags may be added; none may go or change meaning."""

from epicgate.cli.execute import flags_of
from epicgate.commands.spec import load
from epicgate.errors import Exit
from support.cues import Probe

CARD_FIELDS = "ID --title --body --body-file --record --owns --after --needs"
FLAGS = {
    "narrow": "--card --path --base --plan --strict --force --check",
    "boundary": "--base --plan --force --early --keep-going --defer --reason --junit --accept-rules",
    "verify": "",
    "blame": "CHECK",
    "alone": "--card --without --",
    "escalate": "--card --against --path --quote --against-quote --ours --theirs",
    "resolve": "ESCALATION --keep --reason",
    "restore": "--path --source --copy --check --forget --reason",
    "commit": "--message --card --worker --path --wait --allow-split",
    "start": "NAME",
    "install": "--reason --add",
    "finish": "--waive --abandon --reason",
    "status": "--watch",
    "audit": "",
    "log": "--card --tag",
    "report": "--html",
    "card.add": CARD_FIELDS,
    "card.amend": f"{CARD_FIELDS} --add-owns",
    "card.claim": "ID --worker --take-over",
    "card.done": "ID --worker --defer --reason",
    "card.drop": "ID",
    "card.undo": "ID --redo",
    "card.recover": "ID --path --forget --reason",
    "card.list": "",
    "card.import": "--format",
    "dispatch": "--agent --command --jobs --attempts --timeout --plan --",
    "waves": "",
    "brief": "CARD",
    "dump": "RESOURCE --force",
    "lock.acquire": "--resource --owner --ttl --wait --operation",
    "lock.renew": "--resource --owner --fence",
    "lock.release": "--resource --owner --fence",
    "lock.offer": "--resource --owner --to --context",
    "lock.accept": "--resource --owner",
    "lock.run": "--resource --wait --",
    "lock.list": "",
    "hold": "--reason --lift",
    "repair": "--state",
    "init": "--preset --agent",
    "doctor": "--run",
    "serve": "--host --port",
    "token.issue": "OWNER --role",
    "token.rotate": "OWNER",
    "token.revoke": "OWNER",
}
CHECKS = {
    "checks": "name status source command exit_code seconds log blame",
    "deferred": "check until reason",
}
SEAL = {"sealed": "", "deferred": "", "uncommitted": ""}
RESTORES = {"restores": "path source expected actual ok"}
CARDS = {"cards": "id title status worker owns"}
LOCKS = {"locks": "resource owner fence expires_at"}


def test_exit_codes():
    assert {int(code): code.status for code in Exit} == {
        0: "ok",
        1: "failed",
        2: "invalid",
        3: "environment",
        4: "refused",
        5: "incomplete",
        70: "error",
        124: "timeout",
        130: "interrupted",
        143: "interrupted",
    }


def test_commands_and_flags():
    for name, flags in FLAGS.items():
        assert set(flags.split()) <= {flag.name for flag in flags_of(load(name))}, name


def test_json_fields(project):
    def expect(line, fields, code=0):
        """`fields` gives each key, with the keys of its items."""
        answer = project.ask(*line.split(), code=code)
        envelope = (answer["schema"], answer["command"], answer["status"], answer["exit_code"])
        assert envelope == (1, line.split()[0], Exit(code).status, code)
        for key, inner in fields.items():
            item = answer[key][0] if inner and isinstance(answer[key], list) else answer[key]
            assert [name for name in inner.split() if name not in item] == [], (line, key)
        return answer

    Probe(project, more="[checks.site]\nrun = 'true'\n[boundary]\nsteps = ['probe', 'site']")
    project.claim("a", "src/a.txt")
    project.run("card.add", "b", "--owns", "src/", "--body", "Other.")
    project.write("src/a.txt")
    expect("narrow", CHECKS | {"files": "path status checks"})
    expect("card.claim b", {"error": "message next"}, code=4)
    expect("card.list", CARDS)
    expect("status", CARDS | SEAL)
    assert expect("waves", {})["waves"] == [["a"], ["b"]]
    assert expect("commit -m Work --card a", {"commit": ""})["files"] == ["src/a.txt"]
    facts = {
        "cards": "id status",
        "decisions": "card quote source",
        "versions": "card path blob commit origin",
    }
    expect("escalate --card b --against a", {"id": "", "files": "", **facts})
    expect("restore --source HEAD src/b.txt", RESTORES)
    expect("boundary --early --force --defer site", SEAL | CHECKS | RESTORES, code=5)
    expect("verify", SEAL, code=5)
    expect("audit", {"claims": "name status evidence"}, code=1)
    expect("lock.acquire --resource r --owner o", LOCKS)
    expect("lock.renew --resource r --owner o", LOCKS)
    expect("lock.list", LOCKS)
    expect("token.issue o", {"token": ""})
    expect("token.rotate o", {"token": ""})
