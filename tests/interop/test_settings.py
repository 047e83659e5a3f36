"""Settings and site files, read by splitplan and by the engines."""

import json
import subprocess

import pytest

from harness.comparison import assert_same_plans
from harness.server import binary, json_of
from harness.specs import MAX_SIZE, MIB


def test_spark_reads_its_options_as_we_do(server, spark, tmp_path):
    (tmp_path / "deep").mkdir()
    for name in ["a", "deep/b"]:
        (tmp_path / name).write_text("line\n" * 200)
    small = {"spark.sql.files.maxPartitionBytes": "300"}
    confs = [{"MultiLine": "TRUE"}, {"WHOLETEXT": "true"}, {"RecursiveFileLookup": "True"}, {"ROWTAG": "row"}]
    confs.append({"rowTag": "row", "multiline": "false"})
    specs = [{"planner": "spark", "inputs": [str(tmp_path)], "conf": small | conf} for conf in confs]
    large = [{"path": "/a", "length": 300 * MIB}]
    for size in ["128mi", "100MiB", "65536k", "50000000b"]:
        specs.append(
            {"planner": "spark", "files": large, "conf": {"spark.sql.files.maxPartitionBytes": size}}
        )
    assert_same_plans(server, spark.plan, specs)
    for spec in specs[len(confs) :]:
        assert json_of(server.post("/v1/plan", {**spec, "cores": 2}))["warnings"] == []


@pytest.mark.parametrize("option", ["recursiveFileLookup", "wholetext"])
def test_spark_throws_on_the_flags_that_we_say_it_does(option, server, spark):
    spec = {"planner": "spark", "files": [{"path": "/a", "length": 1}], "conf": {option: "yes"}}
    assert "error" in spark.plan(spec)
    assert "Spark throws" in json_of(server.post("/v1/plan", spec))["warnings"][0]["message"]


def test_spark_cuts_parquet_whatever_its_suffix(server, spark):
    files = [{"path": "/a.parquet.gz", "length": 300 * MIB}]
    specs = [{"planner": "spark", "file_format": name, "files": files} for name in ["text", "parquet", "orc"]]
    assert_same_plans(server, spark.plan, specs)


def test_sparks_cores_come_from_its_master(server, spark):
    spec = {"planner": "spark", "files": [{"path": "/a", "length": 100 * MIB}]}
    ours = json_of(
        server.post("/v1/plan", {**spec, "conf": {"spark.master": spark.session.sparkContext.master}})
    )
    assert (ours["splits"], ours["warnings"]) == (spark.plan(spec)["splits"], [])


def max_size(value, more=""):
    return f"<property><name>{MAX_SIZE}</name><value>{value}</value>{more}</property>"


@pytest.mark.parametrize(
    "sites",
    [
        [max_size(10, "<final>true</final>"), max_size(20)],
        [max_size(10, "<final> true </final>"), max_size(20)],
        [max_size(10), max_size("")],
        [max_size(10), max_size("\n\n")],
        ["stray <property/> text <other/>" + max_size("<![CDATA[2]]><!-- c -->&#53;", "more")],
    ],
)
def test_site_files_are_read_as_hadoop_reads_them(sites, hadoop, tmp_path):
    files = [tmp_path / f"{number}-site.xml" for number in range(len(sites))]
    for file, properties in zip(files, sites, strict=True):
        file.write_text(f"<configuration>{properties}</configuration>")
    (tmp_path / "a").write_text("x" * 100)
    flags = [flag for file in files for flag in ["--conf", str(file)]]
    command = [binary(), "plan", str(tmp_path / "a"), "--format", "json", *flags]
    ours = subprocess.run(command, capture_output=True, text=True, check=False)
    theirs = hadoop.read_sites(files)[MAX_SIZE]
    if theirs.strip():
        assert json.loads(ours.stdout)["splits"][0]["length"] == int(theirs)
    else:
        assert (ours.returncode, MAX_SIZE in ours.stderr) == (1, True)
