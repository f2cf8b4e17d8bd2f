import pytest

from epicgate.checks.logs import failing_lines

FILLER = "".join(f"line {number}\n" for number in range(30))


@pytest.mark.parametrize(
    ("noise", "error"),
    [
        ("=== FAILURES ===", "E       assert 2 == 1"),
        ("   Compiling quick-error v2.0.1", "error[E0308]: mismatched types"),
        ("test error::displays ... ok", "thread 'a' panicked at src/lib.rs:3:5:"),
        ("a.test.ts (3 tests | 1 failed)", " FAIL  a.test.ts > adds"),
        ("ok  example.com/m/error 0.1s", "--- FAIL: TestA (0.00s)"),
        ("> tsc --fail-fast", "src/a.ts(1,7): error TS2322: not assignable"),
        ("warning: this setting may fail", "  --> src/a.py:55:5"),
        ("# example.com/m/error", "a/a.go:3:9: undefined: x"),
        ("checking error.py", "src/a.py:3: error: Incompatible types"),
    ],
)
def test_shows_the_first_real_error_and_not_a_word_that_looks_like_one(tmp_path, noise, error):
    (tmp_path / "log").write_text(f"$ check\n{noise}\n{FILLER}{error}\n{FILLER}summary\n")
    lines = failing_lines(str(tmp_path / "log"))
    assert (lines[1], lines[-1], len(lines)) == (error, "summary", 12)
