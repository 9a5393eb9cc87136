"""The short form of `make chaos`."""

import pytest

from testkit.chaos import scenario
from testkit.chaos.plan import KINDS
from testkit.invariants import violations

pytestmark = pytest.mark.disruptive


def test_the_invariants_hold_through_one_fault_of_each_kind(cluster):
    records, faults = scenario.run(cluster, seed=1, issues=20, faults=len(KINDS), full=False)

    print(*scenario.summary(records, faults), sep="\n")
    # One estimate can outweigh so few calls, so only the full drill checks the ledger's ratio to the bill.
    assert violations(records, faults) == {}
    assert any(event["estimated"] for record in records for event in record.events)
    assert any(record.before_raise for record in records)
    for part in ("calls", "decided", "commented"):
        assert any(getattr(record, part) for record in records), part
