"""Random job specs, drawn to land on the edges of each planner's rule."""

from collections.abc import Callable
from random import Random

from harness import Json
from harness.topology import Topology, random_topology

KIB = 1 << 10
RECURSIVE = {"mapreduce.input.fileinputformat.input.dir.recursive": "true"}
IGNORE_SUBDIRS = {"mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs": "true"}
MIB = 1 << 20

MIN_SIZE = "mapreduce.input.fileinputformat.split.minsize"
MAX_SIZE = "mapreduce.input.fileinputformat.split.maxsize"

# From 2^53 on, the f64 in Hadoop's slop test rounds.
BLOCK_SIZES = [7, 100, 1000, 100 * KIB, 32 * MIB, 128 * MIB, 128 * MIB, (1 << 53) + 3]
STEMS = ["part", "log", "a b", "日志", "é%20"]
SPLITTABLE_SUFFIXES = ["", ".txt", ".txt", ".csv", ".bz2", ".BZ2", ".lzo", ".gzip", ".tgz", ".gz.txt"]
UNSPLITTABLE_SUFFIXES = [".gz", ".GZ", ".deflate", ".snappy", ".lz4", ".zst"]


def random_length(rng: Random, block_size: int) -> int:
    whole_blocks = rng.randint(0, 5) * block_size
    at_slop = whole_blocks + block_size + block_size // 10
    near_an_edge = rng.choice([0, whole_blocks, at_slop]) + rng.choice([-1, 0, 0, 1])
    return max(0, rng.choice([near_an_edge, rng.randint(1, block_size), rng.randint(1, 6 * block_size)]))


def random_size(rng: Random, block_size: int) -> int:
    ratio = rng.choice([block_size // 4, block_size // 2, block_size, 2 * block_size, 3 * block_size])
    return max(1, rng.choice([ratio, rng.randint(block_size // 4, 4 * block_size)]))


def random_blocks(rng: Random, length: int, block_size: int, topology: Topology) -> list[Json]:
    """Tiles a file. Concatenated files have uneven blocks, and lost replicas leave uneven counts."""
    uneven_blocks, uneven_replicas = rng.random() < 0.2, rng.random() < 0.2
    replicas = rng.choice([0, 1, 2, 2, 3, 3, 3, 3, 9, 18])
    blocks, offset = [], 0
    while offset < length:
        size = rng.randint(block_size // 3, block_size) if uneven_blocks else block_size
        size = min(size, length - offset)
        blocks.append(topology.block(rng, offset, size, rng.randint(1, 4) if uneven_replicas else replicas))
        offset += size
    return blocks


def random_files(rng: Random, block_size: int, large_cluster_share: float) -> list[Json]:
    if rng.random() < large_cluster_share:
        host_count, file_count = rng.choice([rng.randint(25, 500), 500]), rng.randint(20, 70)
    else:
        host_count, file_count = rng.randint(1, 24), rng.randint(1, 7)
    topology = random_topology(rng, host_count)
    located_share = rng.choice([0.0, 0.8, 1.0, 1.0, 1.0])
    files = []
    for number in range(file_count):
        suffix = rng.choice(UNSPLITTABLE_SUFFIXES if rng.random() < 0.2 else SPLITTABLE_SUFFIXES)
        file: Json = {"path": f"/data/{rng.choice(STEMS)}-{number}{suffix}"}
        own_block_size = block_size
        if rng.random() < 0.15:
            own_block_size = file["block_size"] = 2 * block_size
        file["length"] = random_length(rng, own_block_size)
        if rng.random() < located_share:
            file["blocks"] = random_blocks(rng, file["length"], own_block_size, topology)
        files.append(file)
    return files


def hadoop_spec(rng: Random, planner: str, large_cluster_share: float) -> Json:
    """Files, with a minimum and a maximum that each go by a field, a key, its old alias, or not at all."""
    block_size = rng.choice(BLOCK_SIZES)
    files = random_files(rng, block_size, large_cluster_share)
    spec: Json = {"planner": planner, "block_size": block_size, "files": files, "conf": {}}
    for field, keys, share in [
        ("min_size", [MIN_SIZE, "mapred.min.split.size"], 0.3),
        ("max_size", [MAX_SIZE, "mapred.max.split.size"], 0.85 if planner == "combine" else 0.45),
    ]:
        if rng.random() < share:
            size = random_size(rng, block_size)
            if rng.random() < 0.5:
                spec[field] = size
            else:
                spec["conf"][rng.choice(keys)] = rng.choice([str(size), str(size), hex(size), f" {size} "])
    if rng.random() < 0.1:
        spec["conf"]["mapreduce.job.max.split.locations"] = str(rng.choice([1, 2, 10, 1000]))
    return spec


def mapreduce_spec(rng: Random, large_cluster_share: float) -> Json:
    return hadoop_spec(rng, "mapreduce", large_cluster_share)


def mapred_spec(rng: Random, large_cluster_share: float) -> Json:
    spec = hadoop_spec(rng, "mapred", large_cluster_share)
    if rng.random() < 0.75:
        spec["conf"][rng.choice(["mapreduce.job.maps", "mapred.map.tasks"])] = str(rng.randint(0, 30))
    return spec


def combine_spec(rng: Random, large_cluster_share: float) -> Json:
    spec = hadoop_spec(rng, "combine", large_cluster_share)
    for level, divisors in [("node", [2, 4, 8]), ("rack", [1, 2, 4])]:
        if rng.random() < 0.35:
            key = rng.choice([f"{MIN_SIZE}.per.{level}", f"mapred.min.split.size.per.{level}"])
            spec["conf"][key] = str(random_size(rng, spec["block_size"]) // rng.choice(divisors))
    return spec


def spark_spec(rng: Random, large_cluster_share: float) -> Json:
    block_size = rng.choice([100, 4 * MIB, 32 * MIB, 128 * MIB])
    conf = {}
    if block_size < MIB or rng.random() < 0.7:
        size = random_size(rng, block_size) * rng.choice([1, 1, 10])
        in_units = [f"{size // KIB}k", f"{size // MIB}m", f"{size // MIB}MB"] if size >= MIB else []
        conf["spark.sql.files.maxPartitionBytes"] = rng.choice([str(size), *in_units])
    if block_size < MIB or rng.random() < 0.5:
        conf["spark.sql.files.openCostInBytes"] = str(rng.choice([0, 1, block_size // 32, block_size]))
    for key, share in [
        ("spark.sql.files.minPartitionNum", 0.6),
        ("spark.sql.leafNodeDefaultParallelism", 0.3),
        ("spark.sql.files.maxPartitionNum", 0.3),
    ]:
        if rng.random() < share:
            conf[key] = str(rng.choice([1, rng.randint(1, 20)]))
    if rng.random() < 0.1:
        conf[rng.choice(["wholetext", "multiLine"])] = rng.choice(["true", "true", "false"])
    files = random_files(rng, block_size, large_cluster_share)
    return {"planner": "spark", "block_size": block_size, "files": files, "conf": conf}


RANDOM_SPEC: dict[str, Callable[[Random, float], Json]] = {
    "mapreduce": mapreduce_spec,
    "mapred": mapred_spec,
    "combine": combine_spec,
    "spark": spark_spec,
}
