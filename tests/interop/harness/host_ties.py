"""Judges the hosts of an old-API split that spans blocks, where Hadoop breaks ties at random.

Hadoop ranks racks by the split's bytes on them, then each rack's hosts likewise, and takes as many hosts
as the split's last block has replicas.
"""

from collections import Counter, defaultdict
from enum import Enum

from harness import Json


class Verdict(Enum):
    ONLY_ANSWER = "the only answer"
    ONE_OF_SEVERAL = "one of several answers"
    ILLEGAL = "no answer that Hadoop could give"


def judge_hosts(spec: Json, piece: Json, hosts: list[str]) -> Verdict | None:
    """None for a range within one block, which simply takes that block's hosts."""
    overlaps = _overlaps(spec, piece)
    if len(overlaps) < 2:
        return None
    rack_bytes, host_bytes = _weigh(overlaps)
    if len(hosts) != len(overlaps[-1][0]["hosts"]):
        return Verdict.ILLEGAL
    tied = False
    rack_hosts: Counter[str] = Counter()
    for host in hosts:
        if not rack_hosts:
            best_racks = _heaviest(rack_bytes)
            rack = next((rack for rack in best_racks if host in host_bytes[rack]), None)
            if rack is None:
                return Verdict.ILLEGAL
            tied |= len(best_racks) > 1
            rack_hosts = host_bytes[rack]
            del rack_bytes[rack]
        best_hosts = _heaviest(rack_hosts)
        if host not in best_hosts:
            return Verdict.ILLEGAL
        tied |= len(best_hosts) > 1
        del rack_hosts[host]
    return Verdict.ONE_OF_SEVERAL if tied else Verdict.ONLY_ANSWER


def _overlaps(spec: Json, piece: Json) -> list[tuple[Json, int]]:
    file = next((file for file in spec.get("files", []) if file["path"] == piece["path"]), None)
    start, end = piece["start"], piece["start"] + piece["length"]
    overlaps = (
        (block, min(end, block["offset"] + block["length"]) - max(start, block["offset"]))
        for block in (file.get("blocks", []) if file else [])
    )
    return [(block, overlap) for block, overlap in overlaps if overlap > 0]


def _weigh(overlaps: list[tuple[Json, int]]) -> tuple[Counter[str], dict[str, Counter[str]]]:
    rack_bytes: Counter[str] = Counter()
    host_bytes: dict[str, Counter[str]] = defaultdict(Counter)
    for block, overlap in overlaps:
        racks = block.get("racks", ["/default-rack"] * len(block["hosts"]))
        for rack in set(racks):
            rack_bytes[rack] += overlap
        for host, rack in zip(block["hosts"], racks, strict=True):
            host_bytes[rack][host] += overlap
    return rack_bytes, host_bytes


def _heaviest(weights: Counter[str]) -> list[str]:
    most = max(weights.values(), default=0)
    return [name for name, weight in weights.items() if weight == most]
