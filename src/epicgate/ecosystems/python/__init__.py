"""Python, with pip, uv, Poetry, PDM and Pipenv."""

from epicgate.ecosystems.protocol import Ecosystem, late


class Python(Ecosystem):
    name = "python"
    sources = "**/*.{py,pyi}"
    manifests = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile")
    lockfiles = (
        "uv.lock",
        "poetry.lock",
        "pdm.lock",
        "Pipfile.lock",
        "requirements.txt",
        "requirements-dev.txt",
        ".python-version",
    )
    install_folders = ("site-packages",)
    cache_names = ("__pycache__", r"\.(pytest|mypy|ruff)_cache")
    check_variables = (
        "PYTEST_ADDOPTS PYTEST_PLUGINS PYTEST_DISABLE_PLUGIN_AUTOLOAD PYTHONPATH PYTHONHOME PYTHONOPTIMIZE "
        "PYTHONWARNINGS PYTHONHASHSEED PYTHONSAFEPATH PYTHONDEVMODE MYPYPATH DJANGO_SETTINGS_MODULE"
    )
    scratch_names = ("pytest-of-[^/]+",)
    build_cache_names = (r"\.hypothesis",)
    selectors = {"pytest": "{selected}"}
    recorded = ("pytest",)
    warm_tools = ("mypy",)
    selective_tools = ("mypy", "ruff")

    adder = late("environment")
    installed = late("installed")
    installed_beside = late("installed")
    copy_environment = late("copies")
    removed_but_used = late("removals")
    behind_lockfile = late("installed")
    tool_caches = late("caches:CACHES")
    reporting = late("results")
    read_output = late("results")
    suite = late("suite:SUITE")
    related = late("related")
    parts = late("parts")
    warm_hook = late("results")
    left_out = late("coverage")
    modules = late("imports:PythonModules")
    projects = late("setup")
    usual = late("setup")
    tool_uses = late("tools")
    unfold = late("sessions")
    located = late("setup")
    complete = late("setup")


ECOSYSTEM = Python()
