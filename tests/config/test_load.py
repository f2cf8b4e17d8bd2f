import pytest

from epicgate.config.load import load
from epicgate.config.text import decode_loosely

TOML = '[checks.c]\r\nrun = "echo é"\r\n'
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]
KEY_BYTES = 32


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_file_opens_as_it_was_saved(encoding):
    assert load(TOML.encode(encoding), None, lambda _: None).checks["c"].run == "echo é"
    assert decode_loosely(TOML.encode(encoding)) == TOML.replace("\r", "")


def test_a_stray_byte_does_not_stop_a_search():
    assert decode_loosely(b"caf\xe9\r\nnext") == "caf\ufffd\nnext"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda cache: bytes(KEY_BYTES) + cache[KEY_BYTES:].replace(b"echo", b"exit"),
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
