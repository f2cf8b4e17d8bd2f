"""A throwaway PostgreSQL and real `epicgate serve` processes, on loopback, for tests and benchmarks."""

import glob
import os
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile

PASSWORD = "correct-horse-7"


def postgres_folder():
    found = [shutil.which("initdb"), *sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True)]
    return next((os.path.dirname(os.path.realpath(path)) for path in found if path), None)


class Postgres:
    def __init__(self, *, fsync):
        # Not under TMPDIR, which another user may be unable to reach.
        self.folder = tempfile.mkdtemp(prefix="epicgate-postgres-", dir="/tmp")
        self.data = os.path.join(self.folder, "data")
        self._fsync = fsync
        self._as = {}
        if os.getuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._as = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://epicgate:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def __enter__(self):
        password = os.path.join(self.folder, "password")
        with open(password, "w") as file:
            file.write(PASSWORD)
        os.chmod(password, 0o644)
        self._run("initdb", "-U", "epicgate", "-A", "password", "--pwfile", password, "-N", "-E", "UTF8")
        with open(os.path.join(self.data, "postgresql.conf"), "a") as settings:
            settings.write(f"listen_addresses = '127.0.0.1'\nport = {self.port}\n")
            settings.write(f"unix_socket_directories = ''\nfsync = {self._fsync}\n")
        self.start()
        return self

    def __exit__(self, *_):
        if os.path.exists(os.path.join(self.data, "postmaster.pid")):
            self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        self._run("pg_ctl", "start", "-w", "-l", os.path.join(self.folder, "log"))

    def crash(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def _run(self, program, *arguments):
        command = [os.path.join(postgres_folder(), program), "-D", self.data, *arguments]
        env = {"PATH": os.defpath, "LC_ALL": "C"}
        done = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True, **self._as)
        assert done.returncode == 0, done.stdout + done.stderr


class Server:
    def __init__(self, cwd, env, *flags, port=0):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "epicgate", "serve", "--port", str(port), *map(str, flags)],
            cwd=cwd,
            env={**os.environ, **env},
            stderr=subprocess.PIPE,
            text=True,
        )
        first = self.process.stderr.readline()
        assert first.startswith("Serving locks at "), first + self.process.stderr.read()
        self.url = first.split()[-1]
        self.port = int(self.url.rpartition(":")[2])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        """Returns what it had written to standard error."""
        self.process.kill()
        self.process.wait()
        if not self.process.stderr.closed:
            with self.process.stderr:
                self._said = self.process.stderr.read()
        return self._said
