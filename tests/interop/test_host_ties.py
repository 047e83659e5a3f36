"""The judge of old-API hosts must refuse wrong answers, or the comparison would prove nothing."""

import pytest

from harness.host_ties import Verdict, judge_hosts

# Of the range below, /r1 holds 150 bytes (a 150, b 100) and /r2 holds 50 (c 50, d 50).
BLOCKS = [
    {"offset": 0, "length": 100, "hosts": ["a", "b"], "racks": ["/r1", "/r1"]},
    {"offset": 100, "length": 100, "hosts": ["c", "d", "a"], "racks": ["/r2", "/r2", "/r1"]},
]
SPEC = {"files": [{"path": "/f", "length": 200, "blocks": BLOCKS}]}
RANGE = {"path": "/f", "start": 0, "length": 150}


@pytest.mark.parametrize("hosts", ["abc", "abd"])
def test_either_tied_host_is_legal(hosts):
    assert judge_hosts(SPEC, RANGE, list(hosts)) is Verdict.ONE_OF_SEVERAL


@pytest.mark.parametrize("hosts", ["bac", "acd", "cda", "ab", "abcd", "aba", "abx"])
def test_wrong_order_count_or_host_is_illegal(hosts):
    assert judge_hosts(SPEC, RANGE, list(hosts)) is Verdict.ILLEGAL
