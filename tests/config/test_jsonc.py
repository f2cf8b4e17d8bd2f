import json

import pytest

from epicgate.config import jsonc
from epicgate.ecosystems.project import ProjectFiles
from epicgate.setup.presets import recipe_for


def test_comments_and_trailing_commas_go_and_strings_stay():
    text = '{"a": "//x/*,]", /* "b": 1, */ "c": [1, // it\'s "odd\n], }'
    assert jsonc.parse(text, comments=True, trailing_commas=True) == {"a": "//x/*,]", "c": [1]}


@pytest.mark.parametrize(("text", "comments"), [("[1,]", True), ("[1] // x", False)])
def test_each_leniency_must_be_asked_for(text, comments):
    with pytest.raises(json.JSONDecodeError):
        jsonc.parse(text, comments=comments)


@pytest.mark.parametrize(
    ("tsconfig", "flag"),
    [
        ('{\n// "references": [{"path": "a"}]\n}', "--noEmit"),
        ('{"references": [ // the parts\n{"path": "a"},]}', "--build"),
    ],
)
def test_init_reads_a_tsconfig_as_tsc_does(tmp_path, tsconfig, flag):
    (tmp_path / "package.json").write_text('{"devDependencies": {"typescript": "6"}}')
    (tmp_path / "tsconfig.json").write_text(tsconfig)
    recipe = recipe_for(ProjectFiles(str(tmp_path), ["package.json", "tsconfig.json"]), None)
    assert flag in recipe.checks["types"][1]["run"]
