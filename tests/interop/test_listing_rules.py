"""The corners of glob syntax and of Spark's partition discovery, against the engines."""

import pytest

from harness.comparison import assert_same_plan, assert_same_plans
from harness.specs import RECURSIVE

NAMES = ["a", "b", "ab", "a-b", "a b", "a,b", "a.b", "a}", "a]", "a*", "!a", "^a", "a&", "7", "日", "_a"]
FOLDERS = ["a0", "a0-", "a0 ", "_b"]
PIECES = [
    *"ab0-,.!^& _日***?/}]{[",
    *["[a-b]", "[!a]", "[^a]", "[*]", "[a&&b]", "[a-]", "[]a]", "{a,b}", "{a,}", "{a{,b},7}"],
    *["{a0/a,b}", "{*/,}", "\\*", "\\d", "\\]", "\\a"],
]


def test_random_globs(tmp_path, server, hadoop, rng):
    root = tmp_path / "root"
    paths = [root / folder / name for folder in ["", *FOLDERS] for name in NAMES]
    for length, path in enumerate(paths, start=1):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"x" * length)

    def tasks(spec):
        return {key: value for key, value in hadoop.plan(spec).items() if key in ("splits", "error")}

    globs = {"".join(rng.choices(PIECES, k=rng.randint(1, 3))) for _ in range(1000)}
    specs = ({"inputs": [f"{root}/{glob}"], "conf": RECURSIVE} for glob in sorted(globs) if ".." not in glob)
    assert_same_plans(server, tasks, specs)


@pytest.mark.parametrize(
    "names",
    [
        ["loose", "k=1/p", "k=2/p"],
        ["k=1/inner/p", "k=2/p"],
        ["between/k=1/p", "between/k=2/p"],
        ["_k=1/p", "_k=2/p", "_k=2/.crc"],
        ["top", "k=1/_SUCCESS"],
        ["top", "_temporary/k=1/p"],
    ],
    ids=str,
)
def test_spark_partitions(names, tmp_path, server, spark):
    for length, name in enumerate(names, start=1):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"x" * length)
    assert_same_plan(server, spark.plan, {"planner": "spark", "inputs": [str(tmp_path)], "conf": {}})
