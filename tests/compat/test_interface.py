"""The names in the manual of 0.2. More may be added; one may go only as a break in the changelog."""

import inspect

import pytest

import epicgate
from epicgate.cli.execute import flags_of
from epicgate.commands.spec import load
from epicgate.errors import Exit

FLAGS = {
    "alone": "--card --without --",
    "card.add": "ID --title --body --body-file --record --owns --after --needs",
    "card.amend": "ID --title --body --body-file --record --owns --after --needs --add-owns",
    "card.claim": "ID --worker --take-over",
    "card.done": "ID --worker --defer --reason",
    "card.drop": "ID",
    "card.undo": "ID --redo",
    "card.recover": "ID --path --forget --reason",
    "card.list": "",
    "commit": "--message --card --worker --path --wait --allow-split",
    "repair": "--state --wait",
    "hold": "--reason --lift",
    "escalate": "--card --against --path --quote --against-quote --ours --theirs",
    "resolve": "ESCALATION --keep --reason",
    "restore": "--path --source --copy --check --forget --reason",
    "dispatch": "--agent --command --jobs --attempts --timeout --plan --",
    "start": "NAME",
    "install": "--reason --add --dev --manager --card",
    "finish": "--waive --abandon --reason",
    "status": "--watch",
    "log": "--card --tag",
    "narrow": "--card --path --base --check --plan --strict --force",
    "boundary": "--base --plan --force --early --keep-going --defer --accept-rules --reason --junit",
    "verify": "",
    "blame": "CHECK",
    "card.import": "SOURCE --format",
    "lock.acquire": "--resource --owner --ttl --wait --operation",
    "lock.renew": "--resource --owner --fence --ttl",
    "lock.release": "--resource --owner --fence --failed --operation",
    "lock.offer": "--resource --owner --to --context --fence",
    "lock.accept": "--resource --owner --ttl --operation",
    "lock.break": "--resource --reason --fence",
    "lock.run": "--resource --wait --owner --ttl --",
    "lock.list": "",
    "audit": "",
    "report": "--html",
    "serve": "--host --port --tls-cert --tls-key --behind-proxy",
    "token.issue": "OWNER --role --ttl",
    "token.rotate": "OWNER --overlap --ttl",
    "token.revoke": "OWNER",
    "token.list": "",
    "init": "--preset --agent",
    "doctor": "--run",
    "schema": "",
    "waves": "",
    "brief": "CARD",
    "dump": "RESOURCE --force --wait",
}
TRAILING_KEYWORDS = {"alone": "command", "lock.run": "command", "dispatch": "flags"}

EVERY_KEY = """
requires = ">=0.1"
state = ".git/elsewhere"

[checks.build]
run = "true"
[checks.test]
run = "true"
narrow = "true {selected}"
select = "pytest"
config = ["pytest.ini"]
cwd = "src"
inputs = ["src/"]
when = ["src/"]
writes = ["out/"]
needs = ["build"]
timeout = "1h 30m"
isolate = true
lock = "db"
warm = "src"
fail_on = ["FAILED"]
env = { A = "1" }
key_env = ["B"]
cache = false
observe = false
[checks.part]
run = ["true", "{file}", "{stem}"]
part_of = "test"
[checks.each]
run = "true {files}"

[changes.source]
paths = ["src/*.{py,txt}", "!vendor/"]
run = ["test", "part", "each"]

[boundary]
steps = ["build", "test"]
[generated]
paths = ["gen/"]
[storage]
paths = ["data/"]
[shared]
paths = ["NEWS.md"]
[guard]
deny = ["make deploy"]
[node]
version = ">=18"
path = ["tools/node"]
[tools.git]
version = ">=2"
probe = "git --version"

[epic]
install = "true"
install_timeout = 900
card_env = "TASK_ID"
remove_stale_index_lock = false

[resources.tool]
dump = "true"
inputs = ["src/"]
artifacts = ["tmp/a"]
seconds = 30
timeout = 3600
commands = ["tool"]
recover = "true"
"""

CONFIG = """
[checks.text]
run = "! grep -r BAD src"
[checks.site]
run = "true"
[changes.text]
paths = ["src/"]
run = ["text"]
[boundary]
steps = ["text", "site"]
[epic]
install = "true"
[resources.tool]
dump = "mkdir -p tmp && echo 1 > tmp/a"
artifacts = ["tmp/a"]
"""

# A field, or a field with the keys of its value or of its items.
CHECKS = "checks:name,status,source,command,exit_code,seconds,log,blame,reason,trespasses"
DEFERRED = "deferred:check,until,reason"
SEAL = "sealed deferred uncommitted"
RESTORES = "restores:path,source,expected,actual,ok"
CARDS = "cards:id,title,status,worker,owns"
LOCKS = "locks:resource,owner,fence,expires_at,recovery,acquired_at,usable_at"
FACTS = "id files cards:id,status decisions:card,quote,source versions:card,path,blob,commit,origin,show"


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


@pytest.mark.parametrize("name", FLAGS)
def test_flags_and_keywords(name):
    flags = FLAGS[name].split()
    assert {*flags, "--json"} <= {flag.name for flag in flags_of(load(name))}
    keywords = {TRAILING_KEYWORDS[name] if f == "--" else f.lstrip("-").lower() for f in flags} - {"watch"}
    method = inspect.signature(getattr(epicgate.Gate, name.replace(".", "_")))
    assert {keyword.replace("-", "_") for keyword in keywords} <= set(method.parameters)


def test_api_names(project):
    kinds = {"Failed": 1, "Invalid": 2, "Unavailable": 3, "Refused": 4, "Incomplete": 5, "TimedOut": 124}
    for name, code in kinds.items():
        error = getattr(epicgate, name)("Why.", "What next.")
        assert isinstance(error, epicgate.GateError)
        assert (error.exit_code, error.message, error.next) == (code, "Why.", "What next.")
    gate = epicgate.open(project.root, on_note=print)
    answer = gate.card_add("a")
    assert isinstance(gate, epicgate.Gate)
    assert (answer.ok, answer.exit_code, answer.status, answer.error) == (True, 0, "ok", None)
    assert answer.card.status == answer.as_dict()["card"]["status"] == "todo"


def test_keys_of_epic_toml(project):
    project.configure(EVERY_KEY, {"src/a.txt": "a\n"})
    assert project.ask("card.add", "a", "--needs", "tool")["card"]["needs"] == ["tool"]
    assert "make deploy" in project.ask("brief", "a")["forbidden"]
    project.write("epic.toml", EVERY_KEY + "no_such_key = 1\n")
    (problem,) = project.ask("narrow", code=2)["problems"]
    assert {"line", "key", "message"} <= set(problem)


@pytest.mark.slow
def test_json_fields(project):
    """Each command gives its documented fields, with the keys and types that it gives for a mistake."""
    seen = set()

    def expect(line, fields="", code=0):
        name, *words = line.split()
        seen.add(name)
        answer = project.ask(name, *words, code=code)
        envelope = (answer["schema"], answer["command"], answer["status"], answer["exit_code"])
        assert envelope == (1, name, Exit(code).status, code)
        for key, _, inner in (field.partition(":") for field in fields.split()):
            assert key == "error" or key in load(name).answer.field_names(), (line, key)  # in the API too
            if inner:
                item = answer[key][0] if isinstance(answer[key], list) else answer[key]
                assert set(inner.split(",")) <= set(item), (line, key)
        mistake = project.ask(name, "--no-such-flag", code=2)
        assert set(mistake) == set(answer), line
        for key in answer:
            if answer[key] is not None and mistake[key] is not None:
                assert type(answer[key]) is type(mistake[key]), (line, key)
        return answer

    files = {"src/a.txt": "a\n", "src/b.txt": "b\n", ".gitignore": "tmp/\n__pycache__/\n"}
    project.configure(CONFIG, files)
    expect("init", "left_out")
    expect("doctor")
    expect("schema")
    expect("start one")
    expect("install --reason again", "install files warnings")
    expect("card.add a --owns src/a.txt --body Mine.")
    cards = project.write("../cards.json", '[{"id": "b", "owns": ["src/"], "body": "Other."}]')
    expect(f"card.import {cards}", f"format added updated unchanged skipped warnings {CARDS},after,needs")
    expect("card.amend a --needs tool")
    assert expect("waves", "warnings resources:name,strategy,reason,readers,writers,dump")["waves"][-1]
    expect("dump tool", "resource source seconds artifacts:path,hash log warnings")
    expect("brief a", "text card commands resources forbidden")
    planned = "sealed cards:id,status,attempts,log,reason escalations checks blame grants warnings next"
    assert set(expect("dispatch --command true --plan", f"{planned} order lines")["lines"]) == {"a", "b"}
    expect("card.claim a")
    expect("card.claim b", "error:message,next", code=4)
    project.write("src/a.txt", "BAD\n")
    expect("narrow", f"{CHECKS} {DEFERRED} files:path,status,checks warnings", code=1)
    expect("blame text", "blame:verdict,cards,reason,together files named")
    expect("alone -- true", "card mounted written kept_in warnings")
    project.write("src/a.txt", "good\n")
    expect("card.list", CARDS)
    expect("status", f"{CARDS},added_at,claimed_at,last_activity_at {SEAL} losses")
    assert expect("commit -m Work --card a", "commit warnings dirty")["files"] == ["src/a.txt"]
    expect("escalate --card b --against a", FACTS)
    assert expect("resolve E1 --keep a --reason first")["escalation_status"] == "ruled"
    expect("card.drop b")
    expect("card.recover a", "restores saved undo forgotten warnings")
    assert expect("card.done a")["card"]["status"] == "done"
    expect("card.undo a")
    expect("restore --source HEAD src/b.txt", RESTORES)
    expect("boundary --force --defer site", f"{SEAL} {CHECKS} {DEFERRED} {RESTORES}", code=5)
    expect("verify", SEAL, code=5)
    expect("hold --reason rebasing")
    expect("hold --lift")
    expect("repair", "unstaged")
    expect("log", "events:id,at,kind,card,tag,message,data warnings")
    expect("audit", "claims:name,status,evidence", code=project.run("audit", code=None).code)
    expect("report", "markdown")
    expect("finish --abandon")
    expect("lock.acquire --resource r --owner o", LOCKS)
    assert expect("lock.acquire --resource r --owner p", LOCKS, code=4)["reason"] == "held"
    expect("lock.renew --resource r --owner o", LOCKS)
    expect("lock.list", LOCKS)
    expect("lock.offer --resource r --owner o --to p --context 3", LOCKS)
    expect("lock.accept --resource r --owner p", LOCKS)
    expect("lock.break --resource r --reason gone", LOCKS)
    expect("lock.run --resource s -- true", LOCKS)
    expect("lock.acquire --resource s --owner o")
    expect("lock.release --resource s --owner o", LOCKS)
    expect("token.issue o", "token")
    expect("token.rotate o", "token")
    expect("token.list")
    expect("token.revoke o")
    assert set(FLAGS) - seen == {"serve"}  # which never ends
