"""HTTPS, as OpenSSL, the command line and the Hadoop client see it."""

import json
import signal
import subprocess

import pytest
import requests

from harness.server import binary, clean_environment
from harness.waiting import eventually
from harness.word_count import planned_by, word_count


def issue(folder, name):
    """Writes cert.pem and key.pem for 127.0.0.1, and returns the file of the new CA that signed them."""
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    authority = ["-subj", f"/CN={name}", "-keyout", "ca.key", "-out", f"{name}.pem"]
    authority += ["-addext", "keyUsage=critical,keyCertSign"]
    server = ["-subj", "/CN=splitplan", "-CA", f"{name}.pem", "-CAkey", "ca.key"]
    server += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"]
    for arguments in [authority, [*server, "-keyout", "key.pem", "-out", "cert.pem"]]:
        subprocess.run([*new, *arguments], cwd=folder, check=True, capture_output=True)
    return folder / f"{name}.pem"


@pytest.fixture
def ca(tmp_path):
    return issue(tmp_path, "first")


@pytest.fixture
def https(ca, start_server, tmp_path):
    files = ["--tls-cert", f"{tmp_path}/cert.pem", "--tls-key", f"{tmp_path}/key.pem"]
    return start_server("--allow", str(tmp_path), *files)


def is_trusted(server, ca):
    with requests.Session() as http:
        http.trust_env = False
        try:
            return http.get(server.url + "/healthz", verify=str(ca), timeout=100).ok
        except requests.exceptions.SSLError:
            return False


def run(*arguments):
    return subprocess.run(
        [binary(), *map(str, arguments)], env=clean_environment(), capture_output=True, text=True, timeout=100
    )


def test_sighup_replaces_the_certificate_unless_the_files_are_bad(https, ca, tmp_path):
    old_key = (tmp_path / "key.pem").read_text()
    second = issue(tmp_path, "second")
    assert (is_trusted(https, ca), is_trusted(https, second)) == (True, False)
    https.process.send_signal(signal.SIGHUP)
    eventually(lambda: "certificate reloaded" in https.log.read_text())
    assert (is_trusted(https, ca), is_trusted(https, second)) == (False, True)

    (tmp_path / "key.pem").write_text(old_key)
    https.process.send_signal(signal.SIGHUP)
    eventually(lambda: "matching pair" in https.log.read_text())
    assert is_trusted(https, second)


def test_unusable_files_stop_the_start_and_are_named(ca, tmp_path):
    serve = ["serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path / "data"]
    for cert, key, reason in [
        ("key.pem", "key.pem", "key.pem holds no certificate"),
        ("cert.pem", "cert.pem", "cert.pem holds no private key"),
        ("missing.pem", "key.pem", "missing.pem cannot be read"),
    ]:
        refused = run(*serve, "--tls-cert", tmp_path / cert, "--tls-key", tmp_path / key)
        assert (refused.returncode, reason in refused.stderr) == (1, True), refused.stderr


def test_the_command_line_takes_a_ca_file(https, ca):
    submit = ["submit", "--server", https.url, "--wait", "--format", "json", ca]
    assert run(*submit).returncode == 1
    trusting = run(*submit, "--ca-file", ca)
    assert trusting.returncode == 0, trusting.stderr
    assert json.loads(trusting.stdout)["summary"]["files"] == 1


def test_the_hadoop_client_takes_a_ca_file(https, ca, tmp_path):
    untrusting = word_count(tmp_path, str(ca), f"{tmp_path}/out", planned_by(https.url))
    assert "splitplan.ca.file" in untrusting.stderr
    settings = {**planned_by(https.url), "splitplan.ca.file": ca}
    assert word_count(tmp_path, str(ca), f"{tmp_path}/out", settings).report()["maps"] == 1
