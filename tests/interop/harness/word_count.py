"""Runs a MapReduce word count, as `hadoop jar` would."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import REPOSITORY, Json
from harness.jvm import SHADED_HADOOP, java_command
from harness.server import clean_environment

CLIENT_JAR = REPOSITORY / "clients" / "hadoop" / "target" / "splitplan-hadoop.jar"


def planned_by(url: str) -> dict[str, str]:
    """The settings that hand a job's planning to splitplan."""
    return {"mapreduce.job.inputformat.class": "splitplan.hadoop.SplitplanInputFormat", "splitplan.url": url}


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    def report(self) -> Json:
        """The `id`, task counts and `conf` of a job that must have succeeded."""
        assert self.status == 0, self.stderr[-4000:]
        report: Json = json.loads(self.stdout)
        return report


def word_count(
    folder: Path,
    inputs: str,
    output: str,
    settings: Mapping[str, object],
    *,
    site: Path | None = None,
    env: Mapping[str, str] | None = None,
    hadoop: Path = SHADED_HADOOP,
    launcher: Sequence[str] = (),
) -> Outcome:
    """Under LocalJobRunner, unless a `site` file names a cluster."""
    command = [*launcher, *java_command("WordCount", folder, hadoop), "-libjars", str(CLIENT_JAR)]
    command += ["-conf", str(site)] if site else [f"-Dmapreduce.jobtracker.staging.root.dir={folder}/staging"]
    command += ["-Dmapreduce.client.completion.pollinterval=200", "-Dmapreduce.task.io.sort.mb=8"]
    command += [f"-D{key}={value}" for key, value in settings.items()]
    finished = subprocess.run(
        [*command, inputs, output],
        cwd=folder,
        env={**clean_environment(), **(env or {})},
        capture_output=True,
        text=True,
        timeout=900,
    )
    return Outcome(finished.returncode, finished.stdout, finished.stderr)
