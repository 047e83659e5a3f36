"""Turns an engine's answer into what splitplan is held to."""

from harness import Json
from harness.host_ties import Verdict, judge_hosts

OLD_API_FILE_FORMATS = [
    f"org.apache.hadoop.mapred.{name}InputFormat"
    for name in ["Text", "KeyValueText", "FixedLength", "SequenceFile", "SequenceFileAsBinary"]
]


def ranks_hosts(spec: Json) -> bool:
    """Whether the old API's FileInputFormat plans this spec."""
    named_classes = spec.get("conf", {}).values()
    return spec.get("planner") == "mapred" or any(name in OLD_API_FILE_FORMATS for name in named_classes)


def without_tied_hosts(spec: Json, splits: list[Json]) -> list[Json]:
    """Puts None for the hosts that Hadoop picks at random, once it has seen that the pick is legal."""
    if not ranks_hosts(spec):
        return splits
    settled = []
    for split in splits:
        verdict = judge_hosts(spec, split["ranges"][0], split["hosts"])
        assert verdict is not Verdict.ILLEGAL, f"the hosts of {split} are {verdict.value}"
        settled.append({**split, "hosts": None} if verdict is Verdict.ONE_OF_SEVERAL else split)
    return settled


def expectation(spec: Json, answer: Json) -> Json:
    """The part of an answer that the engine would give again."""
    if "error" in answer:
        return answer
    expected: Json = {"splits": without_tied_hosts(spec, answer["splits"])}
    if "sha256" in answer:
        expected["sha256"] = dict(sorted(answer["sha256"].items()))
        if any(split["hosts"] is None for split in expected["splits"]):
            del expected["sha256"]["job.splitmetainfo"]
    return expected
