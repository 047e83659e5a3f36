"""An aligned split holds the lines that Hadoop's LineRecordReader gives the unaligned one."""

from pathlib import Path

import pytest

from harness.text_files import write_random_texts


def lines_of(split):
    lines = []
    for piece in split["ranges"]:
        text = Path(piece["path"].removeprefix("file:")).read_bytes()
        lines += text[piece["start"] : piece["start"] + piece["length"]].splitlines()
    return lines


def random_settings(planner, rng, longest_line):
    if planner == "mapred":
        return {"conf": {"mapreduce.job.maps": str(rng.randint(1, 60))}}
    if planner == "nline":
        # With 1, Hadoop reads the first record twice when it is empty.
        return {"conf": {"mapreduce.input.lineinputformat.linespermap": str(rng.randint(2, 6))}}
    return {"max_size": rng.randint(1 + longest_line // 50, longest_line)}


@pytest.mark.parametrize("planner", ["mapreduce", "mapred", "combine", "nline"])
def test_each_split_has_hadoops_lines(planner, server, hadoop, rng, tmp_path, pytestconfig):
    lines_compared = 0
    for number in range(20 + pytestconfig.option.specs // 10):
        longest_line = 200_000 if number % 10 == 0 else 40
        inputs = write_random_texts(rng, tmp_path / str(number), longest_line, [".txt"])
        spec = {"planner": planner, "inputs": inputs, **random_settings(planner, rng, longest_line)}

        aligned = server.plan({**spec, "records": {"format": "lines"}})

        expected = [lines for lines in hadoop.read_lines(spec) if lines]
        assert aligned["summary"]["aligned"]
        assert [lines_of(split) for split in aligned["splits"]] == expected, spec
        lines_compared += sum(map(len, expected))
    assert lines_compared > 0
