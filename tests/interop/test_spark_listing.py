"""Spark's listing options and its partition errors, against Spark."""

import os
import re
from datetime import UTC, datetime

import pytest
from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]
from pyspark.errors import PySparkException

NOON = datetime(2026, 7, 1, 12, tzinfo=UTC).timestamp()
IGNORED = "ignoredPathSegmentRegex"
ZONE = "spark.sql.session.timeZone"
NAMES = [
    *["a.csv", "b.txt", "7", "_c.csv", ".d.csv", "tmp-e.csv", "_metadata", "_k=v.csv", "f._COPYING_"],
    *["sub/g.csv", "_sub/h.csv", "tmp-sub/i.csv", "_metadata_dir/j.csv"],
]


def write(root, names):
    """Each file is an hour newer than the one before."""
    for index, name in enumerate(names):
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"x" * (index + 1))
        os.utime(path, (NOON + 3600 * index,) * 2)


def by_spark(spark, inputs, conf):
    """The paths that a scan reads, or the name of its error."""
    settings = {key: value for key, value in conf.items() if key.startswith("spark.")}
    options = {key: value for key, value in conf.items() if key not in settings}
    try:
        for key, value in settings.items():
            spark.session.conf.set(key, value)
        frame = spark.session.read.schema("value string").options(**options).text(inputs)
        scan = frame._jdf.queryExecution().sparkPlan().collectLeaves().head()
        tasks = scan.inputRDD().filePartitions()
        return sorted(
            file.toPath().toString() for n in range(tasks.size()) for file in tasks.apply(n).files()
        )
    except (PySparkException, Py4JJavaError) as refusal:
        return re.findall(r"\[([A-Z_]+)\]", str(refusal))[0]
    finally:
        for key in settings:
            spark.session.conf.unset(key)


def by_splitplan(server, inputs, conf):
    manifest = server.plan({"planner": "spark", "inputs": inputs, "conf": conf})
    for warning in manifest["warnings"]:
        if warning["code"] == "conflicting_partitions":
            return re.findall(r"Spark throws ([A-Z_]+)", warning["message"])[0]
    return sorted(piece["path"] for split in manifest["splits"] for piece in split["ranges"])


@pytest.mark.parametrize(
    "conf",
    [
        {"pathGlobFilter": "*.csv"},
        {"PathGlobFilter": "{a,g}.*", "recursiveFileLookup": "true"},
        {"pathGlobFilter": "\\d"},
        {"recursiveFileLookup": "true"},
        {IGNORED: "", "recursiveFileLookup": "true"},
        {f"spark.sql.files.{IGNORED}": "^tmp-|\\.txt$", "recursiveFileLookup": "true"},
        {f"spark.sql.files.{IGNORED}": "csv", IGNORED: "^\\."},
        {"modifiedAfter": "2026-07-01T13:00:00", ZONE: "UTC"},
        {"modifiedBefore": "2026-07-01 14:0:0.000001", ZONE: "UTC"},
        {"modifiedAfter": "2026-07-01T17:30:00", ZONE: "Europe/Paris"},
        {"modifiedBefore": "2026-07-01T10:30:00Z", ZONE: "Europe/Paris", "timeZone": "GMT-03:00"},
        {"modifiedAfter": "2026-07-01T00:30:00", ZONE: "PST"},
        {"modifiedAfter": "2026-07", "modifiedBefore": "2026-07-01T14", ZONE: "UTC"},
    ],
    ids=str,
)
def test_options(conf, tmp_path, server, spark):
    write(tmp_path, NAMES)
    expected = by_spark(spark, [str(tmp_path)], conf)
    assert isinstance(expected, list)
    assert expected
    assert by_splitplan(server, [str(tmp_path)], conf) == expected


@pytest.mark.parametrize(
    ("names", "inputs", "conf"),
    [
        (["b=0/p", "b=1/c=1/p"], [""], {}),
        (["b=0/p", "c=1/p"], [""], {"pathGlobFilter": "q"}),
        (["b=0/p", "B=1/p"], [""], {}),
        (["b=0/p", "B=1/p"], [""], {"spark.sql.caseSensitive": "true"}),
        (["b=0/p", "plain/p"], [""], {}),
        (["b=0/p", "plain/p"], [""], {"spark.sql.files.ignoreInvalidPartitionPaths": "true"}),
        (["x/b=0/p", "y/b=1/p"], ["x", "y"], {}),
        (["x/b=0/p", "y/b=1/p"], [""], {"ignoreInvalidPartitionPaths": "true"}),
        (["b=/p"], [""], {}),
        (["=1/p"], [""], {}),
        (["b=0/p", "b=1/p"], ["", ""], {}),
        (["b=0/c=0/p", "b=1/c=1/p"], ["b=0", "b=1"], {}),
        (["b=0/c=0/p", "b=1/c=1/p"], ["b=0", "b=1"], {"basePath": ""}),
        (["b=0/p", "b=0/sub/q"], ["b=0"], {"basePath": ""}),
        (["b=0/p", "b=0/sub/q"], ["b=0"], {}),
    ],
    ids=str,
)
def test_partitions(names, inputs, conf, tmp_path, server, spark):
    write(tmp_path, names)
    inputs = [str(tmp_path / name) for name in inputs]
    conf = {key: str(tmp_path / value) if key == "basePath" else value for key, value in conf.items()}
    assert by_splitplan(server, inputs, conf) == by_spark(spark, inputs, conf)
