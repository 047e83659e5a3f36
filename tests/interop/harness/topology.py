"""Random clusters to put blocks on."""

import itertools
from dataclasses import dataclass
from random import Random

from harness import Json

HOST_NAMES = ["dn{}.example", "worker-{:03}", "10.0.3.{}", "节点{}", "n😀{}"]


@dataclass
class Topology:
    """Each host's rack, and whether specs state the racks."""

    racks: dict[str, str]
    states_racks: bool = True

    def block(self, rng: Random, offset: int, length: int, replicas: int) -> Json:
        hosts = rng.sample(list(self.racks), min(replicas, len(self.racks)))
        block: Json = {"offset": offset, "length": length, "hosts": hosts}
        if hosts and rng.random() < 0.15:
            block["cached_hosts"] = [rng.choice(hosts)]
        if hosts and self.states_racks:
            block["racks"] = [self.racks[host] for host in hosts]
        return block


def java_bucket(name: str, buckets: int) -> int:
    """Where Java's HashMap puts an ASCII string. Used to choose inputs, never to make an answer."""
    code = 0
    for character in name:
        code = (31 * code + ord(character)) & 0xFFFFFFFF
    return (code ^ code >> 16) % buckets


def names_in_one_bucket(rng: Random, pattern: str, count: int, buckets: int) -> list[str]:
    names = (pattern.format(number) for number in itertools.count(rng.randrange(10_000)))
    bucket = rng.randrange(buckets)
    return list(itertools.islice((name for name in names if java_bucket(name, buckets) == bucket), count))


def names_with_one_hash(rng: Random, count: int) -> list[str]:
    """ "Aa" and "BB" hash alike, so these stay in one bucket however the table grows."""
    return rng.sample(["".join(parts) for parts in itertools.product(["Aa", "BB"], repeat=5)], count)


def on_racks(rng: Random, hosts: list[str], racks: list[str]) -> Topology:
    return Topology({host: rng.choice(racks) for host in hosts})


def random_topology(rng: Random, host_count: int) -> Topology:
    pattern = rng.choice(HOST_NAMES)
    hosts = [pattern.format(number) for number in range(host_count)]
    rack_pattern = rng.choice(["/rack{}", "/rack{}", "/dc1/row{}"])
    racks = [rack_pattern.format(number) for number in range(rng.randint(1, 2 + host_count // 10))]
    if rng.random() < 0.15:
        # Nine names in a bucket make a small table grow early, and a large one turn the bucket into a tree.
        count = rng.randint(9, 24)
        hosts += rng.choice(
            [
                names_with_one_hash(rng, count),
                names_in_one_bucket(rng, "c{}", count, rng.choice([16, 64, 256])),
            ]
        )
        if rng.random() < 0.3:
            racks = names_in_one_bucket(rng, rack_pattern, rng.randint(9, 14), 64)
    elif rng.random() < 0.1:
        hosts[0] = "localhost"
    topology = on_racks(rng, hosts, racks)
    topology.states_racks = rng.random() < 0.75
    return topology
