"""Asks real Spark how it would partition a scan."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from pyspark.errors import IllegalArgumentException
from pyspark.sql import SparkSession

from harness import Json
from harness.jvm import CLASSES


class Spark:
    def __init__(self, folder: Path) -> None:
        os.environ["PYSPARK_PYTHON"] = sys.executable
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        # Two cores make Spark's default parallelism the 2 that splitplan assumes when none is given.
        self.session = (
            SparkSession.builder.master("local[2]")
            .config("spark.driver.extraClassPath", str(CLASSES))
            .config("spark.driver.extraJavaOptions", "-Dfile.encoding=UTF-8")
            .config("spark.hadoop.fs.described.impl", "splitplan.interop.DescribedFileSystem")
            .config("spark.local.dir", str(folder))
            .config("spark.log.level", "ERROR")
            .config("spark.sql.sources.parallelPartitionDiscovery.threshold", 1_000_000)
            .config("spark.sql.warehouse.dir", str(folder / "warehouse"))
            .config("spark.ui.enabled", False)
            .config("spark.ui.showConsoleProgress", False)
            .getOrCreate()
        )

    def plan(self, spec: Json) -> Json:
        """The `splits` of a scan in partition order, or Spark's `error`."""
        conf = spec.get("conf", {})
        options = {key: value for key, value in conf.items() if "." not in key}
        settings = {key: value for key, value in conf.items() if "." in key}
        reader = self.session.read.schema("value string").options(**options)
        try:
            for key, value in settings.items():
                self.session.conf.set(key, value)
            frame = reader.load(self._paths(spec), format=spec.get("file_format", _text_source(options)))
            scan = frame._jdf.queryExecution().sparkPlan().collectLeaves().head()
            partitions = _items(scan.inputRDD().filePartitions())
        except IllegalArgumentException as refusal:
            return {"error": f"IllegalArgumentException: {refusal}"}
        finally:
            for key in settings:
                self.session.conf.unset(key)
        return {"splits": [_split(partition) for partition in partitions]}

    def _paths(self, spec: Json) -> list[str]:
        if "inputs" in spec:
            return list(spec["inputs"])
        jvm: Any = self.session.sparkContext._jvm
        jvm.splitplan.interop.DescribedFileSystem.describe(json.dumps(spec))
        return [f"described:{file['path']}" for file in spec["files"]]

    def close(self) -> None:
        self.session.stop()


def _text_source(options: Json) -> str:
    """The source that takes these read options."""
    names = {name.lower() for name in options}
    return "xml" if "rowtag" in names else "csv" if "multiline" in names else "text"


def _items(scala_sequence: Any) -> list[Any]:
    return [scala_sequence.apply(index) for index in range(scala_sequence.size())]


def _split(partition: Any) -> Json:
    ranges = [
        {
            "path": piece.toPath().toString().removeprefix("described:"),
            "start": piece.start(),
            "length": piece.length(),
        }
        for piece in partition.files()
    ]
    return {
        "index": partition.index(),
        "length": sum(piece["length"] for piece in ranges),
        "hosts": list(partition.preferredLocations()),
        "cached_hosts": [],
        "ranges": ranges,
    }
