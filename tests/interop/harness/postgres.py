"""A real PostgreSQL on loopback, with its default durability.

`python -m harness.postgres FOLDER` prints a database's URL, and serves until its input closes.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import closing
from pathlib import Path

PASSWORD = "database-password-that-must-stay-secret"
START_SECONDS = 120

# PostgreSQL refuses to run as root. In this namespace it is another user, who owns what root owns.
LAUNCHER = ["unshare", "--map-user=1", "--map-group=1"] if os.geteuid() == 0 else []


def programs() -> Path:
    on_path = shutil.which("initdb")
    return Path(on_path).resolve().parent if on_path else max(Path("/usr/lib/postgresql").glob("*/bin"))


class Postgres:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        (folder / "password").write_text(PASSWORD)
        create = ["--pgdata=data", "--username=splitplan", "--pwfile=password", "--auth=scram-sha-256"]
        create += ["--encoding=UTF8", "--locale=C", "--no-sync"]
        subprocess.run(
            [*LAUNCHER, programs() / "initdb", *create], cwd=folder, check=True, capture_output=True
        )
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.start()

    def start(self) -> None:
        """Returns once it takes queries."""
        command = [*LAUNCHER, str(programs() / "postgres"), "-D", "data", "-p", str(self._port)]
        command += ["--listen_addresses=127.0.0.1", "--unix_socket_directories="]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        ask = [str(programs() / "pg_isready"), "--quiet", "--dbname", self._url("postgres")]
        while subprocess.run(ask).returncode != 0:
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start:\n{(self._folder / 'log').read_text()[-4000:]}")
            time.sleep(0.05)

    def stop(self, *, crash: bool = False) -> None:
        """After a crash, the next start has to recover from the write-ahead log."""
        self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self._process.wait()

    def new_database(self) -> str:
        """Returns its URL."""
        name = f"test_{uuid.uuid4().hex}"
        query(self._url("postgres"), f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database: str) -> str:
        return f"postgres://splitplan:{PASSWORD}@127.0.0.1:{self._port}/{database}"

    def close(self) -> None:
        self.stop(crash=True)


def query(url: str, sql: str) -> list[str]:
    """One line for each row."""
    command = [str(programs() / "psql"), "--no-psqlrc", "--quiet", "--tuples-only", "--no-align"]
    answer = subprocess.run([*command, "--command", sql, url], check=True, stdout=subprocess.PIPE, text=True)
    return answer.stdout.splitlines()


if __name__ == "__main__":
    with closing(Postgres(Path(sys.argv[1]))) as postgres:
        print(postgres.new_database(), flush=True)
        sys.stdin.read()
