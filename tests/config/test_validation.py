import codecs
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from epicgate.config.load import load
from epicgate.config.source import SIZE_LIMIT, state_setting
from epicgate.errors import Invalid, Unavailable

SITE = Path(__file__).parents[2] / "examples/site/epic.toml"
CHECK = '[checks.a]\nrun = "true"\n'


def read(source, cached=None, keep=lambda _: None):
    return load(source if isinstance(source, bytes) else source.encode(), cached, keep)


def refusal(source):
    with pytest.raises(Invalid) as raised:
        read(source)
    return raised.value


@pytest.mark.parametrize(
    ("text", "line", "key", "says"),
    [
        (CHECK + "timeot = 5", 3, "checks.a.timeot", "Did you mean 'timeout'?"),
        (CHECK + "Timeout = 5", 3, "checks.a.Timeout", "Did you mean 'timeout'?"),
        (CHECK + "fail-on = 'x'", 3, "checks.a.fail-on", "Did you mean 'fail_on'?"),
        (CHECK + "outputs = ['x']", 3, "checks.a.outputs", "Did you mean 'writes'?"),
        (CHECK + "zzz = 5", 3, "checks.a.zzz", "Known: run, narrow"),
        (CHECK + "state = '.x'", 3, "checks.a.state", "before the first [table]"),
        ("\n[check.a]\nrun = 'x'", 2, "check", "Did you mean 'checks'?"),
        ("\n[checks.a]\ncwd = 'x'", 2, "checks.a.run", "required"),
        ("[checks]\na = 'true'", 2, "checks.a", "expected a table"),
        ("[[checks]]\nrun = 'true'", 1, "checks", "expected a table"),
        ("[checks]\n\na = { run = 'x', lok = 'y' }", 3, "checks.a.lok", "'lock'"),
        ("checks.a.run = 'x'\nchecks.a.lok = 'y'", 2, "checks.a.lok", "'lock'"),
        ("[checks.'a b']\nrun = 'x'", 1, "checks.a b", "letters, digits"),
        ("[checks.a]\nrun = '''\n[other]\nlok = 1\n'''\nlok = 'y'", 6, "checks.a.lok", "'lock'"),
        ("[checks.a]\nrun = ' '", 2, "checks.a.run", "empty"),
        ("[checks.a]\nrun = []", 2, "checks.a.run", "empty"),
        ("[checks.a]\nrun = ['sleep', 1]", 2, "checks.a.run", "list of strings"),
        ("[checks.a]\nrun = 'make\u00a0test'", 2, "checks.a.run", "U+00A0"),
        ("[checks.a]\nrun = 'x {files} {stem}'", 2, "checks.a.run", "use one kind"),
        ("[checks.a]\nrun = ['x', '--in={files}']", 2, "checks.a.run", "item of its own"),
        ("[checks.a]\nrun = 'sh -c \"x {files}\"'", 2, "checks.a.run", "nested shell"),
        ("[checks.a]\nrun = 'echo \"`x {file}`\"'", 2, "checks.a.run", "backticks"),
        *(
            (f"{CHECK}timeout = {value}", 3, "checks.a.timeout", "above 0")
            for value in (
                "0",
                "-1",
                "nan",
                "inf",
                "true",
                "'soon'",
                "'1,5'",
                "'5 days'",
                "9" * 400,
                "00:05:00",
            )
        ),
        (CHECK + "isolate = 'maybe'", 3, "checks.a.isolate", "true or false"),
        (CHECK + "lock = 1", 3, "checks.a.lock", "in quotes"),
        (CHECK + "lock = 'astro'\n[checks.b]\nrun = 'x'\nlock = 'Astro'", 6, "checks.b.lock", "two locks"),
        (CHECK + "cwd = '../x'", 3, "checks.a.cwd", "outside the repository"),
        (CHECK + "cwd = 'C:\\x'", 3, "checks.a.cwd", "outside the repository"),
        (CHECK + "env = ['A=1']", 3, "checks.a.env", "table of strings"),
        (CHECK + "key_env = 'A, B'", 3, "checks.a.key_env", "one variable"),
        (CHECK + "inputs = []", 3, "checks.a.inputs", "leave the key out"),
        (CHECK + "when = ['!a']", 3, "checks.a.when", "exclusions alone"),
        (CHECK + "inputs = 'a, b'", 3, "checks.a.inputs", "one path or several"),
        (CHECK + "inputs = ['../a']", 3, "checks.a.inputs", "leaves the repository"),
        (CHECK + "inputs = ['{a,b']", 3, "checks.a.inputs", "never closed"),
        (CHECK + 'inputs = ["src\\tools"]', 3, "checks.a.inputs", "control character"),
        (f"{CHECK}inputs = ['{'{a,b}' * 11}']", 3, "checks.a.inputs", "more than 1024"),
        (f"{CHECK}inputs = ['{'a' * 4097}']", 3, "checks.a.inputs", "at most 4096"),
        ("[checks.types]\nrun = 'x'\n[boundary]\nsteps = ['typs']", 4, "boundary.steps", "'types'?"),
        (CHECK + "[boundary]\nsteps = ['a', 'a']", 4, "boundary.steps", "twice"),
        ("[changes.x]\npaths = ['a']\nrun = 'tsc --noEmit'", 3, "changes.x.run", "there is no [checks."),
        ("[changes.x]\nrun = []", 1, "changes.x.paths", "required"),
        ("[node]\nversion = 22.10", 2, "node.version", "in quotes"),
        ("[tools.go]\nversion = 'newest'", 2, "tools.go.version", "not a version range"),
        ("[guard]\ndeny = ['git\u00a0push']", 2, "guard.deny", "U+00A0"),
        ("requires = 'new'", 1, "requires", "not a version specifier"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_problem_has_its_line_key_and_cause(text, line, key, says):
    (problem,) = refusal(text).fields["problems"]
    assert (problem["line"], problem["key"]) == (line, key)
    assert says in problem["message"]


def test_all_problems_come_at_once_and_in_order(project):
    project.configure("[checks.a]\nrun = 1\ntimeot = 3\n[boundary]\nsteps = ['b']\n[gaurd]\n")
    answer = project.ask("doctor", code=2)
    assert [problem["line"] for problem in answer["problems"]] == [2, 3, 5, 6]
    assert "epic.toml:6: gaurd: unknown key. Did you mean 'guard'?" in answer["error"]["message"]


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        (CHECK + 'cwd = "Maintain\\Source"', 3, "Write folders with /"),
        (CHECK + "cwd = \u201cx\u201d", 3, "curly quotes"),
        (CHECK + "cwd =\u00a0'x'", 3, "looks like a space"),
        (f"```toml\n{CHECK}```\n", 1, "Markdown fence"),
        (f"{CHECK}<<<<<<< HEAD\n", 3, "merge conflict"),
        (CHECK + "run = 'again'\n", 3, "Mend that line"),
        (CHECK + "inputs = [\n\n", 3, "Mend that line"),
    ],
)
def test_broken_toml_names_the_line_and_the_likely_slip(text, line, advice):
    error = refusal(text)
    assert error.message.startswith(f"epic.toml:{line}: not valid TOML")
    assert advice in error.next_step


def test_a_newer_file_asks_for_an_upgrade_and_nothing_else():
    with pytest.raises(Unavailable, match=r"requires epicgate >=99, and this is"):
        read("requires = '>=99'\nnew_key = 1")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_any_way_of_saving_gives_the_same_config(encoding, newline):
    text = "state = '.\u00e9tat'\n[checks.a]\nrun = '''\none\ntwo\n'''\n".replace("\n", newline)
    config = read(text.encode(encoding))
    assert config.checks["a"].run == "one\ntwo"
    assert state_setting(text.encode(encoding)) == config.state == ".\u00e9tat"


def test_a_legacy_code_page_is_not_guessed():
    assert "epic.toml:3: byte 0xe9" in refusal(f"{CHECK}cwd = '\u00e9'".encode("cp1252")).message


def test_forgiving_spellings():
    check = read(
        CHECK + "cwd = '.\\a\\b\\'\ninputs = 'src\\*.{c,h}'\nfail_on = 'no, sir'\nenv = { N = 1, ON = true }"
    ).checks["a"]
    assert check.cwd == "a/b"
    assert check.inputs.select(["src/a.c", "src/a.o"]) == ["src/a.c"]
    assert check.fail_on == ("no, sir",)
    assert check.env == {"N": "1", "ON": "true"}


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        ("'5m'", 300),
        ("'1h 30min'", 5400),
        ("'420'", 420),
        ("0.5", 0.5),
        ("'500ms'", 0.5),
        ("'2 Minutes'", 120),
    ],
)
def test_durations(written, seconds):
    assert read(f"{CHECK}timeout = {written}").checks["a"].timeout == seconds


@pytest.mark.parametrize(
    ("text", "folder"),
    [
        ('state = """.s"""', ".s"),
        ('"state"=".s" # why', ".s"),
        ('state = ""  # "none"', None),
        ("# state = '.s'", None),
        ("[checks.a.env]\nstate = 'x'", None),
        ("state = '.s'\n[half", ".s"),
    ],
)
def test_the_state_folder_is_known_before_the_rest_is_read(text, folder):
    assert state_setting(text.encode()) == folder


def test_limits(project):
    assert "nested too deeply" in refusal("a = " + "[" * 50_000).message
    assert refusal(" " * 200_000 + "\nx = 1").fields["problems"][0]["line"] == 2
    many = read("".join(f"[checks.c{i}]\nrun = 'x'\nwrites = 'out{i}/'\n" for i in range(1500)))
    assert many.written.select(["out1499/a", "out1500/a"]) == ["out1499/a"]
    project.write("epic.toml", "#" * (SIZE_LIMIT + 1))
    assert "limit of 256 KiB" in project.run("doctor", code=2).err


def test_the_cache_holds_for_one_content_and_survives_damage():
    kept = []
    source = SITE.read_bytes()
    read(source, keep=kept.append)
    (cache,) = kept
    assert read(source, cache, kept.append).changes["docs"].paths.matches("a/b.md")
    assert len(kept) == 1
    assert read(source.replace(b"420", b"421"), cache).checks["site"].timeout == 421
    for damaged in (cache[:-9], cache[:32], cache[:32] + pickle.dumps([]), codecs.BOM_UTF8):
        assert read(source, damaged).checks["site"].timeout == 420


def test_the_cache_builds_nothing_but_config(tmp_path):
    class Folder:
        def __reduce__(self):
            return Path.mkdir, (tmp_path / "made",)

    kept = []
    read(CHECK, keep=kept.append)
    assert read(CHECK, kept[0][:32] + pickle.dumps(Folder())).checks["a"].run == "true"
    assert not (tmp_path / "made").exists()


def test_a_cached_config_does_not_import_pydantic(project):
    project.configure(CHECK)
    code = (
        "import sys; from epicgate.state.workspace import Workspace; "
        "Workspace('.').config; print('pydantic' in sys.modules)"
    )
    said = [subprocess.check_output([sys.executable, "-c", code], cwd=project.root) for _ in range(2)]
    assert said == [b"True\n", b"False\n"]
