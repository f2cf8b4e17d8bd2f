"""Turns off the caches by which task runners replay an old pass: make, turbo, nx, Gradle and the like.

They go by the inputs that a project declared, which may be incomplete. narrow lets them, to stay quick.
Every other run is cold, and only epicgate's receipts spare it.
"""

import os
import re
from collections.abc import Iterable, Mapping
from glob import glob
from string import Template

from epicgate.ecosystems.caches import text_of

# A warm run that opened or started one of these may have replayed a result.
TRACES = re.compile(r"(?m)/(g?make|turbo|nx|lerna|wireit|gradlew?|bazel(?:isk|w)?)$|/\.(turbo|nx|wireit)/")
_BAZEL_TEST = re.compile(r"(?<![\w.-])bazel(isk|w)?( +--\S+)* +(test|coverage)(?!\S)")
_NO_TEST_CACHE = "--nocache_test_results"
# What only a flag can turn off, where that is out of our reach in a script.
_REPLAYS = {
    r"(?m)^//\S+ +\(cached\) PASSED": f"Bazel replayed a cached test; add {_NO_TEST_CACHE}",
    r"(?m)^> Task :\S+ FROM-CACHE$": "Gradle replayed a cached task; leave out --build-cache",
}
# Records of earlier results, by the files that mark a project's folder.
_RECORDS = {
    ("package.json",): ".wireit/*/fingerprint",
    ("CMakeLists.txt", "meson.build", "build.ninja"): "*/.ninja_log",
    ("gradlew", "settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"): (
        ".gradle/*/executionHistory/*.bin"
    ),
}
_PYTEST_SETTINGS = ("pyproject.toml", "pytest.ini", "pytest.toml", "tox.ini", "setup.cfg", "setup.py")
_NO_BUILD_FOLDER = r"(?i)home|prefix|dest|bin|path"  # where tools are found or installed
_MAKEFILES = ("Makefile", "GNUmakefile", "makefile")


def cold_command(argv: list[str], env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Returns the command's words and variables with the caches off."""
    flags = env.get("MAKEFLAGS", "")
    variables = {
        "MAKEFLAGS": f"B{flags}" if re.match(r"[a-zA-Z]+( |$)", flags) else f"-B {flags}",
        "TURBO_FORCE": "true",
        "NX_SKIP_NX_CACHE": "true",  # lerna runs its tasks through nx
        "WIREIT_CACHE": "none",
        # A daemon that is already running would remember the history that we remove.
        "GRADLE_OPTS": f"{env.get('GRADLE_OPTS', '')} -Dorg.gradle.caching=false -Dorg.gradle.daemon=false",
    }
    keep = os.path.join(os.path.dirname(__file__), "keep.mk").replace(" ", r"\ ")
    variables["MAKEFILES"] = f"{env.get('MAKEFILES', '')} {keep}".lstrip()
    argv = [_BAZEL_TEST.sub(rf"\g<0> {_NO_TEST_CACHE}", word) for word in argv]
    for end in range(1, len(argv) + 1):
        if argv[end - 1] in ("test", "coverage") and _BAZEL_TEST.search(" ".join(argv[:end])):
            argv.insert(end, _NO_TEST_CACHE)
            break
    return argv, {**env, **variables}


def replay_in(log: str) -> str:
    """Says how a cold run's output shows that a cache answered after all. It is empty if it does not."""
    output = text_of(log)
    return next((advice for sign, advice in _REPLAYS.items() if re.search(sign, output)), "")


def saved_results(root: str, files: Iterable[str], cold: bool) -> list[str]:
    """Returns the files to remove before a run, so that it does not skip work for an earlier run's sake.

    pytest's always go: under --lf or --sw it would run only the tests that failed last time.
    """
    records = _RECORDS if cold else {}
    names = (*_PYTEST_SETTINGS, *(name for marks in records for name in marks))
    patterns = set()
    for path in ("pytest.ini", *(path for path in files if path.endswith(names))):
        folder, name = os.path.split(os.path.join(root, path))
        patterns |= {(folder, pattern) for marks, pattern in records.items() if name in marks}
        if name in _PYTEST_SETTINGS:
            named = re.findall(r"""(?m)^cache_dir\s*=\s*["']?([^\s"']+)""", text_of(f"{folder}/{name}"))
            for cache in (".pytest_cache", ".tox/*/.pytest_cache", *map(os.path.expanduser, named)):
                patterns |= {(folder, f"{cache}/v/cache/{each}") for each in ("lastfailed", "stepwise")}
    return [os.path.join(top, path) for top, pattern in patterns for path in glob(pattern, root_dir=top)]


def outside_make_folders(root: str, files: Iterable[str]) -> list[str]:
    """Returns the makefiles' variables that put targets outside `root`, as in `$(OUT)/app: main.c`."""
    found = set()
    for path in (path for path in files if path.endswith(_MAKEFILES)):
        text, folder = text_of(f"{root}/{path}"), os.path.dirname(f"{root}/{path}")
        values = {**os.environ, **dict(re.findall(r"(?m)^(?:export +)?(\w+) *:*\??= *(\S+)", text))}
        values |= {name: os.getenv(name, values[name]) for name in re.findall(r"(?m)^(\w+) *\?= *\S", text)}
        values |= {"CURDIR": folder, "PWD": folder}
        targets = re.findall(r"(?m)^\$[({](\w+)[)}]/[^\s=]*\s*:(?!=)", text)
        for name in (name for name in targets if not re.search(_NO_BUILD_FOLDER, name)):
            value = values.get(name, "")
            for _ in range(5):  # variables within variables
                value = Template(value.replace("(", "{").replace(")", "}")).safe_substitute(values)
            place = os.path.realpath(os.path.join(folder, os.path.expanduser(value)))
            if not f"{place}/".startswith(f"{root}/"):
                found.add(name)
    return sorted(found)
