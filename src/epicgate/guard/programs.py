"""The installers and formatters that the guard knows."""

from epicgate.guard.wrappers import PACKAGE_MANAGERS

_NODE_INSTALLS = (
    "add ci clean-install dedupe i in install install-test it link ln prune rb rebuild remove rm un "
    "uninstall unlink up update upgrade"
)
INSTALLS = {
    **dict.fromkeys(PACKAGE_MANAGERS, _NODE_INSTALLS),
    "astro": "add",
    "bundle": "install update add remove",
    "cargo": "install add remove update",
    "composer": "install update require remove",
    "conda": "install remove uninstall update",
    "deno": "install add remove",
    "go": "get install",
    "pdm": "install add remove sync update",
    "pip": "install uninstall",
    "pipenv": "install uninstall sync update",
    "poetry": "install add remove sync update",
    "uv": "sync add remove",
}

# For each formatter: the options that make it write ("" if it always does), and those that stop it.
FORMATTERS = {
    "autopep8": ("-i --in-place", ""),
    "biome check": ("--write --fix --apply", ""),
    "biome format": ("--write --fix", ""),
    "biome lint": ("--write --fix --apply", ""),
    "black": ("", "--check --diff -c --code"),
    "cargo clippy": ("--fix", ""),
    "cargo fix": ("", ""),
    "cargo fmt": ("", "--check"),
    "clang-format": ("-i", ""),
    "deno fmt": ("", "--check"),
    "dprint fmt": ("", "--stdin"),
    "eslint": ("--fix", ""),
    "go fmt": ("", "-n"),
    "gofmt": ("-w", ""),
    "goimports": ("-w", ""),
    "isort": ("", "-c --check --check-only --diff"),
    "markdownlint": ("-f --fix", ""),
    "oxlint": ("--fix", ""),
    "prettier": ("-w --write", ""),
    "ruff check": ("--fix --fix-only", "--diff"),
    "ruff format": ("", "--check --diff --stdin-filename"),
    "rustfmt": ("", "--check"),
    "shfmt": ("-w --write", ""),
    "stylelint": ("--fix", ""),
    "yapf": ("-i --in-place", ""),
}
FORMATTER_OPTIONS = (
    "--config --ignore-path --plugin --parser --log-level --cache-location --ext --rule --max-warnings "
    "--line-length --select --ignore --exclude --target-version --profile --edition --tab-width "
    "--print-width -c --stdin-filename"
)
