"""`page.py URL LISTING` pastes an HDFS listing into /ui, and prints how long the page takes to follow."""

import json
import statistics
import sys
import time
from pathlib import Path

from harness.browser import chromium, paste, tab

# From the key press to the frame after the one that shows the new plan.
SECONDS_TO_SHOW = """async (size) => {
  const [field, report] = ["max-size", "report"].map((id) => document.getElementById(id));
  const started = performance.now();
  field.value = size;
  field.dispatchEvent(new Event("input", { bubbles: true }));
  do await new Promise(requestAnimationFrame);
  while (report.classList.contains("stale"));
  await new Promise(requestAnimationFrame);
  if (!report.querySelector(".figures")) throw new Error(report.textContent);
  return (performance.now() - started) / 1000;
}"""


def main(url: str, listing: str) -> None:
    with chromium() as browser, tab(browser, url) as page:
        page.goto("/ui")
        page.wait_for_selector(".figures")
        page.get_by_role("radio", name="Listing").check()
        page.wait_for_selector("#report .empty")
        started = time.perf_counter()
        paste(page, "#listing", Path(listing).read_text())
        page.wait_for_selector(".figures")
        seconds = {"paste": [time.perf_counter() - started]}
        for planner in ("mapreduce", "combine", "spark"):
            page.select_option("#planner", planner)
            seconds[planner] = [page.evaluate(SECONDS_TO_SHOW, f"{size}m") for size in range(64, 71)]
    print(json.dumps({name: [statistics.median(times), max(times)] for name, times in seconds.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
