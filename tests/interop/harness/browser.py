"""Headless Chromium, which may talk to the server under test and to nothing else."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import Browser, ConsoleMessage, Page, Request, expect, sync_playwright

from harness.server import TIMEOUT_SECONDS

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
]


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        raise RuntimeError("Install Chromium, and put it on PATH.")
    expect.set_options(timeout=TIMEOUT_SECONDS * 1000 / 2)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@contextmanager
def tab(browser: Browser, url: str, **options: Any) -> Iterator[Page]:
    """A fresh tab at `url`. It fails on a script error, a breach of policy or an outside request."""
    faults: list[str] = []

    def check_message(message: ConsoleMessage) -> None:
        # The browser also logs each 4xx answer, which tests cause on purpose.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def check_request(request: Request) -> None:
        if not request.url.startswith((f"{url}/", "data:", "blob:")):
            faults.append(request.url)

    with browser.new_context(base_url=url, **options) as context:
        context.set_default_timeout(TIMEOUT_SECONDS * 1000 / 2)
        context.on("console", check_message)
        context.on("request", check_request)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        yield context.new_page()
    assert faults == []


def paste(page: Page, selector: str, text: str) -> None:
    """Through the real clipboard."""
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.locator(selector).press("ControlOrMeta+V")
