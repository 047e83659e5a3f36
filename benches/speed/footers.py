"""`footers.py FOLDER COUNT` writes Parquet files, and prints a `read_metadata` loop's seconds and rows."""

import io
import json
import statistics
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet


def main() -> None:
    folder, count = Path(sys.argv[1]), int(sys.argv[2])
    table = pa.table({f"column{number}": [f"{number}-{row}" for row in range(200)] for number in range(8)})
    file = io.BytesIO()
    pyarrow.parquet.write_table(table, file, row_group_size=100)
    paths = [str(folder / f"part-{number:05}.parquet") for number in range(count)]
    for path in paths:
        Path(path).write_bytes(file.getvalue())
    times = []
    for _ in range(5):
        started = time.perf_counter()
        rows = sum(pyarrow.parquet.read_metadata(path).num_rows for path in paths)
        times.append(time.perf_counter() - started)
    print(json.dumps({"seconds": statistics.median(times), "rows": rows}))


if __name__ == "__main__":
    main()
