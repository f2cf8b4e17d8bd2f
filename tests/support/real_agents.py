"""Runs the real coding agents that scripts/test installs, with an empty environment and a made-up key."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support.project import PATIENCE, Result
from support.site_fixtures import TOOLS

KEY = "made-up-key"


class RealAgent:
    """One agent, in the test's own home. `shell` and `edit` give a script's calls in the agent's words."""

    def __init__(self, name, project):
        self.name, self.project = name, project
        self.home = os.environ["HOME"]
        self.more_settings = ""  # for Codex's config.toml
        folders = [TOOLS / each / "node_modules/.bin" for each in ("agents", "more-agents", "node")]
        if not shutil.which(name, path=os.pathsep.join(map(str, folders))):
            how = (
                "scripts/test" if name in ("claude", "codex", "gemini") else "TEST_ALL_AGENTS=1 scripts/test"
            )
            pytest.skip(f"{name} is not in .tools; `{how}` installs it")
        git = os.path.dirname(shutil.which("git"))
        self.path = os.pathsep.join(map(str, [os.path.dirname(sys.executable), *folders, git, os.defpath]))

    def shell(self, command):
        tool, given = {
            "claude": ("Bash", {"command": command}),
            "codex": ("exec_command", {"cmd": command, "yield_time_ms": 30_000}),
            "gemini": ("run_shell_command", {"command": command}),
            "copilot": ("bash", {"command": command, "description": "A step", "initial_wait": 120}),
            "opencode": ("bash", {"command": command, "description": "A step"}),
        }[self.name]
        return [(tool, given)]

    def edit(self, path, old, new):
        """Replaces the line `old` in a file."""
        full = str(self.project / path)
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"
        change = {"file_path": full, "old_string": old, "new_string": new}
        return {
            "claude": [("Read", {"file_path": full}), ("Edit", change)],
            "codex": [("apply_patch", patch)],
            "gemini": [("replace", {**change, "file_path": path, "instruction": "Change it."})],
            "copilot": [("edit", {"path": full, "old_str": old, "new_str": new})],
            "opencode": [
                ("read", {"filePath": full}),
                ("edit", {"filePath": full, "oldString": old, "newString": new}),
            ],
        }[self.name]

    def environment(self, model):
        """Points the agent at the model, and returns all of its environment. The project is not trusted."""
        shared = {"HOME": self.home, "TMPDIR": os.environ["TMPDIR"], "PATH": self.path, "LANG": "C.UTF-8"}
        closed = {"HTTPS_PROXY": model.url, "HTTP_PROXY": model.url, "NO_PROXY": "127.0.0.1,localhost"}
        portable = {name: value for name, value in os.environ.items() if name == "EPICGATE_PORTABLE"}
        return {**shared, **closed, **portable, **getattr(self, f"_{self.name}")(model.url)}

    def run(self, model, *argv, stdin="", cwd="", env=None):
        done = subprocess.run(
            argv,
            cwd=self.project / cwd,
            env={**self.environment(model), **(env or {})},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=PATIENCE * 2,
        )
        return Result(done.returncode, done.stdout, done.stderr)

    def write_home(self, path, content):
        file = os.path.join(self.home, path)
        os.makedirs(os.path.dirname(file), exist_ok=True)
        with open(file, "w") as opened:
            opened.write(content if isinstance(content, str) else json.dumps(content))

    def _claude(self, url):
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
        return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, **dict.fromkeys(quiet, "1")}

    def _codex(self, url):
        self.write_home(
            ".codex/config.toml",
            f"""
            model = "gpt-5.5"  # this one is given its tools directly, rather than through JavaScript
            model_provider = "mock"
            check_for_update_on_startup = false
            analytics.enabled = false
            features.plugins = false
            sandbox_workspace_write.exclude_slash_tmp = true  # the test's project is in there
            [model_providers.mock]
            name = "mock"
            base_url = "{url}/v1"
            env_key = "MOCK_KEY"
            wire_api = "responses"
            {self.more_settings}
            """,
        )
        return {"MOCK_KEY": KEY}

    def _gemini(self, url):
        settings = {
            "model": {"name": "gemini-2.5-pro"},  # otherwise a router model is asked first
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
        }
        self.write_home(".gemini/settings.json", settings)
        # Its proxy knows no exceptions. And it starts itself twice, unless told not to.
        direct = {"HTTPS_PROXY": "", "HTTP_PROXY": "", "GEMINI_CLI_NO_RELAUNCH": "true"}
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY, **direct}

    def _copilot(self, url):
        self.write_home(".copilot/config.json", {"trustedFolders": [str(self.project.root)]})
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": url,
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "claude-sonnet-4.5",
        }

    def _opencode(self, url):
        provider = {"anthropic": {"options": {"baseURL": f"{url}/v1", "apiKey": KEY}}}
        settings = {"model": "anthropic/claude-sonnet-4-5", "provider": provider}
        self.write_home(".config/opencode/opencode.json", settings)
        off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        # It installs a package for plugins, and goes on without it once that has failed.
        return {**{f"OPENCODE_DISABLE_{each}": "1" for each in off}, "npm_config_registry": url}
