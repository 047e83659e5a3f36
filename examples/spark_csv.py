"""Converts uncompressed CSV with a header and quoted line breaks to Parquet, one partition a split.

spark-submit spark_csv.py SERVER INPUT OUTPUT TASKS

Spark's own reader needs `multiLine` for such a file, and then reads it in one task.
"""

import csv
import io
import json
import os
import sys
from collections.abc import Iterator
from typing import Any
from urllib.request import Request, urlopen

from pyspark.sql import SparkSession
from pyspark.sql.types import StringType, StructField, StructType


def call(url: str, body: bytes | None = None) -> Any:
    request = Request(url, body, {"Content-Type": "application/json"})
    if token := os.environ.get("SPLITPLAN_TOKEN"):
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    return urlopen(request, timeout=60)


def read_csv(url: str) -> Iterator[list[str]]:
    with call(url) as response:
        yield from csv.reader(io.TextIOWrapper(response, encoding="utf-8", newline=""))


def read_split(split: str) -> Iterator[list[str | None]]:
    for number in range(len(json.load(call(split))["ranges"])):
        for row in read_csv(f"{split}/ranges/{number}/data"):
            # As in Spark, a blank line is no row and an empty field is null.
            if row:
                yield [field or None for field in row]


def main(server: str, source: str, output: str, tasks: str) -> None:
    records = {"format": "csv", "header": True}
    spec = {"inputs": [source], "planner": "balanced", "tasks": int(tasks), "records": records}
    status = json.load(call(f"{server}/v1/jobs", json.dumps(spec).encode()))
    job = f"{server}/v1/jobs/{status['id']}"
    while not status["complete"]:
        status = json.load(call(f"{job}?wait=30"))
    if not status["successful"]:
        sys.exit(f"{status['state']}: {status.get('error')}")
    splits = [f"{job}/splits/{index}" for index in range(status["summary"]["splits"])]
    if not splits:
        sys.exit(f"{source} has no rows")

    columns = next(read_csv(f"{splits[0]}/ranges/0/data?header=true"))
    schema = StructType([StructField(name, StringType()) for name in columns])
    spark = SparkSession.builder.appName("splitplan CSV").getOrCreate()
    rows = spark.sparkContext.parallelize(splits, len(splits)).flatMap(read_split)
    spark.createDataFrame(rows, schema).write.parquet(output)


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
