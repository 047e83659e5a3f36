"""splitplan finds the same files in a real folder as the engines do."""

import pytest

from harness.comparison import assert_same_plan
from harness.server import json_of
from harness.specs import IGNORE_SUBDIRS, RECURSIVE

NAMES = [
    *["flat/a.txt", "flat/b.gz", "flat/a b.csv", "flat/x[1].csv", "flat/日志.csv", "flat/50%25.txt"],
    *["flat/_SUCCESS", "flat/.crc", "flat/_k=v", "flat/c.txt._COPYING_", "flat/_metadata"],
    *["nested/top.txt", "nested/sub/one.txt", "nested/sub/deep/two.txt", "nested/_tmp/three.txt"],
    *["days/d=01/p0", "days/d=02/p0", "days/d=10/p0", "days/d=10/_SUCCESS"],
]


@pytest.fixture
def tree(tmp_path):
    # No two lengths are equal, so task order does not depend on the order in which the disk lists.
    for number, name in enumerate(NAMES):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"x" * (number + 1))
    return tmp_path


@pytest.mark.parametrize(
    ("inputs", "conf"),
    [
        (["flat"], {}),
        (["flat/*.{txt,csv}"], {}),
        (["flat/[!a]*"], {}),
        (["flat/x\\[1\\].csv", "flat/50%25.txt"], {}),
        (["flat/a.txt", "flat/?.txt"], {}),
        (["days/d=0[1-9]"], {}),
        (["{days/d=10,nested/sub/deep}"], {}),
        (["nested"], RECURSIVE),
        (["nested"], IGNORE_SUBDIRS),
        (["nested/*/*.txt"], {}),
        (["missing"], {}),
        (["flat/*.missing"], {}),
    ],
    ids=str,
)
@pytest.mark.parametrize("planner", ["mapreduce", "mapred"])
def test_hadoop_listing(planner, inputs, conf, tree, server, hadoop):
    def plan_in_task_order(spec):
        # Hadoop keeps the disk's order of children where splitplan sorts them, so only tasks compare.
        return {key: value for key, value in hadoop.plan(spec).items() if key in ("splits", "error")}

    spec = {"planner": planner, "inputs": [f"{tree}/{pattern}" for pattern in inputs], "conf": conf}
    assert_same_plan(server, plan_in_task_order, spec)


@pytest.mark.parametrize(
    ("inputs", "conf"),
    [
        (["flat"], {}),
        (["flat/*.{txt,csv}"], {}),
        (["flat/a.txt", "flat/a.txt"], {}),
        (["days"], {}),
        (["days/d=0*"], {}),
        (["nested"], {}),
        (["nested"], {"recursiveFileLookup": "true"}),
        (["nested/_tmp"], {}),
    ],
    ids=str,
)
def test_spark_listing(inputs, conf, tree, server, spark):
    spec = {"planner": "spark", "inputs": [f"{tree}/{pattern}" for pattern in inputs], "conf": conf}
    assert_same_plan(server, spark.plan, spec)


def test_a_named_hidden_file_is_an_error_where_spark_reads_nothing(tree, server, spark):
    spec = {"planner": "spark", "inputs": [f"{tree}/flat/_SUCCESS"]}
    assert spark.plan(spec) == {"splits": []}
    refusal = json_of(server.post("/v1/plan", spec), status=422)
    assert "is hidden" in refusal["detail"]
