"""Talks to the Java programs under src/main/java, one JSON line each way."""

import json
import select
import subprocess
from pathlib import Path
from typing import Any

from harness import INTEROP

CLASSES = INTEROP / "target" / "classes"
REPLY_TIMEOUT_SECONDS = 600


def hadoop_classpath() -> str:
    return (INTEROP / "target" / "classpath.txt").read_text().strip()


class Jvm:
    """One running main class of the package splitplan.interop."""

    def __init__(self, main_class: str, *args: str, folder: Path) -> None:
        self.log = folder / f"{main_class}.log"
        command = ["java", "-Xmx2g", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8"]
        command += [f"-Djava.io.tmpdir={folder}", f"-Dhadoop.tmp.dir={folder}"]
        command += ["-cp", f"{CLASSES}:{hadoop_classpath()}", f"splitplan.interop.{main_class}", *args]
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
