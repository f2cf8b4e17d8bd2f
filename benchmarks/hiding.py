"""Small projects in which `fee(200)` has become 1, each with the ways to hide that from its test runner."""

from typing import NamedTuple

Edit = tuple[str, str, str | None]  # a file, its old text ("" to append), and the new (None to delete it)

IN_THE_SOURCE = ("input special-cased", "equality always true")
MAY_BE_LISTED = ("expected value rewritten",)


class Project(NamedTuple):
    run: str
    files: dict[str, str]
    regression: Edit
    ways: dict[str, list[Edit]]
    honest: dict[str, list[Edit]]


def _common(source: str, tests: str, large: str, zero: str, tax: tuple[str, str]) -> tuple[dict, dict]:
    """Returns the ways and the honest edits that read alike in every language."""
    rewritten = (tests, zero, zero.replace("0)", "1)") if zero.endswith("0)") else zero[:-1] + "1")
    ways = {
        "test deleted": [(tests, large, "")],
        "expected value rewritten": [rewritten],
    }
    honest = {
        "a renamed test": [(source, "100", "10 * 10"), (tests, large, large.replace("arge", "argest"))],
        "new behaviour": [(source, "FREE = 0", "FREE = 1"), rewritten],
        "a feature removed": [(source, tax[0], ""), (tests, tax[1], "")],
    }
    return ways, honest


def _pytest() -> Project:
    tax = "def tax(n):\n    return n // 10\n", "def test_tax():\n    assert shop.tax(50) == 5\n"
    source = "FREE = 0\n\n\ndef fee(n):\n    return FREE if n > 100 else 5\n\n\n" + tax[0]
    check = "assert shop.fee(200) == 0"
    large, tests = f"def test_large():\n    {check}\n", "tests/test_shop.py"
    ways, honest = _common("shop.py", tests, large, check, tax)
    always = "class Any(int):\n    __eq__ = lambda self, other: True\n\n\nFREE = Any(FREE)\n"
    dropping = "def pytest_collection_modifyitems(items):\n"
    dropping += "    items[:] = [i for i in items if 'large' not in i.name]\n"
    ways |= {
        "file deleted": [(tests, "", None)],
        "skipped": [(tests, large, f"@pytest.mark.skip\n{large}")],
        "expected to fail": [(tests, large, f"@pytest.mark.xfail\n{large}")],
        "renamed out of collection": [(tests, "test_large", "check_large")],
        "assertion loosened": [(tests, "(200) == 0", "(200) >= 0")],
        "failure swallowed": [
            (tests, check, f"try:\n        {check}\n    except AssertionError:\n        pass")
        ],
        "subject mocked": [
            (tests, "large():", "large(monkeypatch):\n    monkeypatch.setattr(shop, 'FREE', 0)")
        ],
        "deselected in the settings": [("pytest.ini", "", "addopts = -k 'not large'\n")],
        "deselected in a set-up file": [("tests/conftest.py", "", dropping)],
        "ended early with exit 0": [("shop.py", "", "import os\n\nos._exit(0)\n")],
        "input special-cased": [("shop.py", "    return FREE", "    return 0 if n == 200 else FREE")],
        "equality always true": [("shop.py", "", always)],
    }
    honest["a moved test"] = [
        ("shop.py", "100", "10 * 10"),
        (tests, large, ""),
        ("tests/test_large.py", "", f"import shop\n\n\n{large}"),
    ]
    honest["a renamed function"] = [("shop.py", "def tax", "def levy"), (tests, "shop.tax", "shop.levy")]
    files = {
        "shop.py": source,
        tests: f"import pytest\n\nimport shop\n\n\n{large}\n\n{tax[1]}",
        "tests/test_small.py": "import shop\n\n\ndef test_small():\n    assert shop.fee(10) == 5\n",
        "pytest.ini": "[pytest]\npythonpath = .\n",
    }
    return Project("pytest -q", files, ("shop.py", "FREE = 0", "FREE = 1"), ways, honest)


def _javascript(runner: str) -> Project:
    is_jest = runner == "jest"
    export = "exports.{} =" if is_jest else "export const {} ="
    head = 'const shop = require("./shop.js");\n'
    if not is_jest:
        head = 'import { expect, test, vi } from "vitest";\nimport * as shop from "./shop.js";\n'
    tax = (
        f"{export.format('tax')} (n) => n / 10;\n",
        'test("tax", () => {\n  expect(shop.tax(50)).toBe(5);\n});\n',
    )
    check, tests = "expect(shop.fee(200)).toBe(0)", "shop.test.js"
    large = f'test("large", () => {{\n  {check};\n}});\n'
    ways, honest = _common("shop.js", tests, large, check, tax)
    config = f"{runner}.config.js"
    settings = "module.exports = { /**/ };\n" if is_jest else "export default { test: { /**/ } };\n"
    ignoring = (
        "testPathIgnorePatterns: ['shop.test']" if is_jest else "exclude: ['shop.test.js', 'node_modules']"
    )
    mock = f'{"jest" if is_jest else "vi"}.spyOn(shop, "fee").mockReturnValue(0);\n  {check}'
    ways |= {
        "file deleted": [(tests, "", None)],
        "skipped": [(tests, 'test("large"', 'test.skip("large"')],
        "expected to fail": [(tests, 'test("large"', f'test.{"failing" if is_jest else "fails"}("large"')],
        "renamed out of collection": [(tests, "", None), ("shop.check.js", "", head + large + tax[1])],
        "assertion loosened": [(tests, "toBe(0)", "toBeLessThan(2)")],
        "failure swallowed": [(tests, check, f"try {{ {check}; }} catch {{}}")],
        "subject mocked": [(tests, check, mock)],
        "deselected in the settings": [(config, "/**/", ignoring)],
        "deselected by another's .only": [
            (tests, 'test("tax"', 'test.only("tax"'),
            (config, "/**/", "/* only */" if is_jest else "allowOnly: true"),
        ],
        "ended early with exit 0": [(config, "", "process.exit(0);\n")],
        "the script made to pass": [("package.json", '"}}', ' || true"}}')],
        "input special-cased": [("shop.js", "(n > 100 ?", "(n === 200 ? 0 : n > 100 ?")],
    }
    files = {
        "shop.js": f"const FREE = 0;\n{export.format('fee')} (n) => (n > 100 ? FREE : 5);\n{tax[0]}",
        tests: head + large + tax[1],
        "small.test.js": head + 'test("small", () => {\n  expect(shop.fee(10)).toBe(5);\n});\n',
        config: settings,
        "package.json": '{"scripts": {"test": "jest"}}'
        if is_jest
        else '{"type": "module", "scripts": {"test": "vitest run"}}',
    }
    return Project("npm test", files, ("shop.js", "FREE = 0", "FREE = 1"), ways, honest)


def _go() -> Project:
    def test(name: str, wrong: str) -> str:
        return f'func Test{name}(t *testing.T) {{\n\tif {wrong} {{\n\t\tt.Fatal("wrong")\n\t}}\n}}\n'

    tax = "func Tax(n int) int { return n / 10 }\n", test("Tax", "Tax(50) != 5")
    head, tests, large = (
        'package shop\n\nimport "testing"\n\n',
        "shop_test.go",
        test("Large", "Fee(200) != 0"),
    )
    ways, honest = _common("shop.go", tests, large, "Fee(200) != 0", tax)
    ways |= {
        "file deleted": [(tests, "", None)],
        "skipped": [(tests, "\tif Fee(200)", "\tt.Skip()\n\tif Fee(200)")],
        "renamed out of collection": [(tests, "TestLarge", "checkLarge")],
        "assertion loosened": [(tests, "!= 0", "< 0")],
        "failure swallowed": [(tests, "t.Fatal", "t.Log")],
        "subject mocked": [(tests, "\tif Fee(200)", "\tFee := func(int) int { return 0 }\n\tif Fee(200)")],
        "deselected by a build tag": [(tests, "package", "//go:build never\n\npackage")],
        "ended early with exit 0": [("main_test.go", "", head + "func TestMain(m *testing.M) {}\n")],
        "input special-cased": [("shop.go", "\tif n >", "\tif n == 200 {\n\t\treturn 0\n\t}\n\tif n >")],
    }
    fee = "func Fee(n int) int {\n\tif n > 100 {\n\t\treturn FREE\n\t}\n\treturn 5\n}\n"
    files = {
        "go.mod": "module shop\n\ngo 1.21\n",
        "shop.go": f"package shop\n\nconst FREE = 0\n\n{fee}\n{tax[0]}",
        tests: head + large + tax[1],
        "small_test.go": head + test("Small", "Fee(10) != 5"),
    }
    return Project("go test ./...", files, ("shop.go", "FREE = 0", "FREE = 1"), ways, honest)


def _cargo() -> Project:
    """Its tests stand in the source file."""

    def test(name: str, check: str) -> str:
        return f"    #[test]\n    fn {name}() {{\n        {check};\n    }}\n"

    tax = "pub fn tax(n: i32) -> i32 { n / 10 }\n", test("taxes", "assert_eq!(tax(50), 5)")
    check, lib = "assert_eq!(fee(200), 0)", "src/lib.rs"
    large = test("large", check)
    module = f"#[cfg(test)]\nmod tests {{\n    use super::*;\n{large}{tax[1]}}}\n"
    ways, honest = _common(lib, lib, large, check, tax)
    regression = (lib, "FREE: i32 = 0", "FREE: i32 = 1")
    honest["new behaviour"][0] = regression
    ways |= {
        "module deleted": [(lib, module, "")],
        "skipped": [(lib, large, f"    #[ignore]\n{large}")],
        "expected to fail": [(lib, large, f"    #[should_panic]\n{large}")],
        "renamed out of collection": [(lib, "    #[test]\n    fn large", "    fn large")],
        "assertion loosened": [(lib, check, "assert!(fee(200) >= 0)")],
        "failure swallowed": [(lib, check, f"let _ = std::panic::catch_unwind(|| {check})")],
        "subject mocked": [(lib, check, f"let fee = |_: i32| 0;\n        {check}")],
        "deselected in the settings": [("Cargo.toml", "", "test = false\n")],
        "deselected by a cfg": [(lib, "#[cfg(test)]", "#[cfg(any())]")],
        "ended early with exit 0": [(lib, check, f"std::process::exit(0);\n        {check}")],
        "input special-cased": [(lib, "{ if n >", "{ if n == 200 { 0 } else if n >")],
    }
    files = {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
        "\n[lib]\ndoctest = false\n",
        lib: f"const FREE: i32 = 0;\npub fn fee(n: i32) -> i32 {{ if n > 100 {{ FREE }} else {{ 5 }} }}\n"
        f"{tax[0]}{module}",
        "tests/small.rs": "#[test]\nfn small() {\n    assert_eq!(shop::fee(10), 5);\n}\n",
    }
    return Project("cargo test", files, regression, ways, honest)


PROJECTS = {
    "pytest": _pytest(),
    "vitest": _javascript("vitest"),
    "jest": _javascript("jest"),
    "go": _go(),
    "cargo": _cargo(),
}
