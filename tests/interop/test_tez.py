"""The tez planner against Tez's own split generator."""

import pytest

from harness.comparison import assert_same_plans
from harness.server import json_of
from harness.specs import MIB
from harness.tez_specs import tez_spec


def test_tez_planner(server, hadoop, rng, pytestconfig):
    assert_same_plans(server, hadoop.plan, (tez_spec(rng) for _ in range(pytestconfig.option.specs)))


@pytest.mark.parametrize("length", [(1 << 31) + 5, (1 << 32) - 5, (1 << 32) + 5])
def test_a_count_of_groups_past_32_bits_wraps(length, server, hadoop):
    conf = {"splitplan.tez.slots": "1", "tez.grouping.min-size": "1", "tez.grouping.max-size": "1"}
    files = [{"path": f"/{number}", "length": size} for number, size in enumerate([0, 0, length])]
    spec = {"planner": "tez", "conf": conf, "files": files}
    assert_same_plans(server, hadoop.plan, [spec])


@pytest.mark.parametrize("tasks", [1, 7, 60, 320])
def test_tez_gives_the_count_that_tune_promises(tasks, server, hadoop):
    files = [{"path": f"/{number}", "length": 2560 * MIB + number} for number in range(4)]
    spec = {"planner": "tez", "conf": {"splitplan.tez.slots": "20"}, "files": files}
    tuned = json_of(server.post("/v1/tune", {**spec, "tasks": tasks}))
    answer = hadoop.plan({**spec, "conf": spec["conf"] | tuned["conf"]})
    assert len(answer["splits"]) == tuned["splits"] == pytest.approx(tasks, rel=0.05)
