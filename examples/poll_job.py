#!/usr/bin/env python3
"""Submits a job, polls until it ends, and prints its splits as NDJSON: poll_job.py SERVER SPEC.json"""

import json
import os
import shutil
import sys
import time
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def call(url: str, body: bytes | None = None) -> Any:
    request = Request(url, body, {"Content-Type": "application/json"})
    if token := os.environ.get("SPLITPLAN_TOKEN"):
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    try:
        return urlopen(request, timeout=60)
    except HTTPError as refusal:
        sys.exit(json.load(refusal)["detail"])


def main(server: str, spec: str) -> None:
    status = json.load(call(f"{server}/v1/jobs", Path(spec).read_bytes()))
    job = f"{server}/v1/jobs/{status['id']}"
    # To wait without polling, ask for f"{job}?wait=30" and leave out the sleep.
    while not status["complete"]:
        print(status["state"], status["phase"], status["counters"], file=sys.stderr)
        time.sleep(status["poll_interval_ms"] / 1000)
        status = json.load(call(job))
    print(status["state"], file=sys.stderr)
    if not status["successful"]:
        sys.exit(status["error"]["detail"] if status.get("error") else 1)
    shutil.copyfileobj(call(f"{job}/splits?format=ndjson"), sys.stdout.buffer)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
