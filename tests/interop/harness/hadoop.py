"""Asks real Hadoop what it would do."""

import base64
from pathlib import Path

from harness import Json
from harness.jvm import Jvm


class Hadoop:
    def __init__(self, folder: Path) -> None:
        self._jvm = Jvm("Oracle", folder=folder)

    def plan(self, spec: Json) -> Json:
        """`splits` in task order, `planned` in getSplits' order and the staging files' `sha256`; or `error`.

        Sizes in the spec must be plain numbers, as Hadoop wants them.
        """
        answer: Json = self._jvm.call("plan", spec=spec)
        return answer

    def read_lines(self, spec: Json) -> list[list[bytes]]:
        """The lines that each map task would be given."""
        tasks = self._jvm.call("read_lines", spec=spec)
        return [[base64.b64decode(line) for line in lines] for lines in tasks]

    def read_sites(self, files: list[Path]) -> dict[str, str]:
        """The settings of site files, read in order."""
        settings: dict[str, str] = self._jvm.call("read_sites", files=[str(file) for file in files])
        return settings

    def read_staging(self, folder: Path) -> Json:
        """The `splits` and `conf` that Hadoop finds in a staging folder."""
        answer: Json = self._jvm.call("read_staging", folder=str(folder))
        return answer

    def close(self) -> None:
        self._jvm.close()
