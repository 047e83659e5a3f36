"""Runs each program in examples/, against a server that asks for a token."""

import json
import subprocess
import sys

import pytest

from harness import REPOSITORY
from harness.comparison import engine_fields
from harness.server import clean_environment

EXAMPLES = REPOSITORY / "examples"
TOKEN = {"SPLITPLAN_TOKEN": "example-token"}


@pytest.fixture(scope="module")
def server(start_server, tmp_path_factory):
    return start_server("--allow", str(tmp_path_factory.getbasetemp()), env=TOKEN)


def run(*command, cwd=None, **env):
    env = {**clean_environment(), **TOKEN, **env}
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)


def test_curl_workers_see_every_line_once(server, tmp_path):
    lines = [f"line {number} {'x' * (number % 17)}" for number in range(300)]
    for name, part in [("a", lines[:170]), ("b", lines[170:190]), ("c", lines[190:])]:
        (tmp_path / name).write_text("\n".join(part) + "\n")
    spec = {"inputs": [str(tmp_path)], "planner": "balanced", "tasks": 4, "records": {"format": "lines"}}
    worker = [EXAMPLES / "curl_worker.sh", server.url, server.run_job(spec)["id"], "cat"]

    *workers, one_too_many = [run(*worker, JOB_COMPLETION_INDEX=str(index)) for index in range(5)]

    assert [(worker.returncode, bool(worker.stdout)) for worker in workers] == [(0, True)] * 4
    assert sorted(line for worker in workers for line in worker.stdout.splitlines()) == sorted(lines)
    assert one_too_many.returncode != 0


def test_polling_client_prints_the_splits(server, hadoop, tmp_path):
    spec = {"files": [{"path": "/logs/a.txt", "length": 300 << 20}]}
    (tmp_path / "job.json").write_text(json.dumps(spec))

    finished = run(sys.executable, EXAMPLES / "poll_job.py", server.url, tmp_path / "job.json")

    assert (finished.returncode, finished.stderr.splitlines()[-1]) == (0, "SUCCEEDED")
    assert (
        engine_fields([json.loads(line) for line in finished.stdout.splitlines()])
        == hadoop.plan(spec)["splits"]
    )


def test_polling_client_reports_a_failed_job(server, tmp_path):
    (tmp_path / "job.json").write_text(json.dumps({"inputs": [f"{tmp_path}/missing"]}))

    finished = run(sys.executable, EXAMPLES / "poll_job.py", server.url, tmp_path / "job.json")

    assert finished.returncode == 1
    assert "FAILED" in finished.stderr
    assert f"{tmp_path}/missing" in finished.stderr
