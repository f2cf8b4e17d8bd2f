"""Stops mypy as it starts, and prints how to start its server in the same Python. See checks/warm.py."""

import json
import os
import sys


class _BeforeImport:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "mypy":
            folder, env = os.path.dirname(__file__), dict(os.environ)
            env["PYTHONPATH"] = env["PYTHONPATH"].replace(folder, "").strip(os.pathsep)
            argv = [sys.executable, "-B", os.path.join(folder, "serve_mypy.py"), *sys.argv[1:]]
            print("epicgate-serve", json.dumps({"argv": argv, "cwd": os.getcwd(), "env": env}), flush=True)
            os._exit(0)


sys.meta_path.insert(0, _BeforeImport())
