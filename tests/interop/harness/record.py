"""Rewrites the recorded cases that `cargo test` reads. Run it as `tests/interop/run --record`."""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from random import Random

from harness import INTEROP, REPOSITORY, Json
from harness.cases import expectation
from harness.hadoop import Hadoop
from harness.hash_order_specs import hash_order_specs
from harness.spark import Spark
from harness.specs import RANDOM_SPEC

CASES_PER_PLANNER = 120


def write_cases(file: Path, specs: Iterable[Json], ask_engine: Callable[[Json], Json]) -> None:
    cases = [{"spec": spec, "expect": expectation(spec, ask_engine(spec))} for spec in specs]
    lines = [json.dumps(case, ensure_ascii=False, separators=(",", ":")) + "\n" for case in cases]
    file.write_text("".join(lines), encoding="utf-8")
    print(f"{file}: {len(cases)} cases")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--specs", type=int, default=CASES_PER_PLANNER, help="cases for each Hadoop planner")
    parser.add_argument("--spark-specs", type=int, default=CASES_PER_PLANNER, help="cases for Spark")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=Path, default=REPOSITORY / "tests" / "cases", help="their folder")
    options = parser.parse_args()

    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Hadoop(Path(folder))) as hadoop,
        closing(Spark(Path(folder))) as spark,
    ):

        def ask_engine(spec: Json) -> Json:
            return spark.plan(spec) if spec["planner"] == "spark" else hadoop.plan(spec)

        for planner, random_spec in RANDOM_SPEC.items():
            rng = Random(f"{options.seed} {planner}")
            count = options.spark_specs if planner == "spark" else options.specs
            # Large clusters make long lines, so they have a file of their own.
            specs = [random_spec(rng, 0.0) for _ in range(count)]
            write_cases(options.cases / f"{planner}.ndjson", specs, ask_engine)
        large_clusters = hash_order_specs(Random(options.seed))
        write_cases(INTEROP / "recorded" / "large-clusters.ndjson", large_clusters, ask_engine)


if __name__ == "__main__":
    main()
