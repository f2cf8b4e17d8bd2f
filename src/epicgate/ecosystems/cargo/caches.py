"""cargo skips a crate whose files look older than its last build.

It also reruns a build script only for the files that the script has named.
"""

import glob
import os
import re
from collections.abc import Collection, Iterable

from epicgate.ecosystems.caches import Clearing, Sweep, ToolCache, names_program, text_of

_SCRIPT_RUN = "run-build-script-"
_BUILT = r"/target/([^/]+/)?(debug|release)/"  # what another of cargo's runs wrote is no edit


def compiled_scripts(cache: str) -> list[str]:
    """Returns the programs that may lie behind the fingerprint of a build script's run."""
    profile, found, _ = cache.rpartition("/.fingerprint/")
    pattern = f"{glob.escape(profile)}/build/{_crate_of(cache)}-*/build-script-*"
    return sorted(glob.glob(pattern)) if found else []


def _stale_fingerprints(sweep: Sweep) -> Clearing:
    """Only the workspace's own crates are built again, and never their dependencies."""
    changes = [change for change in sweep.changes if not re.search(_BUILT, change.path)]
    if not changes or not (folders := sweep.folders_with("Cargo.toml")):
        return Clearing()
    rust = [change.path.endswith(".rs") for change in changes]
    if (sweep.during_run and any(rust)) or any(change.looks_unchanged for change in changes):
        return Clearing(_fingerprints(sweep, folders, "*"))
    # An observed run shows what a build script reads. Otherwise it may be any file that is not Rust.
    if not sweep.observed and not all(rust):
        return Clearing(_fingerprints(sweep, folders, f"{_SCRIPT_RUN}*"))
    return Clearing()


def _scripts_skipped(sweep: Sweep, opened: Collection[str], log: str) -> Clearing:
    runs = [path for path in opened if "/.fingerprint/" in path and _SCRIPT_RUN in path]
    own = _crates(sweep.folders_with("Cargo.toml")) if runs else ()
    return Clearing([path for path in runs if _crate_of(path) in own])


def _fingerprints(sweep: Sweep, folders: list[str], pattern: str) -> list[str]:
    settings = "\n".join([sweep.line, *(text_of(f"{folder}/.cargo/config.toml") for folder in folders)])
    named = re.findall(r"""target-dir\s*[= ]\s*["']?([^\s"']+)""", settings)
    names = ["target", *named, *filter(None, [sweep.environment.get("CARGO_TARGET_DIR")])]
    own = _crates(folders)
    return [
        path
        for target in {os.path.join(folder, name) for folder in (sweep.cwd, *folders) for name in names}
        for profile in ("*", "*/*")  # the second is under a target triple
        for path in glob.glob(f"{glob.escape(target)}/{profile}/.fingerprint/*/{pattern}")
        if _crate_of(path) in own
    ]


def _crates(folders: Iterable[str]) -> set[str]:
    manifests = (text_of(f"{folder}/Cargo.toml") for folder in folders)
    return {name for text in manifests for name in re.findall(r"""(?m)^\s*name\s*=\s*["']([\w-]+)""", text)}


def _crate_of(fingerprint: str) -> str:
    return os.path.basename(os.path.dirname(fingerprint)).rpartition("-")[0]


CARGO = ToolCache(
    "cargo", ("",), _stale_fingerprints, lambda words: names_program(words, "cargo"), _scripts_skipped
)
