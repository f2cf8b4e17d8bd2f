"""The manual and the schema say what the code does."""

import dataclasses
import re
import tomllib
from pathlib import Path

import jsonschema_rs
import pytest

from epicgate.commands.spec import load
from epicgate.config import model
from epicgate.config.validate import validate
from epicgate.setup.presets import PRESETS

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/epic-toml.md").read_text()
BLOCKS = re.findall(r"(?ms)^```toml\n(.*?)^```", MANUAL)


@pytest.fixture(scope="module")
def schema():
    return jsonschema_rs.validator_for((ROOT / "docs/epic.schema.json").read_text())


def test_the_committed_schema_is_current(project):
    committed = (ROOT / "docs/epic.schema.json").read_text()
    assert project.run("schema").out == committed, "run: epicgate schema > docs/epic.schema.json"


def test_every_example_is_valid(schema):
    assert BLOCKS
    for text in (*BLOCKS, (ROOT / "examples/site/epic.toml").read_text()):
        validate(text)
        schema.validate(tomllib.loads(text))


@pytest.mark.parametrize("text", ["[checks.a]\nrun = 'x'\ntimeot = 1", "[checks.a]", "[boundary]\nsteps = 1"])
def test_the_schema_refuses_mistakes(schema, text):
    assert not schema.is_valid(tomllib.loads(text))


def test_the_manual_has_every_key_and_preset():
    keys = {field.name for table in model.Table.__subclasses__() for field in dataclasses.fields(table)}
    assert [name for name in keys if not re.search(rf"`\[?{name}[`.\]]", MANUAL)] == []
    assert [name for name in PRESETS if f"`{name}`" not in (ROOT / "docs/init.md").read_text()] == []
    (flag,) = (flag for flag in load("init").flags if flag.name == "--preset")
    assert all(name in flag.help.text for name in PRESETS)
