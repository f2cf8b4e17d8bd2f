"""A secret reaches no output, log, event or prompt."""

import pytest

from epicgate.system.secrets import masker, secrets_in_line

CONFIG = """
[checks.t]
run = '''{run}'''
[changes.all]
paths = ["src/"]
run = ["t"]
[boundary]
steps = ["t"]
"""


def stored(project):
    return b"".join(file.read_bytes() for file in (project / ".git/epicgate").rglob("*") if file.is_file())


@pytest.mark.parametrize(
    ("path", "line", "secret"),
    [
        (".env", "PAY_SECRET=made-up-value-1", "made-up-value-1"),
        (".env.local", '\ufeffexport DB_PASSWORD = "made up value 2"\r', "made up value 2"),
        ("apps/web/.env", "API_KEY='made-up-value-3'", "made-up-value-3"),
        ("apps/web/.env", "SIGNING_SALT=4madeUp4madeUp4madeUp", "4madeUp4madeUp4madeUp"),
        (".env", "DATABASE_URL=postgres://app:made-up-value-5@db.invalid/app", "made-up-value-5"),
        (".env", "SESSION_SECRET = made up value 6 # for the cookie", "made up value 6"),
        (".env", r'PRIVATE_KEY="---BEGIN---\nmade-up-value-7\n---END---"', "made-up-value-7"),
        (".env", "PAYMENTS=sk_live_madeUp8", "sk_live_madeUp8"),
        (".env", "API_TOKEN: made-up-value-9", "made-up-value-9"),
    ],
)
def test_a_value_from_a_dotenv_file_is_masked_without_its_name(project, path, line, secret):
    (project.outside / "said").write_text(f"error: {secret} is wrong for production-like\n")
    files = {".gitignore": ".env*\n", "src/a": "1\n", "apps/web/index.js": ""}
    project.configure(CONFIG.format(run="cat ../said; exit 1"), files)
    project.write(path, f"{line}\nSTAGE=production-like\n")
    project.run("card.add", "a", "--owns", "src/a")
    said = project.run("dispatch", "--attempts", 2, "--command", "cat > ../prompt; echo 2 >> src/a", code=1)
    assert "error: *** is wrong for production-like" in (project.outside / "prompt").read_text()
    assert secret not in said.text and secret.encode() not in stored(project)


def test_a_secret_in_a_workers_line_or_a_checks_is_masked(project):
    check = "CHECK_TOKEN=made-up-value-6 sh -c 'echo it is $CHECK_TOKEN'"
    project.configure(CONFIG.format(run=check), {"src/a": "1\n"})
    project.run("card.add", "a", "--owns", "src/a")
    worker = "VENDOR_API_KEY=made-up-value-7 sh -c 'echo it is $VENDOR_API_KEY; echo 2 >> src/a'"
    said = project.run("dispatch", "--command", worker).text + project.run("log").out
    logs = [log.read_text() for log in (project / ".git/epicgate").rglob("*.log")]
    assert len(logs) >= 2 and all("it is ***" in log for log in logs)
    assert "made-up-value" not in said + "".join(logs) and b"made-up-value-7" not in stored(project)


def test_what_a_line_sets():
    line = "A_KEY='one two 345' B=not-a-secret C_TOKEN=$FROM_ELSEWHERE x --api-key abc12345 --id m12345678"
    assert secrets_in_line(line) == {"one two 345", "abc12345"}


@pytest.mark.parametrize(
    "words",
    [
        '-H "x-api-key: made-up-value"',
        '-H "Authorization: Basic made-up-value"',
        "-c vendor_api_key=made-up-value",
        """--settings '{"apiKey":"made-up-value"}'""",
        "--token made-up-value --token-file some-file-name auth::token::is_refreshed",
    ],
)
def test_a_line_sets_secrets_in_flags_headers_and_json(words):
    assert secrets_in_line(f"agent {words}") == {"made-up-value"}


def test_source_code_is_left_readable():
    code = "sorted(rows, key=lambda row: row.secret_name); SECRET_KEY = settings.load(); A_KEY=$OTHER_VALUE"
    assert masker({})(code) == code
