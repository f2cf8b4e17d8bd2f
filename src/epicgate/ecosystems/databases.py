"""Says whether a command that init cannot look into might write to a developer's database.

A seed script can have any name, so this goes by its surroundings: if there is a database to reach, a command
must show that it is a check.
"""

import posixpath
import re

from epicgate.ecosystems.project import ProjectFiles
from epicgate.ecosystems.steps import ProjectCall, verbs_of

_DATABASE = re.compile(
    r"(?i)(?<![a-z])(database|db_[a-z]|pg(host|user|pass)|postgres|psycopg|mysql|mariadb|sqlite|sqlalchemy|"
    r"mongo|redis(?![a-z])|prisma)"
)
_SETTINGS = (
    "**/.env*",
    "**/{,docker-}compose*.{yml,yaml}",
    ".github/workflows/",
    ".circleci/",
    ".gitlab-ci.yml",
)
_SCHEMAS = ("**/{migrations,migrate,alembic}/", "**/*.prisma", "**/manage.py")
_RUNS_CODE = re.compile(
    r"(python[\d.]*|node|tsx|ts-node|bun|deno|ruby|php|perl|rake|rails|flask|django-admin|mix|"
    r"(go|cargo|dotnet) run) "
)
# `load_test_data` and `test:prepare` are not named as checks. `unit_tests` and `check-links` are.
_CHECKING = "check|lint|verify|validate|build|typecheck"
_NAMED_AS_CHECK = re.compile(
    rf"((pre|post)?({_CHECKING})([-_:].*)?|(.*[-_:.]|run|py|r)?(tests?|specs?|{_CHECKING}))"
)


def may_reach_database(project: ProjectFiles, command: ProjectCall) -> bool:
    """Judges a plain command of no known tool.

    The last command of a script named `test` is the test. One before it may prepare the test's data.
    """
    verbs = verbs_of(command)
    names = [*verbs, command.name] if command.is_last else verbs
    if verbs == ["rake"] or any(_NAMED_AS_CHECK.fullmatch(re.sub(r"\.\w+$", "", name)) for name in names):
        return False
    if _DATABASE.search(" ".join(command.env)):
        return True
    scripts = _own_scripts(project, command)
    is_declared = re.search(
        rf"""(?m)^{re.escape(verbs[0])} *= *["'][\w.]+:""", project.text("pyproject.toml")
    )
    if not (scripts or is_declared or _RUNS_CODE.match(f"{' '.join(verbs)} ")):
        return False
    settings = project.text(".env", *project.matching(*_SETTINGS), *scripts)
    return bool(project.own_files(*_SCHEMAS) or _DATABASE.search(settings))


def _own_scripts(project: ProjectFiles, command: ProjectCall) -> list[str]:
    """Returns the project's files that the command runs, as its program, as a module or by an interpreter."""
    program, module = command.words[0], command.words[0].replace(".", "/")
    if program.endswith(("gradlew", "mvnw")):  # these only start the build tool
        return []
    modules = (f"{top}{module}{end}" for top in ("", "src/") for end in (".py", "/__main__.py"))
    given = command.words[1:3] if _RUNS_CODE.match(f"{posixpath.basename(program)} ") else ()
    paths = (posixpath.normpath(posixpath.join(command.cwd, each)) for each in (program, *modules, *given))
    return [path for path in paths if path in project.files]
