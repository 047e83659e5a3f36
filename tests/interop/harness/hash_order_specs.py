"""Specs whose plans depend on the finer points of Java's and Scala's hash tables."""

from collections.abc import Iterator
from random import Random

from harness import Json
from harness.specs import MIN_SIZE
from harness.topology import Topology, names_in_one_bucket, names_with_one_hash, on_racks


def hash_order_specs(rng: Random) -> Iterator[Json]:
    for topology in colliding_topologies(rng):
        # With no maximum, the one split lists every host in set order; with one, the node order shows.
        yield combine_spec(rng, topology, {})
        yield combine_spec(rng, topology, {"max_size": 200})
    yield combine_spec(rng, on_racks(rng, plain_hosts(500), plain_racks(40)), {"max_size": 1500})
    per_rack = {"conf": {f"{MIN_SIZE}.per.node": "200", f"{MIN_SIZE}.per.rack": "300"}}
    yield combine_spec(rng, on_racks(rng, plain_hosts(120), plain_racks(14)), per_rack)
    for host_count in [10, 11, 12, 13, 23, 24, 25, 47, 48]:
        for rounds in [1, 2]:
            for _ in range(2):
                hosts = [f"h{number}" for number in rng.sample(range(10_000), host_count)]
                yield spark_tie_spec(hosts, rounds)
    yield spark_tie_spec(names_with_one_hash(rng, 12), 1)
    yield spark_tie_spec(names_in_one_bucket(rng, "h{}", 14, 64), 2)


def plain_hosts(count: int) -> list[str]:
    return [f"dn{number}" for number in range(count)]


def plain_racks(count: int) -> list[str]:
    return [f"/r{number}" for number in range(count)]


def colliding_topologies(rng: Random) -> Iterator[Topology]:
    # One short of any effect, then tables of 16 and of 32 buckets that grow early.
    for count, buckets in [(8, 16), (9, 16), (11, 32)]:
        yield on_racks(rng, names_in_one_bucket(rng, "c{}", count, buckets), plain_racks(1))
    # Trees that stay whole.
    yield on_racks(rng, names_in_one_bucket(rng, "c{}", 20, 1024), plain_racks(1))
    yield on_racks(rng, names_with_one_hash(rng, 20), plain_racks(1))
    yield on_racks(rng, names_with_one_hash(rng, 16) + plain_hosts(50), plain_racks(3))
    # Trees that a later resize cuts in two, into lists or into smaller trees.
    for count in [14, 40]:
        yield on_racks(rng, names_in_one_bucket(rng, "c{}", count, 64) + plain_hosts(45), plain_racks(1))
    yield on_racks(rng, plain_hosts(40), names_in_one_bucket(rng, "/r{}", 14, 256))


def combine_spec(rng: Random, topology: Topology, settings: Json) -> Json:
    """One file whose blocks use every host, in the order in which the hosts were named."""
    hosts = list(topology.racks)
    blocks = []
    for number, host in enumerate(hosts):
        replicas = [host] if len(hosts) > 100 else list(dict.fromkeys([host, rng.choice(hosts)]))
        racks = [topology.racks[replica] for replica in replicas]
        blocks.append({"offset": 100 * number, "length": 100, "hosts": replicas, "racks": racks})
    file = {"path": "/f", "length": 100 * len(blocks), "blocks": blocks}
    return {"planner": "combine", "block_size": 100, "files": [file], **settings}


def spark_tie_spec(hosts: list[str], rounds: int) -> Json:
    """One partition of which every host holds as much. A second round updates hosts already counted."""
    block = {"offset": 0, "length": 10, "hosts": hosts}
    files = [{"path": f"/f{number}", "length": 10, "blocks": [block]} for number in range(rounds)]
    conf = {"spark.sql.files.minPartitionNum": "1", "spark.sql.files.openCostInBytes": "0"}
    return {"planner": "spark", "files": files, "conf": conf}
