"""clients/hadoop, in jobs that LocalJobRunner runs."""

import gzip
import json
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness.server import Server
from harness.slow_namenode import SlowNameNode
from harness.specs import MAX_SIZE
from harness.waiting import eventually
from harness.word_count import planned_by, word_count

TOKEN = "token-that-must-stay-secret"
STOCK = "org.apache.hadoop.mapreduce.lib.input"


@pytest.fixture
def words(tmp_path, rng):
    """Writes 3,000 and 1,000 bytes of plain text and a gzip file to tmp_path/in, and counts their words."""
    (tmp_path / "in").mkdir()
    counts = Counter()
    for name, line_count, encode in [
        ("a b.txt", 150, bytes),
        ("c.txt", 50, bytes),
        ("d.gz", 9, gzip.compress),
    ]:
        lines = [[f"w{rng.randrange(100, 200)}" for _ in range(4)] for _ in range(line_count)]
        counts.update(word for line in lines for word in line)
        (tmp_path / "in" / name).write_bytes(
            encode("".join(" ".join(line) + "\n" for line in lines).encode())
        )
    return counts


def run(tmp_path, settings, output="out", env=None):
    return word_count(tmp_path, f"{tmp_path}/in", f"{tmp_path}/{output}", settings, env=env)


def counted(folder):
    rows = [line.split("\t") for part in folder.glob("part-*") for line in part.read_text().splitlines()]
    return {word: int(count) for word, count in rows}


def assert_refused(outcome, reason):
    assert outcome.status != 0
    assert reason in outcome.stderr


@pytest.mark.parametrize("stock_format", ["TextInputFormat", "CombineTextInputFormat", "NLineInputFormat"])
def test_a_job_runs_as_with_its_own_format(stock_format, server, words, tmp_path):
    # NLineInputFormat would cut the gzip file.
    if stock_format == "NLineInputFormat":
        words -= Counter(gzip.decompress((tmp_path / "in" / "d.gz").read_bytes()).decode().split())
        (tmp_path / "in" / "d.gz").unlink()
    settings = {MAX_SIZE: 1234, "mapreduce.input.lineinputformat.linespermap": 40}
    switch = {**planned_by(server.url), "splitplan.inputformat.class": f"{STOCK}.{stock_format}"}

    ours = run(tmp_path, {**settings, **switch}).report()
    stock = run(tmp_path, {**settings, "mapreduce.job.inputformat.class": f"{STOCK}.{stock_format}"}, "stock")

    assert counted(tmp_path / "out") == counted(tmp_path / "stock") == words
    assert ours["maps"] == stock.report()["maps"] > 1


def test_splits_of_several_ranges_are_read_whole(server, words, tmp_path):
    # Two splits for three files: at least one has several ranges.
    settings = {**planned_by(server.url), "splitplan.planner": "balanced", "splitplan.tasks": 2}
    assert run(tmp_path, settings).report()["maps"] == 2
    assert counted(tmp_path / "out") == words


def test_a_stored_plan_is_used(server, words, tmp_path):
    job = server.run_job({"inputs": [f"{tmp_path}/in"], "max_size": 500})
    report = run(tmp_path, {**planned_by(server.url), "splitplan.job.id": job["id"]}).report()
    assert report["maps"] == 6 + 2 + 1
    assert counted(tmp_path / "out") == words


@pytest.mark.usefixtures("words")
def test_a_plan_of_several_pages_arrives_whole(server, tmp_path):
    (tmp_path / "in" / "a b.txt").write_bytes(b"x" * 24_000)
    # Hadoop counts the splits, and refuses the job before any of them runs.
    outcome = run(tmp_path, {**planned_by(server.url), MAX_SIZE: 1, "mapreduce.job.max.map": 1})
    assert_refused(outcome, f"The number of map tasks {24_000 + 1000 + 1} exceeded limit 1")


@pytest.mark.usefixtures("words")
def test_an_aligned_plan_is_refused(server, tmp_path):
    job = server.run_job({"inputs": [f"{tmp_path}/in"], "records": {"format": "lines"}})
    assert_refused(run(tmp_path, {**planned_by(server.url), "splitplan.job.id": job["id"]}), "is aligned")


def test_a_failed_plan_gives_the_servers_reason(server, tmp_path):
    reason = server.run_job({"inputs": [f"file:{tmp_path}/in"]})["error"]["detail"]
    assert_refused(run(tmp_path, planned_by(server.url)), reason)


def test_a_path_filter_is_refused(server, tmp_path):
    settings = {**planned_by(server.url), "mapreduce.input.pathFilter.class": "example.OnlyLogs"}
    assert_refused(run(tmp_path, settings), "cannot run the job's PathFilter")


def test_a_server_that_is_down_is_named(tmp_path):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        assert_refused(run(tmp_path, planned_by(url)), f"No answer from splitplan at {url}")


def test_a_job_waits_out_a_restart_of_the_server(tmp_path):
    with closing(SlowNameNode()) as namenode, ThreadPoolExecutor() as pool:
        namenode.open.clear()
        with closing(
            Server(tmp_path, "--allow", namenode.prefix, "--log", "splitplan=debug", "--max-wait", "200ms")
        ) as first:
            job = first.post("/v1/jobs", namenode.spec).json()["id"]
            # Hadoop counts the plan's one split, and refuses the job before it reads anything.
            settings = {**planned_by(first.url), "splitplan.job.id": job, "mapreduce.job.max.map": 0}
            waiting = pool.submit(run, tmp_path, settings)
            eventually(lambda: f"/v1/jobs/{job}" in first.log.read_text())
            first.process.kill()
        namenode.open.set()
        address = first.url.removeprefix("http://")
        with closing(Server(tmp_path, "--allow", namenode.prefix, listen=address)):
            assert_refused(waiting.result(), "The number of map tasks 1 exceeded limit 0")


@pytest.mark.parametrize("source", ["environment", "file"])
def test_secrets_stay_where_they_are(source, start_server, words, tmp_path):
    server = start_server("--allow", str(tmp_path), env={"SPLITPLAN_TOKEN": TOKEN})
    settings = {**planned_by(server.url), "fs.s3a.secret.key": "storage-secret", MAX_SIZE: 1234}
    if source == "file":
        (tmp_path / "token").write_text(TOKEN + "\n")
        settings["splitplan.token.file"] = tmp_path / "token"

    outcome = run(tmp_path, settings, env={"SPLITPLAN_TOKEN": TOKEN} if source == "environment" else None)

    assert TOKEN not in json.dumps(outcome.report()["conf"]) + outcome.stderr
    assert counted(tmp_path / "out") == words
    [job] = server.get("/v1/jobs").json()["jobs"]
    sent = server.get(f"/v1/jobs/{job['id']}/staging/job.xml").text
    assert "1234" in sent
    assert "fs.s3a.secret.key" not in sent


@pytest.mark.parametrize(("token", "reason"), [("wrong-secret", "401"), ("wrong-secret\nx", "one line")])
def test_a_bad_token_is_not_printed(token, reason, start_server, tmp_path):
    server = start_server("--allow", str(tmp_path), env={"SPLITPLAN_TOKEN": TOKEN})
    outcome = run(tmp_path, planned_by(server.url), env={"SPLITPLAN_TOKEN": token})
    assert_refused(outcome, reason)
    assert "wrong-secret" not in outcome.stderr
