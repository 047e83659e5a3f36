"""Holds splitplan's answers against an engine's."""

import hashlib
import json
from collections.abc import Callable, Iterable
from itertools import zip_longest

from harness import Json
from harness.cases import expectation, without_tied_hosts
from harness.server import Server, json_of

Engine = Callable[[Json], Json]


def engine_fields(splits: list[Json]) -> list[Json]:
    """Leaves out what only splitplan reports, such as a range's version."""
    return [
        {
            **{field: split[field] for field in ["index", "length", "hosts", "cached_hosts"]},
            "ranges": [
                {field: piece[field] for field in ["path", "start", "length"]} for piece in split["ranges"]
            ],
        }
        for split in splits
    ]


def assert_same_items(what: str, ours: list[Json], theirs: list[Json]) -> None:
    for position, (our_item, their_item) in enumerate(zip_longest(ours, theirs)):
        assert our_item == their_item, f"{what} {position}:\n splitplan: {our_item}\n engine:    {their_item}"


def assert_same_plan(server: Server, engine: Engine, spec: Json) -> None:
    answer = engine(spec)
    response = server.post("/v1/plan", spec)
    if "error" in answer:
        assert response.status_code == 422, f"{response.status_code}, but the engine says {answer['error']}"
        return
    expected = expectation(spec, answer)
    manifest = json_of(response)
    splits = engine_fields(manifest["splits"])
    assert_same_items("split", without_tied_hosts(spec, splits), expected["splits"])
    assert manifest["summary"]["splits"] == len(splits), manifest["summary"]
    if "sha256" in expected:
        _assert_same_stored_job(server, spec, splits, answer["planned"], expected["sha256"])


def _assert_same_stored_job(
    server: Server, spec: Json, splits: list[Json], planned: list[Json], sha256: dict[str, str]
) -> None:
    status = server.run_job(spec)
    assert status["successful"], status
    job = f"/v1/jobs/{status['id']}"
    stored = engine_fields(json_of(server.get(f"{job}/splits", order="planned"))["splits"])
    assert_same_items("stored split", sorted(stored, key=lambda split: split["index"]), splits)
    assert_same_items(
        "planned split", [split["ranges"] for split in stored], [split["ranges"] for split in planned]
    )
    for name, digest in sha256.items():
        staged = server.get(f"{job}/staging/{name}").content
        assert hashlib.sha256(staged).hexdigest() == digest, f"{name} differs; ours starts {staged[:200]!r}"


def assert_same_plans(server: Server, engine: Engine, specs: Iterable[Json]) -> None:
    """Tries every spec, and reports the shortest that differs, with its needless files removed."""

    def difference(spec: Json) -> str | None:
        try:
            assert_same_plan(server, engine, spec)
        except AssertionError as failure:
            return str(failure)
        return None

    compared, differing = 0, []
    for spec in specs:
        compared += 1
        if difference(spec) is not None:
            differing.append(spec)
    assert compared > 0, "no spec was compared"
    if differing:
        smallest = _shrink(min(differing, key=lambda spec: len(json.dumps(spec))), difference)
        raise AssertionError(
            f"{len(differing)} of {compared} specs differ, such as\n"
            f"{json.dumps(smallest, ensure_ascii=False)}\n{difference(smallest)}"
        )


def _shrink(spec: Json, difference: Callable[[Json], str | None]) -> Json:
    field = "files" if "files" in spec else "inputs"
    for position in reversed(range(len(spec[field]))):
        smaller = {**spec, field: spec[field][:position] + spec[field][position + 1 :]}
        if smaller[field] and difference(smaller) is not None:
            spec = smaller
    return spec
