"""No request that schemathesis derives from the OpenAPI spec gets a 5xx or a reply outside the spec."""

import subprocess

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]


def test_replies_keep_to_the_spec(start_server, rng, tmp_path):
    # With no --allow, no generated path or URL can make the server touch storage.
    server = start_server("--max-splits", "10000", "--max-wait", "1s")
    command = ["schemathesis", "run", f"{server.url}/openapi.json", "--checks", ",".join(CHECKS)]
    command += ["--max-examples", "50", "--seed", str(rng.randrange(1 << 32)), "--request-timeout", "30"]
    command += ["--suppress-health-check", "all", "--no-color"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    print(finished.stdout, finished.stderr)
    assert finished.returncode == 0
