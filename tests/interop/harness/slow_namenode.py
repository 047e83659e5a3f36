"""A NameNode that keeps jobs running, and never gives the same answer twice."""

import itertools
import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import Json


class SlowNameNode:
    """Its file grows with each call, so a job that was planned twice shows which plan was kept."""

    def __init__(self, delay_seconds: float = 0) -> None:
        self.open = threading.Event()
        self.open.set()
        self.calls = 0
        lengths = itertools.count(1001)
        namenode = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                status = {"pathSuffix": "", "type": "FILE", "length": next(lengths)}
                body = json.dumps({"FileStatus": {**status, "blockSize": 4096, "modificationTime": 1}})
                namenode.calls += 1
                time.sleep(delay_seconds)
                namenode.open.wait()
                with suppress(OSError):
                    self.send_response(200)
                    self.send_header("Content-Length", str(len(body)))
                    self.end_headers()
                    self.wfile.write(body.encode())

            def log_message(self, format: str, *args: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.prefix = f"webhdfs://127.0.0.1:{self._server.server_port}/"
        self.spec: Json = {
            "inputs": [self.prefix + "file"],
            "conf": {"splitplan.hdfs.block.locations": False},
        }

    def close(self) -> None:
        self.open.set()
        self._server.shutdown()
        self._server.server_close()
