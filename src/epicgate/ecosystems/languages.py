"""Tells source files by their endings, and guesses which of them a program can check."""

import os
import re
from collections.abc import Sequence

# Each language's endings, with the programs that check no other language.
_LANGUAGES = {
    "py pyi": r"python[\d.]*|pytest|mypy|ruff|pyright|ty|flake8|pylint|black|isort|tox|nox|coverage",
    "js jsx mjs cjs ts tsx mts cts vue svelte astro": (
        "node|deno|bun|(vue-)?tsc|eslint|oxlint|biome|prettier|vitest|jest|mocha|vite|next|astro|svelte-check"
    ),
    "rs": "cargo|rustfmt",
    "go": "go|gofmt|gotestsum|golangci-lint|staticcheck",
    "rb": "ruby|bundle|rake|rspec|rubocop",
    "php": "php|composer|phpunit|pest|phpstan|pint",
    "java kt scala groovy": "gradlew?|mvnw?|sbt",
    "cs fs": "dotnet",
    "ex exs": "mix",
    "swift": "swift|xcodebuild",
    "dart": "dart|flutter",
    "c h cc cpp cxx hpp": r"cc|gcc|g\+\+|clang(\+\+)?",
    "hs ml zig lua clj erl": "",
}
_ENDINGS = tuple(f".{ending}" for endings in _LANGUAGES for ending in endings.split())
SOURCES = f"**/*{{{','.join(_ENDINGS)}}}"
_CHECK_NOTHING = (
    r"cd|echo|printf|true|:|test|\[|set|export|mkdir|rm|git|(yaml|action|markdown)lint|shellcheck"
)


def is_source(path: str) -> bool:
    return path.endswith(_ENDINGS)


def may_check(words: Sequence[str], path: str) -> bool:
    """Says whether a command may check this source file. A program that we do not know may check any."""
    program = os.path.basename(words[0])
    for endings, programs in _LANGUAGES.items():
        if re.fullmatch(programs, program):
            return path.rpartition(".")[2] in endings.split()
    return not re.fullmatch(_CHECK_NOTHING, program)
