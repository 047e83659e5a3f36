"""Pieces of Avro and Parquet files are files that stock readers open, with each row exactly once."""

import base64
import io
from pathlib import Path

import fastavro
import pyarrow.parquet
import pytest

from harness.columnar_files import AVRO_CODECS, random_rows, write_avro, write_parquet


def planned_ranges(server, path, tasks, **records):
    manifest = server.plan({"planner": "balanced", "tasks": tasks, "inputs": [str(path)], "records": records})
    return sorted(
        (each for split in manifest["splits"] for each in split["ranges"]), key=lambda each: each["start"]
    )


def piece(planned):
    stored = Path(planned["path"].removeprefix("file:")).read_bytes()
    body = stored[planned["start"] : planned["start"] + planned["length"]]
    return base64.b64decode(planned["head"]) + body + base64.b64decode(planned["tail"])


@pytest.mark.parametrize("codec", AVRO_CODECS)
def test_fastavro_reads_each_piece(codec, server, rng, tmp_path):
    rows, path = random_rows(rng, 1500), tmp_path / "rows.avro"
    write_avro(rng, path, rows, codec)
    for tasks in [2, rng.randint(3, 40)]:
        ranges = planned_ranges(server, path, tasks, format="avro")
        assert len(ranges) > 1
        assert [row for each in ranges for row in fastavro.reader(io.BytesIO(piece(each)))] == rows


def test_pyarrow_reads_each_piece_and_its_row_groups(server, rng, tmp_path):
    for case in range(12):
        rows, path = random_rows(rng, 1000), tmp_path / f"{case}.parquet"
        write_parquet(rng, path, rows)
        whole, read = pyarrow.parquet.ParquetFile(path), []
        ranges = planned_ranges(server, path, rng.randint(1, 12), format="parquet", standalone=True)
        for each in ranges:
            alone = pyarrow.parquet.ParquetFile(io.BytesIO(piece(each)))
            assert alone.read().equals(whole.read_row_groups(each["row_groups"]), check_metadata=True)
            assert alone.metadata.num_rows == each["rows"]
            for group in range(alone.num_row_groups):
                column = alone.metadata.row_group(group).column(0)
                assert not column.has_offset_index
                assert not column.has_column_index
            read += alone.read().to_pylist()
        assert read == rows
        assert [number for each in ranges for number in each["row_groups"]] == list(
            range(whole.num_row_groups)
        )


def test_spark_filters_pieces_of_a_file_that_had_indexes_and_bloom_filters(server, spark, tmp_path):
    """Under a filter, Parquet's Java reader follows every pointer that a footer holds."""
    options = {"parquet.block.size": "20000", "parquet.bloom.filter.enabled": "true"}
    options["parquet.bloom.filter.max.bytes"] = "2048"
    frame = spark.session.range(0, 6000, 1, 1).selectExpr("id", "md5(string(id)) as text")
    frame.write.options(**options).parquet(str(tmp_path / "whole"))
    ranges = planned_ranges(server, tmp_path / "whole", 4, format="parquet", standalone=True)
    assert len(ranges) == 4
    (tmp_path / "pieces").mkdir()
    for number, each in enumerate(ranges):
        (tmp_path / "pieces" / f"{number}.parquet").write_bytes(piece(each))
    pieces = spark.session.read.parquet(str(tmp_path / "pieces"))
    assert sorted(pieces.select("id").toArrow()["id"].to_pylist()) == list(range(6000))
    assert sorted(row.id for row in pieces.where("id in (1, 2500, 5999)").collect()) == [1, 2500, 5999]
