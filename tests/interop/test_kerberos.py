"""A Kerberized HDFS is listed, located and aligned, also once the first ticket has expired."""

import os
import re
import time
from contextlib import closing

import pytest

from harness import REPOSITORY
from harness.cluster import Cluster
from harness.kdc import Kdc
from harness.server import json_of

TICKET_SECONDS = 15
# Shorter than a ticket, or the session's cookie would hide that the ticket has expired.
SESSION_SECONDS = 2
LINES = b"123456789\n" * 500


@pytest.fixture(scope="module")
def kdc(tmp_path_factory):
    with closing(Kdc(tmp_path_factory.mktemp("kdc"), TICKET_SECONDS)) as started:
        yield started


@pytest.fixture(scope="module")
def root(kdc, tmp_path_factory):
    """A folder that only `etl` may read."""
    settings = {**kdc.hadoop_settings(), "hadoop.http.authentication.token.validity": str(SESSION_SECONDS)}
    launcher = ["env", f"JAVA_TOOL_OPTIONS=-Djava.security.krb5.conf={kdc.config}"]
    with closing(Cluster(tmp_path_factory.mktemp("cluster"), settings, launcher=launcher)) as cluster:
        cluster.create("/secured/f", LINES, block_size=1024)
        cluster.shell("-chown", "-R", "etl", "/secured")
        cluster.shell("-chmod", "-R", "700", "/secured")
        yield cluster.webhdfs.replace("http://127.0.0.1", "webhdfs://localhost") + "/secured"


@pytest.fixture
def start_with(start_server, kdc, root, monkeypatch):
    """Starts the build that has the `kerberos` feature."""
    built = os.environ.get("SPLITPLAN_KERBEROS_BIN", str(REPOSITORY / "target" / "debug" / "splitplan"))
    monkeypatch.setenv("SPLITPLAN_BIN", built)
    common = {"KRB5_CONFIG": str(kdc.config), "HADOOP_USER_NAME": "someone-else"}
    return lambda **env: start_server("--allow", root, env={**common, **env})


def assert_aligns(server, root):
    status = server.run_job({"inputs": [root], "records": {"format": "lines"}})
    assert status["state"] == "SUCCEEDED", status
    splits = json_of(server.get(f"/v1/jobs/{status['id']}/splits"))["splits"]
    assert [len(split["hosts"]) for split in splits] == [2] * 5
    pieces = [server.get(f"/v1/jobs/{status['id']}/splits/{n}/ranges/0/data").content for n in range(5)]
    assert all(piece.endswith(b"\n") for piece in pieces)
    assert b"".join(pieces) == LINES


def test_a_keytab_and_a_ticket_cache_outlast_their_first_tickets(start_with, kdc, root, tmp_path):
    by_keytab = start_with(KRB5_CLIENT_KTNAME=str(kdc.user_keytab), KRB5CCNAME=str(tmp_path / "own"))
    by_cache = start_with(KRB5CCNAME=str(tmp_path / "given"))
    kdc.log_in(tmp_path / "given")
    for server in [by_cache, by_keytab]:
        assert_aligns(server, root)

    time.sleep(TICKET_SECONDS + 1)
    for server in [by_cache, by_keytab]:
        before = kdc.service_tickets()
        assert_aligns(server, root)
        assert kdc.service_tickets() > before
        assert re.findall(r'operation="token".*\} (\d+)', server.get("/metrics").text) == ["1"]


def test_without_a_ticket_the_error_says_so(start_with, root, tmp_path):
    server = start_with(KRB5CCNAME=str(tmp_path / "none"))
    problem = json_of(server.post("/v1/plan", {"inputs": [root]}), status=502)
    assert problem["code"] == "storage_denied"
    assert "the Kerberos login failed: No credentials" in problem["detail"]
