"""One suite for every store: the local disk, HDFS, S3, GCS and Azure.

No GCS server can run on loopback, so the GCS client reads a public bucket of the S3 server, whose XML
listing and ranged reads have the same form.
"""

import csv
import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from harness.server import Server, json_of
from harness.specs import IGNORE_SUBDIRS, MIB, RECURSIVE

LOGS = ["logs/a.txt", "logs/b.gz", "logs/empty", "logs/old/c.txt", "logs/old.txt"]
HIDDEN = ["logs/_SUCCESS", "logs/.crc", "logs/_staging/d.txt", "logs/old/_tmp/e.txt"]
DAYS = ["days/d=01/p", "days/d=02/p", "days/d=10/p", "days/d=10/p2"]
ODD = [f"odd/{name}" for name in [" a b ", "50%25", "a#b?c", "a&b=<c>", "a+b", "t=10%3A00", "x[1]", "日志"]]
# More than one page of S3 or HDFS. They are empty, which makes them quick to write.
WIDE = [f"wide/{number:04}" for number in range(1100)]


def content(name):
    return b"" if name.endswith(("empty", "_SUCCESS")) or name.startswith("wide/") else name.encode()


@dataclass
class Store:
    server: Server
    root: str
    put: Callable[[str, bytes], None]
    make_directory: Callable[[str], None]
    block_size: int

    def spec(self, *inputs, **fields):
        return {"inputs": [f"{self.root}/{name}" for name in inputs], **fields}

    def names(self, *inputs, **fields):
        """The files of the plan in listing order, each checked for its length and version."""
        splits = self.server.plan(self.spec(*inputs, **fields), order="planned")["splits"]
        names = []
        for piece in (piece for split in splits for piece in split["ranges"]):
            names.append(piece["path"].removeprefix(f"{self.root}/"))
            assert piece["length"] == len(content(names[-1]))
            assert piece["version"]
        return names

    def refusal(self, *inputs, **fields):
        response = self.server.post("/v1/plan", self.spec(*inputs, **fields))
        return response.status_code, response.json().get("code")

    def range_routes(self, spec):
        status = self.server.run_job(spec)
        assert status["successful"], status
        splits = f"/v1/jobs/{status['id']}/splits"
        planned = json_of(self.server.get(splits, order="planned"))["splits"]
        return [f"{splits}/{split['index']}/ranges/0/data" for split in planned]

    def read(self, spec):
        responses = [self.server.get(route) for route in self.range_routes(spec)]
        assert {response.status_code for response in responses} == {200}
        return [response.content for response in responses]


@pytest.fixture(scope="module")
def local(start_server, tmp_path_factory):
    root = tmp_path_factory.mktemp("suite")

    def put(name, data):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)

    server = start_server("--allow", str(root))
    return Store(server, f"file:{root}", put, lambda name: (root / name).mkdir(parents=True), 32 * MIB)


@pytest.fixture(scope="module")
def hdfs(start_server, cluster):
    def put(name, data):
        if name == "changing/f":
            cluster.shell("-rm", "-f", f"/suite/{name}")
        cluster.create(f"/suite/{name}", data, block_size=2 * MIB, replication=1)

    def make_directory(name):
        cluster.shell("-mkdir", "-p", f"/suite/{name}")

    config = cluster.server_flags()[:2]
    root = cluster.uri("/suite")
    return Store(start_server(*config, "--allow", root), root, put, make_directory, 2 * MIB)


def object_store(server, root, put, block_size):
    def put_in_suite(name, data):
        put(f"suite/{name}", data)

    return Store(server, root, put_in_suite, lambda name: put_in_suite(f"{name}/", b""), block_size)


@pytest.fixture(scope="module")
def s3(start_server, seaweedfs):
    server = start_server("--allow", "s3://private/suite", env=seaweedfs.environment())
    return object_store(
        server, "s3a://private/suite", lambda *file: seaweedfs.put("private", *file), 32 * MIB
    )


@pytest.fixture(scope="module")
def gcs(start_server, seaweedfs, tmp_path_factory):
    config = tmp_path_factory.mktemp("gcs") / "config.toml"
    config.write_text(f'[gcs]\ncredentials = "anonymous"\nendpoint = "{seaweedfs.endpoint}"\n')
    root = "gs://public/suite"
    server = start_server("--config", str(config), "--allow", root)
    return object_store(server, root, lambda *file: seaweedfs.put("public", *file), 64 * MIB)


@pytest.fixture(scope="module")
def azure(start_server, azurite, tmp_path_factory):
    config = tmp_path_factory.mktemp("azure") / "config.toml"
    config.write_text(azurite.config())
    root = f"{azurite.ROOT}/suite"
    return object_store(start_server("--config", str(config), "--allow", root), root, azurite.put, 256 * MIB)


@pytest.fixture(scope="module", params=["local", "hdfs", "s3", "gcs", "azure"])
def store(request):
    filled = request.getfixturevalue(request.param)
    for name in ["logs/hollow", "days/d=01", "nothing"]:
        filled.make_directory(name)
    # The cluster takes one command at a time.
    with ThreadPoolExecutor(1 if request.param == "hdfs" else 4) as pool:
        list(pool.map(lambda name: filled.put(name, content(name)), [*LOGS, *HIDDEN, *DAYS, *ODD, *WIDE]))
    return filled


def test_subdirectories(store):
    assert store.names("logs", conf=RECURSIVE) == LOGS
    assert store.names("logs/", conf=IGNORE_SUBDIRS) == [name for name in LOGS if "old/" not in name]
    assert store.refusal("logs") == (422, "input_is_directory")
    assert store.names("nothing") == store.names("nothing", conf=RECURSIVE) == []


@pytest.mark.parametrize(
    ("glob", "names"),
    [
        ("logs/*.txt", ["logs/a.txt", "logs/old.txt"]),
        ("logs/old*", ["logs/old/c.txt", "logs/old.txt"]),
        ("logs/e*", ["logs/empty"]),
        ("logs/empty", ["logs/empty"]),
        ("logs/*/d.txt", ["logs/_staging/d.txt"]),
        ("days/d=0?", DAYS[:2]),
        ("days/d=[^0]*/p*", DAYS[2:]),
        ("{days/d=02,logs/old}/*", ["days/d=02/p", "logs/old/c.txt"]),
        ("wide/109[89]", WIDE[-2:]),
    ],
)
def test_globs(store, glob, names):
    assert store.names(glob) == names


def test_spark_finds_partitions(store):
    assert sorted(store.names("days", planner="spark")) == DAYS


def test_odd_names_stay_exact(store):
    assert sorted(store.names("odd")) == ODD
    for name in ODD:
        spec = store.spec(name.replace("[", "\\[").replace("?", "\\?"), records={"format": "lines"})
        assert store.read(spec) == [content(name)]


def test_a_directory_of_several_pages(store):
    assert store.names("wide") == store.names("wide", conf=RECURSIVE) == WIDE


def test_refusals(store):
    assert store.refusal("missing") == (422, "input_not_found")
    assert store.refusal("log") == (422, "input_not_found")
    assert store.refusal("logs/*.csv") == (422, "input_not_found")
    assert store.refusal("logs/a.txt/*") == (422, "input_not_found")
    assert store.refusal("logs/a.txt/b") == (422, "input_not_found")
    assert store.refusal("logs/_SUCCESS") == (422, "input_hidden")
    for outside in ["../suite2", "..", "../*", "{logs/a.txt,../other}"]:
        assert store.refusal(outside) == (403, "path_not_allowed")


def test_output_check(store):
    for taken in ["logs", "logs/a.txt", "logs/empty", "nothing"]:
        assert store.refusal("missing", output=f"{store.root}/{taken}") == (422, "output_exists")
    assert store.names("logs/a.txt", output=f"{store.root}/log") == ["logs/a.txt"]


def test_block_size(store):
    status = store.server.run_job(store.spec("logs/a.txt"))
    explained = json_of(store.server.get(f"/v1/jobs/{status['id']}/explain"))
    assert [decision["split_size"] for decision in explained["decisions"]] == [store.block_size]


def test_aligned_lines(store, rng):
    data = b"".join(b"x" * rng.randrange(3000) + rng.choice([b"\n", b"\r\n"]) for _ in range(2000))
    store.put("lines/f", data)
    pieces = store.read(store.spec("lines", max_size=300_000, records={"format": "lines"}))
    assert len(pieces) >= 8
    assert b"".join(pieces) == data
    assert all(piece.endswith(b"\n") for piece in pieces)


def test_aligned_csv(store, rng):
    rows = [[str(number), 'say "hi"\n' * rng.randrange(40)] for number in range(3000)]
    text = io.StringIO(newline="")
    csv.writer(text).writerows([["id", "note"], *rows])
    store.put("table/f.csv", text.getvalue().encode())
    pieces = store.read(store.spec("table", max_size=50_000, records={"format": "csv", "header": True}))
    assert len(pieces) >= 8
    assert [row for piece in pieces for row in csv.reader(io.StringIO(piece.decode(), newline=""))] == rows


def test_a_changed_file_is_not_read(store):
    store.put("changing/f", b"one\ntwo\n")
    [route] = store.range_routes(store.spec("changing", records={"format": "lines"}))
    assert store.server.get(route).content == b"one\ntwo\n"
    store.put("changing/f", b"ONE\nTWO\n")
    assert json_of(store.server.get(route), status=409)["code"] == "input_changed"


def test_a_table_is_planned_from_its_log_and_read(store):
    actions = [
        '{"protocol": {"minReaderVersion": 1}}',
        '{"metaData": {"partitionColumns": []}}',
        '{"add": {"path": "live%20file", "size": 4}}',
    ]
    store.put(f"table/_delta_log/{0:020}.json", "\n".join(actions).encode())
    store.put("table/live file", b"one\n")
    store.put("table/dead", b"two\n")
    assert store.read({"table": {"path": f"{store.root}/table"}, "records": {"format": "lines"}}) == [
        b"one\n"
    ]
