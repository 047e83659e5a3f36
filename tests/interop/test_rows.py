"""With `rows`, each task has the rows that real Spark reads in that partition."""

from contextlib import contextmanager

import pytest
from pyspark.sql import functions

from harness.columnar_files import random_rows, write_orc, write_parquet
from harness.server import json_of

FORMATS = ["parquet", "orc"]


@contextmanager
def settings(session, conf):
    for key, value in conf.items():
        session.conf.set(key, value)
    try:
        yield
    finally:
        for key in conf:
            session.conf.unset(key)


def rows_per_partition(spark, folder, file_format, conf):
    # Given the folder, Spark would number pieces of equal length in the order of the disk's own listing.
    files = sorted(str(file) for file in folder.glob("part-*"))
    with settings(spark.session, conf):
        frame = spark.session.read.schema("id long").load(files, format=file_format)
        partitions = frame._jdf.rdd().getNumPartitions()
        read = frame.select(functions.spark_partition_id().alias("partition"), "id").toArrow()
    numbers = read["partition"].to_pylist()
    return [numbers.count(partition) for partition in range(partitions)]


def random_conf(rng, folder):
    size = sum(file.stat().st_size for file in folder.iterdir())
    return {
        "spark.sql.files.maxPartitionBytes": str(size // rng.randint(2, 12)),
        "spark.sql.files.openCostInBytes": str(rng.choice([0, 1000, 4 << 20])),
        "spark.sql.files.minPartitionNum": "1",
    }


def assert_rows_equal_sparks(server, spark, folder, file_format, conf):
    manifest = server.plan({"planner": "spark", "inputs": [str(folder)], "rows": True, "conf": conf})
    theirs = rows_per_partition(spark, folder, file_format, conf)
    assert [split["rows"] for split in manifest["splits"]] == theirs, conf
    assert manifest["summary"]["rows"] == sum(theirs)
    assert manifest["summary"]["empty_splits"] == theirs.count(0)


@pytest.mark.parametrize("file_format", FORMATS)
def test_files_written_by_pyarrow(file_format, server, spark, rng, tmp_path):
    write = write_parquet if file_format == "parquet" else write_orc
    for case in range(3):
        folder = tmp_path / str(case)
        folder.mkdir()
        for part, count in enumerate([3000, rng.randint(1, 2000), rng.choice([0, 50])]):
            write(rng, folder / f"part-{part}.{file_format}", random_rows(rng, count))
        assert_rows_equal_sparks(server, spark, folder, file_format, random_conf(rng, folder))


@pytest.mark.parametrize("file_format", FORMATS)
def test_files_written_by_spark(file_format, server, spark, rng, tmp_path):
    small_groups = {
        "parquet.block.size": "20000",
        "orc.stripe.size": "20000",
        "orc.rows.between.memory.checks": "100",
    }
    frame = spark.session.range(0, 12_000, 1, 2).selectExpr("id", "md5(string(id)) as text")
    frame.write.options(**small_groups).save(str(tmp_path / "out"), format=file_format)
    assert_rows_equal_sparks(server, spark, tmp_path / "out", file_format, random_conf(rng, tmp_path / "out"))


def test_tune_promises_the_tasks_in_which_spark_finds_rows(server, spark, rng, tmp_path):
    for part in range(3):
        write_parquet(rng, tmp_path / f"part-{part}.parquet", random_rows(rng, 2000))
    spec = {"planner": "spark", "inputs": [str(tmp_path)], "rows": True, "tasks": 6}
    tuned = json_of(server.post("/v1/tune", spec))
    theirs = rows_per_partition(spark, tmp_path, "parquet", tuned["conf"])
    assert (tuned["splits"], tuned["empty_splits"]) == (len(theirs) - theirs.count(0), theirs.count(0))
