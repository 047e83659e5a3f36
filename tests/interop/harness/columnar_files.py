"""Random Parquet, ORC and Avro files, written by pyarrow and fastavro."""

import random
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet

from harness import Json

ORC_CODECS = ["uncompressed", "zlib", "snappy", "lz4", "zstd"]
AVRO_CODECS = ["null", "deflate", "bzip2", "xz"]
AVRO_SCHEMA = {
    "type": "record",
    "name": "Row",
    "fields": [
        {"name": "kind", "type": "string"},
        {"name": "id", "type": "long"},
        {"name": "text", "type": ["null", "string"]},
        {"name": "tags", "type": {"type": "array", "items": "long"}},
    ],
}
ARROW_SCHEMA = pa.schema(
    [("kind", pa.string()), ("id", pa.int64()), ("text", pa.string()), ("tags", pa.list_(pa.int64()))]
)


def random_rows(rng: random.Random, count: int) -> list[Json]:
    return [
        {
            "kind": rng.choice("abc"),
            "id": index,
            "text": rng.choice([None, rng.randbytes(rng.randint(0, 40)).hex()]),
            "tags": list(range(rng.randint(0, 3))),
        }
        for index in range(count)
    ]


def write_parquet(rng: random.Random, path: Path, rows: list[Json]) -> None:
    """Row groups of uneven sizes, some of them empty."""
    table = pa.Table.from_pylist(rows, ARROW_SCHEMA)
    cuts = sorted(rng.randint(0, len(rows)) for _ in range(rng.choice([0, 2, 20])))
    with pyarrow.parquet.ParquetWriter(
        path,
        ARROW_SCHEMA,
        compression=rng.choice(["none", "snappy", "gzip", "zstd"]),
        use_dictionary=rng.random() < 0.5,
        write_page_index=rng.random() < 0.5,
        data_page_version=rng.choice(["1.0", "2.0"]),
        data_page_size=rng.choice([512, 1 << 20]),
    ) as writer:
        for start, end in zip([0, *cuts], [*cuts, len(rows)], strict=True):
            writer.write_table(table.slice(start, end - start))


def write_orc(rng: random.Random, path: Path, rows: list[Json]) -> None:
    pyarrow.orc.write_table(
        pa.Table.from_pylist(rows, ARROW_SCHEMA),
        path,
        compression=rng.choice(ORC_CODECS),
        stripe_size=rng.choice([1024, 1 << 26]),
        batch_size=rng.choice([100, 700]),
    )


def write_avro(rng: random.Random, path: Path, rows: list[Json], codec: str) -> None:
    with path.open("wb") as file:
        fastavro.writer(file, AVRO_SCHEMA, rows, codec=codec, sync_interval=rng.choice([1, 500, 16_000]))
