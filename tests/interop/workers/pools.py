"""Reads a CSV file in 8 tasks, with a pool and with Dask, and prints each task's rows: pools.py FILE"""

import csv
import json
import multiprocessing
import sys

import dask.bag
import splitplan


def read(split: splitplan.Split) -> list[dict[str, str]]:
    return [row for file in split.open("rt") for row in csv.DictReader(file)]


def main(source: str) -> None:
    plan = splitplan.plan(source, tasks=8, records={"format": "csv", "header": True})
    # A spawned process has only what was pickled for it.
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        pooled = pool.map(read, plan)
    bag = dask.bag.from_sequence(plan, npartitions=len(plan))  # type: ignore[no-untyped-call]
    dasked = bag.map(read).compute(scheduler="processes", num_workers=2)
    json.dump({"package": splitplan.__file__, "pool": pooled, "dask": dasked}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
