import os

import pytest

from epicgate.config.load import load
from epicgate.config.source import read_source
from epicgate.config.text import decode
from epicgate.errors import Invalid

TOML = '[checks.c]\r\nrun = "echo é"\r\n'
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_file_opens_as_it_was_saved(encoding):
    assert load(TOML.encode(encoding), None, lambda _: None).checks["c"].run == "echo é"
    assert decode(TOML.encode(encoding)) == TOML.replace("\r", "")


def test_a_stray_byte_does_not_stop_a_search():
    assert decode(b"caf\xe9\r\nnext") == "caf\ufffd\nnext"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda cache: b"0" + cache.replace(b"echo", b"exit"),
        lambda cache: cache.replace(b"Check", b"Gone_"),
        lambda cache: cache[:-9],
    ],
    ids=["from other code", "of a class that is gone", "cut short"],
)
def test_a_cache_that_cannot_be_used_is_replaced(spoil):
    kept = []
    load(TOML.encode(), None, kept.append)
    load(TOML.encode(), kept[0], kept.append)
    assert len(kept) == 1
    assert load(TOML.encode(), spoil(kept[0]), kept.append).checks["c"].run == "echo é"
    assert len(kept) == 2


@pytest.mark.parametrize("text", ["a = " + "[" * 33 + "]" * 33, "a" + ".a" * 100_000 + " = 1"], ids=len)
def test_deep_nesting_is_refused_with_the_limit(text):
    with pytest.raises(Invalid, match="limit is 32 levels"):
        load(text.encode(), None, lambda _: None)


def test_a_named_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "epic.toml")
    with pytest.raises(Invalid, match="not a regular file"):
        read_source(str(tmp_path))
