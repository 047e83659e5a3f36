"""Talks to the Java programs under src/main/java, one JSON line each way."""

import json
import select
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness import INTEROP

CLASSES = INTEROP / "target" / "classes"
# Files that each hold a classpath.
SHADED_HADOOP = INTEROP / "target" / "classpath.txt"
UNSHADED_HADOOP = INTEROP / "yarn" / "target" / "classpath.txt"
REPLY_TIMEOUT_SECONDS = 600


def java_command(main_class: str, folder: Path, hadoop: Path) -> list[str]:
    """Runs a class of the package splitplan.interop, with its temporary files in `folder`."""
    # These JVMs spend their time starting, which the quick compiler alone does sooner.
    command = ["java", "-Xmx2g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8"]
    command += [f"-Djava.io.tmpdir={folder}", f"-Dhadoop.tmp.dir={folder}"]
    # YARN's web applications use Guice, which reflects into the JDK.
    command += ["--add-opens=java.base/java.lang=ALL-UNNAMED"]
    return [*command, "-cp", f"{CLASSES}:{hadoop.read_text().strip()}", f"splitplan.interop.{main_class}"]


class Jvm:
    """One running program that answers commands."""

    def __init__(
        self,
        main_class: str,
        *args: str,
        folder: Path,
        hadoop: Path = SHADED_HADOOP,
        launcher: Sequence[str] = (),
    ) -> None:
        self.log = folder / f"{main_class}.log"
        command = [*launcher, *java_command(main_class, folder, hadoop), *args]
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
            )

    def call(self, command: str, **arguments: object) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None
        assert replies is not None
        requests.write(json.dumps({"command": command, **arguments}).encode() + b"\n")
        requests.flush()
        if not select.select([replies], [], [], REPLY_TIMEOUT_SECONDS)[0]:
            self._process.kill()
        line = replies.readline()
        reply = json.loads(line) if line else {"failure": "the JVM ended or timed out"}
        if "failure" in reply:
            log_tail = self.log.read_text(errors="replace")[-4000:]
            raise RuntimeError(f"{command}: {reply['failure']}\n{self.log} ends with:\n{log_tail}")
        return reply["result"]

    def close(self) -> None:
        try:
            self._process.communicate(timeout=60)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
