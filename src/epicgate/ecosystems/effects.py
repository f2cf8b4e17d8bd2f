"""Says, from a command's words, what it does besides checking. A command that is not named here checks."""

import fnmatch
import posixpath
import re
from enum import StrEnum

from epicgate.ecosystems.commands import formatted_paths, installs
from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.steps import ProjectCall
from epicgate.shell.arguments import Arguments
from epicgate.shell.calls import REDIRECTION, UNKNOWN, Call


class Effect(StrEnum):
    """Each value is the reason that init gives. The gravest comes first."""

    PUBLISHES = "it publishes"
    DATABASE = "it would change your database"
    SERVICE = "it needs a container or a service"
    REWRITES = "it rewrites files"
    COMPARES = "it expects a tree with no uncommitted work"
    NETWORK = "it needs the network"
    ENDLESS = "it never ends"
    MACHINE = "it changes this machine or your environment"
    MEASURES = "it measures speed"
    UNKNOWN = "init cannot tell that it is a check, and it could reach your database"
    PARTIAL = "it checks only what differs from a branch"
    EDITS = "it changes files that it did not make"
    INSTALLS = "it installs packages"
    NONE = "it checks nothing"


SETTING_UP = (Effect.EDITS, Effect.INSTALLS, Effect.NONE)  # by itself, such a command is no check


def _word(names: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({names})(?![a-z])")


_IN_NAME = {
    Effect.PUBLISHES: _word(
        "deploy|publish|release|upload|push|login|goreleaser|pkg-pr-new|gh-pages|"
        "changeset|vercel|netlify|firebase|flyctl|heroku|chromatic|notify|announce"
    ),
    Effect.DATABASE: _word(
        r"migrate|migrations?|seeds?|alembic|flyway|liquibase|loaddata|db(?=[:_ -])|"
        "(reset|drop|init|create|clear)[_-]?(db|database)|database[: ](reset|drop|create|setup)|flush|"
        "init(ial)?[_-]?data|populate|"
        r"psql|mysql|^sqlite3|mongosh|redis-cli|pg_restore|goose|dbmate|ecto(?=\.)|doctrine(?=:)"
    ),
    Effect.NETWORK: _word(
        "audit|outdated|link-?check|lychee|safety|snyk|nx-cloud|codecov|coveralls|test:external|downstream"
    ),
    Effect.MEASURES: _word("bench|benchmarks?|perf|asv|codspeed|fuzz"),
}
_PROGRAMS = {
    Effect.SERVICE: r"(docker|podman)(-compose)?|kubectl|helm|kind|minikube|systemctl|service|pg_ctl\w*|"
    r"redis-server|mongod|supabase|nohup|wait-(on|for\S*)",
    Effect.NETWORK: "curl|wget|ssh|scp|rsync|terraform|aws|gcloud|az|gh|glab",
    Effect.REWRITES: "pre[-_]commit|prek",
    Effect.EDITS: "patch",
    Effect.MACHINE: "sudo|su",
    Effect.INSTALLS: r"install|apt(-get)?|apk|dnf|yum|pacman|brew|choco|snap|conda|mamba|rustup|nvm|"
    r"pyenv|asdf|sdkmanager|pip[\d.]*|ensurepip|venv|virtualenv|useradd|adduser|dpkg|sysctl|mount|chown|"
    r"update-[\w-]+|locale-gen|ldconfig|ssh-\w+|gpg",
    Effect.NONE: r"echo|printf|cat|ls|pwd|which|type|true|false|exit|return|set|unset|shopt|trap|umask|read|"
    r"shift|local|wait|source|deactivate|sed|awk|jq|sort|uniq|head|tail|wc|tr|cut|find|dirname|basename|"
    r"realpath|sleep|date|uname|nproc|printenv|envsubst|mktemp|du|df|tree|test|\[+|[:.]|mkdir|rm|rimraf|cp|"
    r"mv|ln|touch|chmod|break|continue|tee|tar|unzip|zip|>",
}
_GIT = {
    Effect.PUBLISHES: "push|commit|tag",
    Effect.COMPARES: "diff|diff-index|diff-files|status",
    Effect.NONE: "ls-files|rev-parse|rev-list|describe|log|show|merge-base|version",
    Effect.INSTALLS: "config|fetch|submodule|lfs|remote",
}
_INSTALLING = re.compile(
    r"(?!\S*(mvn|gradle)|.* (test|check) )\S+( \S+){0,2} (un)?install\b|"
    r"cargo (binstall|generate-lockfile)|mise trust|"
    r"corepack (enable|prepare|use)|cmake --install|"
    r"mix (deps\.get|local\.)|dotnet (tool )?restore|\w+ pub get|swift package resolve|"
    r"(npm|pnpm|yarn|poetry|pdm|composer|bundle) (config|set|cache|store|env|use)\b|uv (pip|venv|python)\b"
)
# With these, `uv run` makes the project's environment or its lockfile anew.
_RESYNCING = re.compile(r"uv run .*(--(resolution|upgrade|exact|python)\b|-p[= ]\W?(pypy|\d))")
_REWRITING_VERBS = re.compile(
    r"(go mod tidy|cargo clean|(uv|poetry|pdm) lock|(p?npm|yarn) version [a-z\d]+)\b"
)
_FIXING = re.compile(
    r" --(fix|write|in-place|auto-?correct(-all)?)(?!\S)|"
    r"\b(rubocop\b.* -[aA]|(autoflake|autopep8|yapf)\b.* -r?ir?)(?!\S)|"
    r"^(perl|ruby|gsed|yq)( -\S+)* -[0-9pnl]*i"
)
_MODES = {
    Effect.ENDLESS: r"( --(watch|watchAll|ui)|^\S+ (watch|dev|serve))(?!\S)",
    Effect.REWRITES: r"( --update-?[sS]napshots?| --snapshot-update|"
    r"\b(jest|vitest|ava|bun test)\b.* (-u|--update))(?!\S)",
    Effect.MEASURES: r"^go test(?=.* -(bench|fuzz)[= ]).* -run[= ](?!\.)",
}
_FORMATTING = _word("format|fmt|fix|autofix|prettify|pint|phpcbf|spotlessApply")
_GENERATING = _word("(re)?generate|(code|re)?gen|bump|update|upgrade|makemigrations")
_ONLY_CHECKING = re.compile(r"check|verify|diff|dry-run|list-different|exit-if-changed|--test| -[ld]\b")
_CI_SETTING = re.compile(
    r"OS|PATH|GOPATH|HUSKY|PYTHON(UNBUFFERED)?|LANG|(UV|PIP|GIT|DEBIAN|DOCKER|COVERAGE|COMPOSER)_.*|"
    r".*(COLORS?|VERSION|_VER|_HOME|PROXY|REGISTRY)"
)
_LOCAL_ADDRESS = re.compile(r"localhost|127\.0\.0\.1")
# The flags with which a tool takes only what differs from a branch, and what stands in their place.
_VALUE = r"""(?:[= ](?!-)(?:'[^']*'|"[^"]*"|[^\s;&|)]+))"""
_SINCE_BRANCH = (
    (r"turbo", r" --affected\b", ""),
    (r"turbo|pnpm", r""" (--filter|-F)[= ](['"]?)[.^]*\[[^\]]*\][.^]*\2(?!\S)""", ""),
    (r"turbo|pnpm", r"""((?:--filter|-F)[= ]\S+?)(?:\.\.\.)?\[[^\]]*[A-Z/$^~][^\]]*\]""", r"\1"),
    (r"nx", rf" --(base|head){_VALUE}", ""),
    (r"nx", r"\baffected:(\w+)", r"run-many -t \1"),
    (r"nx", r"(?<= )affected\b", "run-many"),
    (r"nx", r"format:check(?! --all)", "format:check --all"),
    (r"lerna|yarn|biome", rf" --since\b{_VALUE}?", ""),
    (r"biome", r" --(changed|staged)\b", ""),
    (r"vitest|test", rf" --(changed|changedSince)\b{_VALUE}?| --(only-?[cC]hanged|lastCommit)\b", ""),
    (r"jest", rf" --changedSince{_VALUE}| --(onlyChanged|lastCommit|changedFilesWithAncestor)\b", ""),
    (r"golangci-lint", rf" --new-from-(rev|merge-base|patch){_VALUE}| --new(?!\S)", ""),
)


def effect_of(project: ProjectFiles, command: ProjectCall, *, is_leaf: bool) -> Effect | None:
    """Judges one plain command by itself. `is_leaf`: init cannot see what it runs in turn."""
    program, *arguments = command.words
    # The project's own scripts/test is not the shell's `test`.
    program = re.sub(r"^(/usr)?/s?bin/|.*venv/bin/", "", program)
    if command.text in ("go mod download", "cargo fetch"):  # these only fill a cache
        return Effect.NONE
    if re.fullmatch(r"\S+ (--version|-VV?|version)|(node|php|ruby) -v", command.text):
        return Effect.NONE
    if program == "git":
        verb = next(iter(Arguments(arguments, "-C -c").operands), "version")
        found = (effect for effect, verbs in _GIT.items() if re.fullmatch(verbs, verb))
        return None if verb == "grep" else next(found, Effect.EDITS)
    if _RESYNCING.match(command.text) and "--isolated" not in arguments:
        return Effect.MACHINE
    match next((each for each, programs in _PROGRAMS.items() if re.fullmatch(programs, program)), None):
        case Effect.NETWORK | Effect.MACHINE if _uses_service(command):
            return Effect.SERVICE
        case Effect.NONE:
            return _on_files(project, command) if is_leaf else None
        case Effect.INSTALLS if arguments[:1] in (["run"], ["exec"], ["check"], ["test"]):
            return None
        case Effect() as effect:
            return effect
    call, names = Call(tuple(command.words), posixpath.join(project.root, command.cwd)), _names(command)
    if installs(call) or _INSTALLING.match(" ".join([program, *arguments])):
        return Effect.INSTALLS if is_leaf or program == "corepack" or arguments == ["install"] else None
    if named := next((effect for effect, pattern in _IN_NAME.items() if pattern.search(names)), None):
        return named
    if not is_leaf:
        return None
    if mode := mode_of(command):
        return mode
    formats = _FORMATTING.search(f"{names} {command.name}") or _REWRITING_VERBS.match(command.text)
    if formats and not _ONLY_CHECKING.search(f"{command.text} {command.name}"):
        return Effect.REWRITES
    return Effect.REWRITES if _FIXING.search(" ".join(command.words)) or any(formatted_paths(call)) else None


def mode_of(command: ProjectCall) -> Effect | None:
    """Returns what a tool is told to do in place of checking, such as to watch or to update snapshots."""
    return next(
        (effect for effect, flags in _MODES.items() if re.search(flags, " ".join(command.words))), None
    )


def is_generator(command: ProjectCall) -> bool:
    """Says whether a command's own words say that it makes or updates files."""
    return bool(command.words and _GENERATING.search(_names(command))) and "check" not in command.text


def changes_packages(command: ProjectCall) -> bool:
    """Says whether an install leaves other packages than the project asks for."""
    verbs = {"add", "remove", "uninstall", "require", "update", "--prefix"}.intersection(command.words[1:4])
    is_built = re.search(r" install .*\.(whl|gem|tgz|tar\.gz)\b", command.text)
    return bool(is_built or (verbs and installs(Call(tuple(command.words), "/"))))


def is_ci_setting(name: str, value: str) -> bool:
    """Says whether a variable only concerns CI's own machine, or its log."""
    return bool(_CI_SETTING.fullmatch(name)) or (name == "CI" and value in ("true", "1"))


def chooses_work(name: str) -> bool:
    """Says whether a variable tells a runner what to run."""
    return name in ("TOXENV", "TOX_ENV", "NOXSESSION")


def for_whole_tree(text: str) -> str:
    """Returns a line without the flags that limit it to what differs from a branch."""
    for tools, flag, instead in _SINCE_BRANCH:
        if re.search(rf"\b({tools})\b", text):
            text = re.sub(flag, instead, text)
    return text


def _names(command: ProjectCall) -> str:
    """Returns the words that say what a command does: its program, verbs and script. Tests do not count."""
    program, *arguments = command.words
    verbs = [word for word in arguments if not word.startswith("-") and not re.search("[ =]", word)][:4]
    verbs = [
        word
        for word in verbs
        if not re.search("[/.]", word) or re.search(r"^ecto\.|\.(sh|py|rb|php|[cm]?[jt]s)$", word)
    ]
    names = [posixpath.basename(word) for word in (program, *verbs)]
    tests = (at for at, name in enumerate(names) if re.match(r"(py)?test|r?spec|check|lint", name))
    return " ".join(names[: next(tests, None)]) + " " + " ".join(filter(_is_grave, names))


def _is_grave(verb: str) -> bool:
    """Such a verb counts even after `test`, as in `./gradlew test publish`."""
    return bool(re.match(r"(publish|deploy)(?![a-z_./-])|db:|test:(external|downstream|perf|bench)", verb))


def _uses_service(command: ProjectCall) -> bool:
    return bool(_LOCAL_ADDRESS.search(command.text) or {"systemctl", "service"} & {*command.words})


def _on_files(project: ProjectFiles, command: ProjectCall) -> Effect:
    """Judges a chore such as `rm` or `cp` by the files that it changes."""
    program, *arguments = command.words
    program, given = posixpath.basename(program), Arguments(arguments, "-e")
    if (program == "tar" and re.match(r"-?\w*x", "".join(arguments[:1]))) or "-delete" in arguments:
        return Effect.NONE if {"-C", "-name"} & {*arguments} else Effect.EDITS
    targets = []
    if program in ("rm", "rimraf", "mv", "tee", REDIRECTION) or (program == "sed" and given.has("-i -I")):
        targets = given.operands
    elif program in ("cp", "ln"):
        targets = given.operands[-1:]
    for target in (each for each in targets if each and UNKNOWN not in each):
        path = posixpath.normpath(posixpath.join(command.cwd, target))
        if re.search(r"\.(db|sqlite3?)$", path):
            return Effect.DATABASE
        if path.startswith(("/", "../")) and not path.startswith(("/tmp/", "/dev/")):
            return Effect.EDITS
        is_source = project.under(path) or ("*" in path and fnmatch.filter(project.files, path))
        if is_source or posixpath.basename(path).startswith(".env"):
            return Effect.EDITS
    return Effect.NONE
