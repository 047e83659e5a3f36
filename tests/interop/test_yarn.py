"""A job that splitplan plans runs under a real MRAppMaster, over HDFS."""

from collections import Counter
from contextlib import ExitStack, closing

from harness.cluster import Cluster
from harness.jvm import UNSHADED_HADOOP
from harness.network import PrivateNetwork
from harness.server import Server
from harness.word_count import planned_by, word_count

BLOCK_SIZE = 4096


def test_word_count_has_the_output_and_maps_of_text_input_format(tmp_path, rng):
    words = [f"w{rng.randrange(100, 300)}" for _ in range(2400)]
    lines = [" ".join(words[start : start + 6]) + "\n" for start in range(0, len(words), 6)]
    with ExitStack() as running:
        launcher = running.enter_context(closing(PrivateNetwork())).launcher
        on_cluster = {"hadoop": UNSHADED_HADOOP, "launcher": launcher}
        cluster = running.enter_context(closing(Cluster(tmp_path, {}, **on_cluster)))
        # 10,500 bytes in three blocks, each cut inside a line, and 1,500 bytes in one.
        cluster.create("/in/large.txt", "".join(lines[:350]).encode(), block_size=BLOCK_SIZE)
        cluster.create("/in/small.txt", "".join(lines[350:]).encode(), block_size=BLOCK_SIZE)
        site = cluster.start_yarn()
        server = running.enter_context(closing(Server(tmp_path, *cluster.server_flags(), launcher=launcher)))

        reports, outputs = {}, {}
        for name, settings in [("ours", planned_by(server.url)), ("stock", {})]:
            reports[name] = word_count(
                tmp_path, "/in", f"/{name}", settings, site=site, **on_cluster
            ).report()
            outputs[name] = [cluster.shell("-cat", f"/{name}/part-r-0000{reducer}") for reducer in (0, 1)]

    assert reports["ours"]["conf"]["mapreduce.job.inputformat.class"].endswith("SplitplanInputFormat")
    for report in reports.values():
        assert not report["id"].startswith("job_local")
        assert (report["launched_maps"], report["launched_reduces"]) == (4, 2)
    assert outputs["ours"] == outputs["stock"]
    counted = dict(line.split("\t") for line in "".join(outputs["ours"]).splitlines())
    assert counted == {word: str(count) for word, count in Counter(words).items()}
