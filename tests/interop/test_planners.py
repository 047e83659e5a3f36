"""Random specs get the same plan and staging files from splitplan as from the engines."""

import pytest

from harness.comparison import assert_same_plans
from harness.hash_order_specs import hash_order_specs
from harness.specs import RANDOM_SPEC
from harness.text_files import write_random_texts

LARGE_CLUSTER_SHARE = 0.1

STOCK_FORMATS = {
    "mapreduce.lib.input.TextInputFormat": "mapreduce",
    "mapreduce.lib.input.KeyValueTextInputFormat": "mapreduce",
    "mapreduce.lib.input.SequenceFileInputFormat": "mapreduce",
    "mapreduce.lib.input.FixedLengthInputFormat": "mapreduce",
    "mapreduce.lib.input.SequenceFileAsTextInputFormat": "mapreduce",
    "mapreduce.lib.input.CombineSequenceFileInputFormat": "combine",
    "mapreduce.lib.input.CombineTextInputFormat": "combine",
    "mapred.TextInputFormat": "mapred",
    "mapred.KeyValueTextInputFormat": "mapred",
    "mapred.SequenceFileInputFormat": "mapred",
    "mapred.FixedLengthInputFormat": "mapred",
    "mapred.SequenceFileAsBinaryInputFormat": "mapred",
    "mapred.lib.CombineTextInputFormat": "combine",
}


@pytest.mark.parametrize("planner", ["mapreduce", "mapred", "combine"])
def test_hadoop_planner(planner, server, hadoop, rng, pytestconfig):
    specs = (RANDOM_SPEC[planner](rng, LARGE_CLUSTER_SHARE) for _ in range(pytestconfig.option.specs))
    assert_same_plans(server, hadoop.plan, specs)


def test_nline_planner(server, hadoop, rng, tmp_path, pytestconfig):
    def random_spec(number):
        # Long lines cross the read buffers of both sides. NLineInputFormat ignores codecs and sizes.
        longest_line = 100_000 if rng.random() < 0.02 else 30
        inputs = write_random_texts(rng, tmp_path / str(number), longest_line, [".txt", ".txt", ".gz", " é"])
        spec = {"planner": "nline", "inputs": inputs, "conf": {}}
        if rng.random() < 0.8:
            key = rng.choice(["mapreduce.input.lineinputformat", "mapred.line.input.format"]) + ".linespermap"
            spec["conf"][key] = str(rng.choice([0, 1, 2, 3, rng.randint(4, 50)]))
        if rng.random() < 0.1:
            spec["max_size"] = 10
        if rng.random() < 0.2:
            del spec["planner"]
            package = rng.choice(["org.apache.hadoop.mapreduce.lib.input", "org.apache.hadoop.mapred.lib"])
            spec["conf"]["mapreduce.job.inputformat.class"] = f"{package}.NLineInputFormat"
        return spec

    assert_same_plans(server, hadoop.plan, map(random_spec, range(pytestconfig.option.specs)))


def test_spark_planner(server, spark, rng, pytestconfig):
    specs = (RANDOM_SPEC["spark"](rng, LARGE_CLUSTER_SHARE) for _ in range(pytestconfig.option.spark_specs))
    assert_same_plans(server, spark.plan, specs)


def test_combine_follows_java_hash_order(server, hadoop, rng):
    specs = [spec for _ in range(10) for spec in hash_order_specs(rng) if spec["planner"] == "combine"]
    assert_same_plans(server, hadoop.plan, specs)


def test_spark_breaks_host_ties_in_scala_hash_order(server, spark, rng):
    assert_same_plans(
        server, spark.plan, [spec for spec in hash_order_specs(rng) if spec["planner"] == "spark"]
    )


@pytest.mark.parametrize("stock_format", STOCK_FORMATS)
def test_input_format_class_picks_the_rule(stock_format, server, hadoop, rng, pytestconfig):
    def random_spec():
        spec = RANDOM_SPEC[STOCK_FORMATS[stock_format]](rng, 0.0)
        del spec["planner"]
        spec["conf"]["mapreduce.job.inputformat.class"] = f"org.apache.hadoop.{stock_format}"
        return spec

    assert_same_plans(
        server, hadoop.plan, (random_spec() for _ in range(1 + pytestconfig.option.specs // 10))
    )
