"""cargo skips a crate whose files look older than its last build.

It also reruns a build script only for the files that the script has named.
"""

import glob
import os
import re
from collections.abc import Collection, Iterable, Mapping

from epicgate.ecosystems.caches import CacheContext, Clearing, ToolCache, names_program, text_of
from epicgate.ecosystems.cargo import ECOSYSTEM

_SCRIPT_RUN = "run-build-script-"
_BUILT = r"/target/([^/]+/)?(debug|release)/"  # what another of cargo's runs wrote is no edit
_BUILD_FOLDER = re.compile(r"""(?m)^[^#\n]*\b(?:target|build)-dir\s*=\s*["']([^"'\n]+)""")


def _compiled_scripts(cache: str) -> list[str]:
    """Returns the programs that may lie behind the fingerprint of a build script's run."""
    profile, found, _ = cache.rpartition("/.fingerprint/")
    pattern = f"{glob.escape(profile)}/build/{_crate_of(cache)}-*/build-script-*"
    return sorted(glob.glob(pattern)) if found else []


def builds_outside(root: str, files: Iterable[str], environments: Iterable[Mapping[str, str]]) -> bool:
    """Says whether a variable, a settings file or a link sends any crate's build out of `root`.

    Two copies of a workspace get the same place in such a folder, so one's build would pass for the other's.
    """
    from pathlib import Path

    crates = [Path(root, path).parent for path in files if f"/{path}".endswith("/Cargo.toml")]
    if not crates:
        return False
    places = [crate / "target" for crate in crates]
    homes = {folder / ".cargo" for crate in crates for folder in (crate, *crate.parents)}
    for env in environments:
        homes.add(Path(env.get("CARGO_HOME") or os.path.expanduser("~/.cargo")))
        places += (Path(root, env[name]) for name in ECOSYSTEM.build_folder_variables if env.get(name))
    for home in homes:
        for named in _BUILD_FOLDER.findall(text_of(f"{home}/config.toml") + "\n" + text_of(f"{home}/config")):
            places.append(
                home.parent / named.replace("{workspace-root}", root).replace("{cargo-cache-home}", "/")
            )
    return any(not Path(os.path.realpath(place)).is_relative_to(root) for place in places)


def _stale_fingerprints(context: CacheContext) -> Clearing:
    """Only the workspace's own crates are built again, and never their dependencies."""
    changes = [change for change in context.changes if not re.search(_BUILT, change.path)]
    if not changes or not (folders := context.folders_with("Cargo.toml")):
        return Clearing()
    rust = [change.path.endswith(".rs") for change in changes]
    if (context.during_run and any(rust)) or any(change.looks_unchanged for change in changes):
        return Clearing(_fingerprints(context, folders, "*"))
    # An observed run shows what a build script reads. Otherwise it may be any file that is not Rust.
    if not context.observed and not all(rust):
        return Clearing(_fingerprints(context, folders, f"{_SCRIPT_RUN}*"))
    return Clearing()


def _scripts_skipped(context: CacheContext, opened: Collection[str], log: str) -> Clearing:
    runs = [path for path in opened if "/.fingerprint/" in path and _SCRIPT_RUN in path]
    own = _crates(context.folders_with("Cargo.toml")) if runs else ()
    return Clearing([path for path in runs if _crate_of(path) in own])


def _fingerprints(context: CacheContext, folders: list[str], pattern: str) -> list[str]:
    settings = "\n".join([context.line, *(text_of(f"{folder}/.cargo/config.toml") for folder in folders)])
    named = re.findall(r"""target-dir\s*[= ]\s*["']?([^\s"']+)""", settings)
    names = ["target", *named, *filter(None, [context.environment.get("CARGO_TARGET_DIR")])]
    own = _crates(folders)
    return [
        path
        for target in {os.path.join(folder, name) for folder in (context.cwd, *folders) for name in names}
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
    "cargo",
    ("",),
    _stale_fingerprints,
    lambda words: names_program(words, "cargo"),
    _scripts_skipped,
    stands_for=_compiled_scripts,
)
CACHES = (CARGO,)
