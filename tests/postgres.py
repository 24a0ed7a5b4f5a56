"""A real, throw-away PostgreSQL server for tests, as a pytest plugin."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


def find_programs():
    """Return the folder with PostgreSQL's server programs, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return Path(found).resolve().parent if found else None


class PostgresServer:
    """A server on a free loopback port. It asks for a password, as a shop's would."""

    def __init__(self, programs, folder):
        self.programs, self.folder = programs, Path(folder)
        self.password = secrets.token_hex(12)
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        (self.folder / "password").write_text(self.password)
        if self.user:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, self.user)
        self._run(
            "initdb",
            *("--pgdata=data", "--username=shop", "--pwfile=password", "--auth=scram-sha-256"),
            *("--encoding=UTF8", "--locale=C", "--no-sync"),
        )

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off -c shared_buffers=32MB"
        self._run("pg_ctl", "start", "--pgdata=data", "--log=log", "--wait", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--pgdata=data", "--mode=fast", "--wait")

    @contextmanager
    def stopped(self):
        """An outage: the server is down inside the block, and back on the same port after it."""
        self.stop()
        try:
            yield
        finally:
            self.start()

    def create_database(self):
        """Return the URL of a new, empty database."""
        import psycopg

        name = f"shop_{secrets.token_hex(6)}"
        server = f"postgresql://shop:{self.password}@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def dump(self, url):
        """Return what pg_dump writes for a database."""
        return self._run("pg_dump", url)

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self.programs / program, *arguments],
            cwd=self.folder,
            user=self.user,
            capture_output=True,
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stderr.decode()}")
        return done.stdout


@contextmanager
def running_server(programs):
    # Not under pytest's own temporary folder, which another user may not enter.
    with tempfile.TemporaryDirectory(prefix="buyagain-postgres-") as folder:
        server = PostgresServer(programs, folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres_server():
    programs = find_programs()
    if programs is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("PostgreSQL is not installed: initdb was not found.")
    with running_server(programs) as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    return postgres_server.create_database()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """Run a test on both databases: the value for `database=`, which is None for SQLite."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None
