"""A reverse proxy on loopback, to put TLS or a fault in front of a real server."""

import ssl
import subprocess
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import requests

from harness.server import TIMEOUT_SECONDS

# Sees a request's path and query. Returns a status and a body to answer with, or None to let it through.
Intercept = Callable[[str, dict[str, str]], tuple[int, bytes] | None]


class Gateway:
    def __init__(self, upstream: str, intercept: Intercept, *, tls_folder: Path | None = None) -> None:
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                target = urlsplit(self.path)
                status, body = intercept(target.path, dict(parse_qsl(target.query))) or self.forward()
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def forward(self) -> tuple[int, bytes]:
                with requests.Session() as http:
                    http.trust_env = False
                    response = http.get(upstream + self.path, timeout=TIMEOUT_SECONDS)
                return response.status_code, response.content

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.authority = f"127.0.0.1:{self._server.server_port}"
        if tls_folder:
            self._server.socket = _tls(tls_folder).wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def _tls(folder: Path) -> ssl.SSLContext:
    """Serves a new self-signed certificate for 127.0.0.1, which it leaves in `folder` as ca.pem."""
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=gateway"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"]
    subprocess.run([*command, "-keyout", "key.pem", "-out", "ca.pem"], cwd=folder, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "ca.pem", folder / "key.pem")
    return context
