"""Counts the rows of a gzipped CSV file: whole, or with one process for each split of a manifest."""

import base64
import csv
import gzip
import io
import json
import multiprocessing
import sys
from pathlib import Path
from typing import IO, Any


def count_rows(compressed: IO[bytes]) -> int:
    with gzip.open(compressed, "rt", newline="") as text:
        return sum(1 for _ in csv.DictReader(text))


def count_piece(path: str, piece: dict[str, Any]) -> int:
    with Path(path).open("rb") as file:
        file.seek(piece["start"])
        middle = file.read(piece["length"])
    return count_rows(io.BytesIO(base64.b64decode(piece["head"]) + middle + base64.b64decode(piece["tail"])))


def main(path: str, manifest: str | None = None) -> int:
    if manifest is None:
        with Path(path).open("rb") as file:
            return count_rows(file)
    splits = json.loads(Path(manifest).read_text())["splits"]
    with multiprocessing.Pool(len(splits)) as pool:
        return sum(
            pool.starmap(count_piece, [(path, piece) for split in splits for piece in split["ranges"]])
        )


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
