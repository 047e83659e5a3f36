"""Random specs for Tez's grouper."""

from random import Random

from harness import Json
from harness.specs import MIB, MIN_SIZE, random_blocks, random_length
from harness.topology import Topology, random_topology

GROUPING = "tez.grouping."


def _file(rng: Random, number: int, block_size: int, topology: Topology | None, spans_blocks: bool) -> Json:
    small = rng.randint(1, max(1, block_size // 4))
    length = small if rng.random() < 0.5 else random_length(rng, block_size)
    file: Json = {"path": f"/t/part-{number}{rng.choice(['', '', '.txt', '.gz'])}", "length": length}
    if topology is None:
        return file
    file["blocks"] = random_blocks(rng, length, block_size, topology)
    # Hadoop breaks ties among the hosts of a split over several blocks at random, and Tez groups by
    # them. With one host for the whole file there is no tie.
    if spans_blocks and len(file["blocks"]) > 1:
        place = topology.block(rng, 0, 0, 1)
        file["blocks"] = [
            {**place, "offset": old["offset"], "length": old["length"]} for old in file["blocks"]
        ]
    return file


def _grouping_keys(rng: Random, total: int, file_count: int) -> dict[str, object]:
    keys: dict[str, object] = {}
    if rng.random() < 0.75:
        least = max(1, total // rng.choice([2, 5, 20, 100, 1000]))
        most = least * rng.choice([1, 2, 20]) if rng.random() < 0.97 else least - 1
        keys |= {"min-size": least if rng.random() < 0.99 else 0, "max-size": most}
    choices: list[tuple[str, float, list[object]]] = [
        ("split-waves", 0.3, [0, 0.5, 0.7, 1, 1.3, 2.7, "3.7f"]),
        ("split-count", 0.15, [-1, 0, 1, rng.randint(2, 2 + file_count)]),
        ("by-length", 0.15, ["true", "false"]),
        ("by-count", 0.3, ["true", "TRUE", "false"]),
        ("rack-split-reduction", 0.25, [-1, 0, 0.01, 0.3, 1, 1.5]),
        ("node.local.only", 0.2, ["true"]),
        ("repeatable", 0.3, ["false"]),
    ]
    for key, share, values in choices:
        if rng.random() < share:
            keys[key] = rng.choice(values)
    return keys


def tez_spec(rng: Random) -> Json:
    block_size = rng.choice([100, 1000, 32 * MIB, 128 * MIB, (1 << 40) + 3])
    topology = random_topology(
        rng, rng.choice([rng.randint(1, 9), rng.randint(10, 40), rng.randint(40, 200)])
    )
    if rng.random() < 0.1:
        topology = Topology({rng.choice(["localhost", "LocalHost"]): "/default-rack"}, states_racks=False)
    located_share = rng.choice([0.0, 0.8, 1.0, 1.0, 1.0])
    conf: dict[str, object] = {
        "splitplan.tez.slots": rng.choice([1, rng.randint(2, 12), rng.randint(0, 100)])
    }
    spans_blocks = rng.random() < 0.4
    files = [
        _file(rng, number, block_size, topology if rng.random() < located_share else None, spans_blocks)
        for number in range(rng.choice([rng.randint(1, 8), rng.randint(8, 60)]))
    ]
    if spans_blocks:
        conf["mapreduce.job.maps"] = rng.randint(0, 100)
        conf[MIN_SIZE] = rng.choice([0, block_size // 3, 2 * block_size])
    else:
        files = [piece for file in files for piece in _as_single_blocks(file)]
    total = sum(file["length"] for file in files)
    conf |= {GROUPING + key: value for key, value in _grouping_keys(rng, total, len(files)).items()}
    text_conf = {key: str(value) for key, value in conf.items()}
    return {"planner": "tez", "block_size": block_size, "files": files, "conf": text_conf}


def _as_single_blocks(file: Json) -> list[Json]:
    """Each block as a file of its own, so that every split has the several hosts of one block."""
    if not file.get("blocks"):
        return [file]
    return [
        {"path": f"/{number}{file['path']}", "length": block["length"], "blocks": [{**block, "offset": 0}]}
        for number, block in enumerate(file["blocks"])
    ]
