"""The engines give the count that /v1/tune promises for its settings."""

import pytest

from harness.server import json_of
from harness.specs import MIB, random_files

PLANNERS = ["mapreduce", "mapred", "combine", "spark"]


@pytest.fixture
def engine(planner, request):
    return request.getfixturevalue("spark" if planner == "spark" else "hadoop")


def confirmed_count(server, engine, spec, tasks):
    tuned = json_of(server.post("/v1/tune", {**spec, "tasks": tasks}))
    kept = {field: value for field, value in spec.items() if field not in tuned["replaces"]}
    answer = engine.plan({**kept, "conf": tuned["conf"]})
    assert "splits" in answer, (answer, tuned)
    assert len(answer["splits"]) == tuned["splits"], (spec, tasks, tuned)
    return tuned["splits"]


@pytest.mark.parametrize("planner", PLANNERS)
def test_the_promised_count_is_the_engines(planner, engine, server, rng):
    for _ in range(15 if planner == "spark" else 100):
        spec = {"planner": planner, "files": random_files(rng, 128 * MIB, 0.2)}
        if planner != "spark" and rng.random() < 0.5:
            spec[rng.choice(["min_size", "max_size"])] = rng.randint(16, 512) * MIB
        confirmed_count(server, engine, spec, rng.choice([1, rng.randint(2, 20), rng.randint(20, 150)]))


# Combine cuts each of the 80 blocks alike, so above 80 it reaches only multiples of 80.
@pytest.mark.parametrize("tasks", [1, 7, 40, 320])
@pytest.mark.parametrize("planner", PLANNERS)
def test_one_large_file_comes_within_five_percent(planner, tasks, engine, server):
    spec = {"planner": planner, "files": [{"path": "/data/large.txt", "length": 80 * 128 * MIB + 12345}]}
    assert confirmed_count(server, engine, spec, tasks) == pytest.approx(tasks, rel=0.05)
