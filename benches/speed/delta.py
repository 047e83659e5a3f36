"""`delta.py FOLDER COUNT` writes a Delta checkpoint, and prints how long `deltalake` takes to list it."""

import json
import statistics
import sys
import time
import uuid
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable

COLUMNS = [f"column{number}" for number in range(8)]


def add_action(number: int) -> str:
    day = f"2024-{number % 12 + 1:02}-{number % 28 + 1:02}"
    bounds = {column: number * 7919 + index for index, column in enumerate(COLUMNS)}
    stats = {
        "numRecords": 1000,
        "minValues": bounds,
        "maxValues": bounds,
        "nullCount": dict.fromkeys(COLUMNS, 0),
    }
    add = {
        "path": f"day={day}/part-00000-{uuid.uuid5(uuid.NAMESPACE_OID, str(number))}-c000.snappy.parquet",
        "partitionValues": {"day": day},
        "size": 1_000_000 + number * 7919 % 100_000_000,
        "modificationTime": 1_709_285_400_000 + number,
        "dataChange": True,
        "stats": json.dumps(stats),
    }
    return json.dumps({"add": add})


def main() -> None:
    folder, count = Path(sys.argv[1]), int(sys.argv[2])
    schema = pa.schema({"day": pa.date32(), **dict.fromkeys(COLUMNS, pa.int64())})
    DeltaTable.create(folder, schema, partition_by=["day"])
    (folder / "_delta_log" / f"{1:020}.json").write_text("\n".join(map(add_action, range(count))))
    DeltaTable(folder).create_checkpoint()
    times = []
    for _ in range(5):
        started = time.perf_counter()
        files = len(DeltaTable(folder).file_uris())
        times.append(time.perf_counter() - started)
    print(json.dumps({"seconds": statistics.median(times), "files": files}))


if __name__ == "__main__":
    main()
