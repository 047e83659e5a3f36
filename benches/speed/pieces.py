"""Counts the rows of a gzipped CSV file: whole, or planned by a server and read by two processes."""

import csv
import gzip
import multiprocessing
import sys
from typing import TextIO

import splitplan


def count_rows(text: TextIO) -> int:
    return sum(1 for _ in csv.DictReader(text))


def count_split(split: splitplan.Split) -> int:
    return sum(map(count_rows, split.open("rt")))


def main(path: str, server: str | None = None) -> int:
    if server is None:
        with gzip.open(path, "rt", newline="") as text:
            return count_rows(text)
    plan = splitplan.plan(path, tasks=2, records={"format": "csv", "header": True}, server=server)
    with multiprocessing.Pool(2) as pool:
        return sum(pool.map(count_split, plan))


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
