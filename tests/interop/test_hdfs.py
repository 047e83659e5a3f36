"""Plans over a real HDFS equal those of Hadoop's own getSplits."""

import json
from contextlib import closing

import pytest

from harness.comparison import assert_same_items, engine_fields
from harness.gateway import Gateway
from harness.server import json_of
from harness.specs import IGNORE_SUBDIRS, MIB, RECURSIVE

# A writer waits for its last block to be reported, by default in steps of 400 ms.
CLUSTER_SETTINGS = {
    "dfs.client.block.write.locateFollowingBlock.initial.delay.ms": "5",
    "dfs.client.block.write.locateFollowingBlock.retries": "14",
}

# Equal lengths make task order depend on the order of the listing.
LENGTHS = {
    **{"a.txt": 5000, "a b+c%20.txt": 5000, "日志, 5 bytes.txt": 5000, "b.gz": 3000, "empty": 0},
    **{"_SUCCESS": 0, "_tmp/x": 10, "old/c.txt": 1100, "old/deep/d.txt": 2500},
    **{"days/d=01/p0": 700, "days/d=02/p0": 700, "days/d=10/p0": 1500},
}


@pytest.fixture(scope="module")
def server(start_server, cluster):
    for name, length in LENGTHS.items():
        cluster.create(f"/data/{name}", b"x" * length, block_size=1024)
    cluster.shell("-mkdir", "/data/hollow")
    cluster.create("/coded/f", b"123456789\n" * (MIB // 2), erasure_coded=True)
    cluster.create("/writing/f", b"x" * 2600, block_size=1024, leave_open=True)
    return start_server(*cluster.server_flags())


def with_sorted_hosts(splits):
    return [{**split, "hosts": sorted(split["hosts"])} for split in engine_fields(splits)]


def ranges(splits, prefix=""):
    pieces = (piece for split in splits for piece in split["ranges"])
    return sorted((piece["path"].removeprefix(prefix), piece["start"], piece["length"]) for piece in pieces)


def assert_same_as_hadoop(server, cluster, spec):
    manifest = server.plan(spec)
    assert manifest["splits"]
    assert_same_items(
        "split", with_sorted_hosts(manifest["splits"]), with_sorted_hosts(cluster.plan(spec)["splits"])
    )
    return manifest


def warning_codes(manifest):
    return {warning["code"] for warning in manifest["warnings"]}


def remote_exception(status, exception, message):
    return status, json.dumps({"RemoteException": {"exception": exception, "message": message}}).encode()


@pytest.fixture
def server_behind(start_server, cluster, tmp_path):
    """Starts a server whose only way to the cluster is `gateway`."""

    def start(gateway, scheme="http", settings=""):
        config = tmp_path / "config.toml"
        config.write_text(
            f'[storage]\nretries = 0\n[hdfs."{cluster.authority}"]\nuser = "{cluster.user}"\n'
            f'namenodes = ["{scheme}://{gateway.authority}"]\n{settings}'
        )
        return start_server("--config", str(config), "--allow", cluster.uri("/"))

    return start


@pytest.mark.parametrize(
    ("inputs", "conf"),
    [
        (["/data"], RECURSIVE),
        (["/data"], IGNORE_SUBDIRS),
        (["/data/*.txt"], {}),
        (["/data/days/d=0?", "/data/a.txt", "/data/a.txt"], {}),
        (["/data/{old/deep,days/d=[^0]*}/*"], {}),
        (["/data/*/x", "/data/*/*/p0"], {}),
        (["/coded"], {}),
    ],
    ids=str,
)
@pytest.mark.parametrize("sizes", [{}, {"max_size": 600_000}, {"min_size": 1800}], ids=str)
def test_mapreduce(server, cluster, inputs, conf, sizes):
    assert_same_as_hadoop(server, cluster, {"inputs": list(map(cluster.uri, inputs)), "conf": conf, **sizes})


def test_mapred(server, cluster):
    # Each split is one block, so Hadoop has no tie between hosts to break at random.
    spec = {"planner": "mapred", "inputs": [cluster.uri("/data/*.txt")], "conf": {"mapreduce.job.maps": 3}}
    assert_same_as_hadoop(server, cluster, spec)


@pytest.mark.parametrize("max_size", [1500, 4000])
def test_combine(server, cluster, max_size):
    spec = {"planner": "combine", "inputs": [cluster.uri("/data")], "conf": RECURSIVE, "max_size": max_size}
    assert_same_as_hadoop(server, cluster, spec)


def test_a_directory_of_over_1000_files(server, cluster):
    for number in range(1100):
        # The name that each page ends on goes into the query for the next.
        cluster.create(f"/wide/p+{number:04} %&é", b"x" * (number % 7), replication=1)
    manifest = assert_same_as_hadoop(server, cluster, {"inputs": [cluster.uri("/wide")]})
    assert manifest["summary"]["files"] == 1100


def test_a_file_being_written(server, cluster):
    manifest = assert_same_as_hadoop(server, cluster, {"inputs": [cluster.uri("/writing")]})
    assert "file_being_written" in warning_codes(manifest)


@pytest.mark.parametrize("length", [10, 2600])
def test_a_writer_that_has_not_flushed(server, cluster, length):
    folder = f"/unflushed/{length}"
    cluster.create(f"{folder}/closed", b"")
    cluster.create(f"{folder}/open", b"x" * length, block_size=1024, leave_open=True, flush=False)
    listing = {"format": "hdfs-fsck", "text": cluster.fsck(folder, "-openforwrite")}
    for spec, root in [({"inputs": [cluster.uri(folder)]}, cluster.uri("")), ({"listing": listing}, "")]:
        warnings = {warning["code"]: warning["examples"] for warning in server.plan(spec)["warnings"]}
        assert warnings == {"file_being_written": [f"{root}{folder}/open"]}


def test_an_erasure_coded_file_is_read(server, cluster):
    status = server.run_job({"inputs": [cluster.uri("/coded")], "records": {"format": "lines"}})
    assert status["summary"]["splits"] == 5
    pieces = [
        server.get(f"/v1/jobs/{status['id']}/splits/{index}/ranges/0/data").content for index in range(5)
    ]
    assert all(piece == b"123456789\n" * (len(piece) // 10) for piece in pieces)
    assert sum(map(len, pieces)) == 5 * MIB


def test_locations_can_be_turned_off(server, cluster):
    spec = {"inputs": [cluster.uri("/data/a.txt")], "conf": {"splitplan.hdfs.block.locations": False}}
    assert [split["hosts"] for split in server.plan(spec)["splits"]] == [[]] * 5


@pytest.mark.parametrize("folder", ["/data", "/coded"])
def test_saved_listings_give_the_same_ranges(server, cluster, folder):
    spec = {"inputs": [cluster.uri(folder)], "conf": RECURSIVE}
    expected = ranges(cluster.plan(spec)["splits"], cluster.uri(""))
    # `-ls` shows no block size, and fsck shows it only for a file of several blocks.
    block_size = 1024 if folder == "/data" else MIB
    ls = {"format": "hdfs-ls", "text": cluster.shell("-ls", "-R", folder)}
    assert ranges(server.plan({"listing": ls, "block_size": block_size})["splits"]) == expected
    splits = server.plan({"listing": {"format": "hdfs-fsck", "text": cluster.fsck(folder)}})["splits"]
    assert ranges(splits) == expected
    assert all(split["hosts"] for split in splits if split["length"])


def test_webhdfs_paths_need_no_config(start_server, server, cluster):
    root = cluster.webhdfs.replace("http:", "webhdfs:")
    manifest = start_server("--allow", root).plan({"inputs": [f"{root}/data/old/c.txt"]})
    assert ranges(manifest["splits"]) == [(f"{root}/data/old/c.txt", 0, 1100)]


def test_default_fs_qualifies_inputs(server, cluster):
    manifest = server.plan({"inputs": ["/data/b.gz"], "conf": {"fs.defaultFS": cluster.uri("")}})
    assert ranges(manifest["splits"]) == [(cluster.uri("/data/b.gz"), 0, 3000)]


def test_a_user_without_permission(start_server, cluster):
    cluster.create("/locked/f", b"x")
    cluster.shell("-chmod", "700", "/locked")
    root = cluster.webhdfs.replace("http:", "webhdfs:")
    stranger = start_server("--allow", root, env={"HADOOP_USER_NAME": "stranger"})
    problem = json_of(stranger.post("/v1/plan", {"inputs": [f"{root}/locked"]}), status=502)
    assert problem["code"] == "storage_denied"
    assert "user=stranger" in problem["detail"]


def test_a_server_that_lacks_some_calls(server, server_behind, cluster):
    refused = []

    def refuse(_path, query):
        if query["op"] in ("LISTSTATUS_BATCH", "GET_BLOCK_LOCATIONS"):
            refused.append(query["op"])
            message = f'Invalid value for webhdfs parameter "op": No enum constant Op.{query["op"]}'
            return remote_exception(400, "IllegalArgumentException", message)
        return None

    with closing(Gateway(cluster.webhdfs, refuse)) as gateway:
        older = server_behind(gateway)
        spec = {"inputs": [cluster.uri("/data"), cluster.uri("/coded")], "conf": RECURSIVE}
        assert_same_as_hadoop(older, cluster, spec)
        assert len(set(refused)) == 2
        refused.clear()
        assert_same_as_hadoop(older, cluster, {**spec, "planner": "combine", "max_size": 500_000})
        assert refused == []


def test_files_that_vanish_while_being_listed(server_behind, cluster):
    for name in ["kept", "gone", "folder/f"]:
        cluster.create(f"/vanishing/{name}", b"x")

    def delete_before_the_second_look(path, _query):
        if path.endswith(("/gone", "/folder")):
            cluster.shell("-rm", "-r", path.removeprefix("/webhdfs/v1"))

    with closing(Gateway(cluster.webhdfs, delete_before_the_second_look)) as gateway:
        manifest = server_behind(gateway).plan({"inputs": [cluster.uri("/vanishing")], "conf": RECURSIVE})
    assert ranges(manifest["splits"]) == [(cluster.uri("/vanishing/kept"), 0, 1)]
    assert "files_vanished" in warning_codes(manifest)


def test_tls_needs_a_trusted_certificate(server, server_behind, cluster, tmp_path):
    spec = {"inputs": [cluster.uri("/data/a.txt")]}
    with closing(Gateway(cluster.webhdfs, lambda *_: None, tls_folder=tmp_path)) as gateway:
        assert_same_as_hadoop(
            server_behind(gateway, "https", f'ca_file = "{tmp_path}/ca.pem"'), cluster, spec
        )
        problem = json_of(server_behind(gateway, "https").post("/v1/plan", spec), status=502)
    assert "certificate" in problem["detail"]


def test_a_dead_datanode(server, cluster):
    """It comes last, because the DataNodes stay dead."""
    lines = b"123456789\n" * 2000
    cluster.create("/replicated/f", lines, block_size=1024)
    spec = {"inputs": [cluster.uri("/replicated")], "records": {"format": "lines"}}
    [first_hosts, *_] = [split["hosts"] for split in server.plan(spec)["splits"]]

    cluster.stop_datanode(first_hosts[0])
    status = server.run_job(spec)
    routes = [f"/v1/jobs/{status['id']}/splits/{n}/ranges/0/data" for n in range(status["summary"]["splits"])]
    assert sorted(b"".join(server.get(route).content for route in routes)) == sorted(lines)

    cluster.stop_datanode(first_hosts[1])
    assert "No DataNode" in server.run_job(spec)["error"]["detail"]
