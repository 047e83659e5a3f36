"""Runs the splitplan binary."""

import os
import select
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import requests

from harness import REPOSITORY, Json

LISTENING = "splitplan listening on "
TIMEOUT_SECONDS = 120

# The developer's own credentials and settings must not reach a server under test.
WITHHELD_VARIABLES = ("SPLITPLAN_", "AWS_", "AZURE_", "GOOGLE_")


def binary() -> str:
    return os.environ.get("SPLITPLAN_BIN", str(REPOSITORY / "target" / "debug" / "splitplan"))


def clean_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(WITHHELD_VARIABLES)}


class Server:
    """`splitplan serve` on a free loopback port."""

    def __init__(
        self,
        folder: Path,
        *flags: str,
        env: Mapping[str, str] | None = None,
        launcher: Sequence[str] = (),
        listen: str = "127.0.0.1:0",
    ) -> None:
        self.log = folder / "server.log"
        command = [
            *launcher,
            binary(),
            "serve",
            "--listen",
            listen,
            "--data-dir",
            str(folder / "data"),
            *flags,
        ]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                command, env={**clean_environment(), **(env or {})}, stdout=subprocess.PIPE, stderr=log
            )
        self.http = requests.Session()
        self.http.trust_env = False
        self.url = self._await_url()
        if token := (env or {}).get("SPLITPLAN_TOKEN"):
            self.http.headers["Authorization"] = f"Bearer {token}"

    def _await_url(self) -> str:
        stdout = self.process.stdout
        assert stdout is not None
        line = stdout.readline().decode() if select.select([stdout], [], [], TIMEOUT_SECONDS)[0] else ""
        if not line.startswith(LISTENING):
            self.close()
            raise RuntimeError(f"splitplan did not start: {line}\n{self.log.read_text()}")
        return line.removeprefix(LISTENING).strip()

    def get(self, route: str, **query: str | int) -> requests.Response:
        return self.http.get(self.url + route, params=query, timeout=TIMEOUT_SECONDS)

    def post(self, route: str, body: Json, **query: str | int) -> requests.Response:
        return self.http.post(self.url + route, json=body, params=query, timeout=TIMEOUT_SECONDS)

    def plan(self, spec: Json, **query: str | int) -> Json:
        """The manifest of a spec that must be accepted."""
        return json_of(self.post("/v1/plan", spec, **query))

    def run_job(self, spec: Json) -> Json:
        """Submits a job and returns its final status, successful or not."""
        submitted = json_of(self.post("/v1/jobs", spec), status=202)
        finished = json_of(self.get(f"/v1/jobs/{submitted['id']}", wait=30))
        assert finished["complete"], finished
        return finished

    def close(self) -> None:
        self.http.close()
        self.process.terminate()
        try:
            self.process.communicate(timeout=30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def json_of(response: requests.Response, status: int = 200) -> Json:
    assert response.status_code == status, f"{response.url}: {response.status_code} {response.text[:2000]}"
    body: Json = response.json()
    return body
