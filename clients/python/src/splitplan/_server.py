"""Talks to a splitplan server. Every request that is sent here is safe to repeat."""

import json
import os
import ssl
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse, IncompleteRead
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from splitplan._errors import Json, SplitplanError

CHUNK_BYTES = 1 << 20
# Longer than any `?wait=` that this package asks for.
SOCKET_TIMEOUT_SECONDS = 120
FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 2.0
TRANSIENT_STATUSES = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
# A proxy's way of saying that the server behind it is restarting.
GATEWAY_STATUSES = (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)
NETWORK_FAULTS = (OSError, HTTPException)


@dataclass(frozen=True)
class Server:
    url: str
    token: str | None = field(repr=False)
    # The CA file's text, so that a worker needs no copy of the file.
    certificates: str | None = field(repr=False)
    retry_seconds: float

    @classmethod
    def at(
        cls, url: str, token: str | None, ca_file: str | os.PathLike[str] | None, retry_seconds: float
    ) -> "Server":
        if not url.startswith(("http://", "https://")):
            raise ValueError(f"{url!r} is not a server's address. Give a URL such as http://127.0.0.1:8080.")
        token = (token or os.environ.get("SPLITPLAN_TOKEN", "")).strip()
        if not (token.isascii() and token.isprintable()):
            raise ValueError("The token has characters that a header cannot carry. Check it.")
        ca_file = ca_file or os.environ.get("SPLITPLAN_CA_FILE")
        # Only the comments between certificates can be other than ASCII.
        certificates = Path(ca_file).read_text("ascii", errors="ignore") if ca_file else None
        return cls(url.rstrip("/"), token or None, certificates, retry_seconds)

    def call(self, route: str, body: Json | None = None, headers: Mapping[str, str] | None = None) -> Json:
        """The answer to a GET, or to a POST if there is a `body`."""
        data = None if body is None else json.dumps(body).encode()
        retries = _Retries(self)
        while True:
            try:
                with self._open(route, data, headers or {}) as response:
                    text = response.read()
            except NETWORK_FAULTS as fault:
                retries.pause_after(fault)
                continue
            try:
                answer: Json = json.loads(text)
            except ValueError:
                raise self.not_splitplan(response.status) from None
            return answer

    def download(self, route: str) -> Iterator[bytes]:
        """The body of a route that never changes. If it breaks off, it goes on from where it was."""
        received = 0
        retries = _Retries(self)
        while True:
            try:
                with self._open(route, None, {"Range": f"bytes={received}-"} if received else {}) as response:
                    repeated = 0 if response.status == HTTPStatus.PARTIAL_CONTENT else received
                    for chunk in _chunks(response):
                        fresh = chunk[repeated:]
                        repeated -= len(chunk) - len(fresh)
                        if fresh:
                            received += len(fresh)
                            yield fresh
                            retries = _Retries(self)
                    return
            except NETWORK_FAULTS as fault:
                retries.pause_after(fault)

    def _open(self, route: str, data: bytes | None, headers: Mapping[str, str]) -> HTTPResponse:
        request = Request(self.url + route, data, {"Content-Type": "application/json", **headers})
        if self.token:
            request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        context = _tls_context(self.certificates) if self.url.startswith("https:") else None
        response: HTTPResponse = urlopen(request, timeout=SOCKET_TIMEOUT_SECONDS, context=context)
        return response

    def not_splitplan(self, status: int) -> SplitplanError:
        detail = f"{self.url} answered {status}, and not as splitplan does. Check `server`."
        return SplitplanError("server_unreachable", detail)


@cache
def _tls_context(certificates: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if certificates is not None:
        try:
            context.load_verify_locations(cadata=certificates)
        except (ssl.SSLError, ValueError):
            raise ValueError("The CA file holds no certificate. Give one in PEM format.") from None
    return context


def _chunks(response: HTTPResponse) -> Iterator[bytes]:
    while chunk := response.read(CHUNK_BYTES):
        yield chunk
    # `read(n)` takes a closed connection for the end of the body.
    if response.length:
        raise IncompleteRead(b"", response.length)


class _Retries:
    """Waits out a server that is busy or restarting, for `retry_seconds` from the first fault."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._deadline: float | None = None
        self._pause = FIRST_PAUSE_SECONDS

    def pause_after(self, fault: Exception) -> None:
        """Returns when it is time to try again, or raises what `fault` means."""
        error, is_transient = self._diagnose(fault)
        if self._deadline is None:
            self._deadline = time.monotonic() + self._server.retry_seconds
        if not is_transient or time.monotonic() >= self._deadline:
            raise error from None
        time.sleep(self._pause)
        self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS)

    def _diagnose(self, fault: Exception) -> tuple[SplitplanError, bool]:
        if isinstance(fault, HTTPError):
            try:
                with fault:
                    return SplitplanError.from_problem(json.load(fault)), fault.code in TRANSIENT_STATUSES
            except (ValueError, KeyError, TypeError, *NETWORK_FAULTS):
                return self._server.not_splitplan(fault.code), fault.code in GATEWAY_STATUSES
        cause = fault.reason if isinstance(fault, URLError) else fault
        is_untrusted = isinstance(cause, ssl.SSLCertVerificationError)
        if is_untrusted:
            fix = "Give the certificate of its authority as `ca_file`, or in SPLITPLAN_CA_FILE."
        else:
            fix = "Start a server there with `splitplan serve`, or correct `server`."
        detail = f"No whole answer came from {self._server.url}: {cause}. {fix}"
        return SplitplanError("server_unreachable", detail), not is_untrusted
