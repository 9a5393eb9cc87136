import random
from collections import Counter

from testkit.chaos.plan import KINDS, LONG_FAULTS, plan


def test_the_full_drill_has_every_kind_in_each_round_and_each_long_fault_once():
    planned = plan(random.Random(1), 2 * len(KINDS), full=True)

    assert sorted(fault for fault in planned if fault.seconds > 15) == sorted(LONG_FAULTS)
    assert Counter(fault.kind for fault in planned if fault not in LONG_FAULTS) == dict.fromkeys(KINDS, 2)
    assert planned == plan(random.Random(1), 2 * len(KINDS), full=True)


def test_the_short_drill_has_every_kind_and_no_long_fault():
    planned = plan(random.Random(1), len(KINDS), full=False)

    assert sorted(planned) == sorted((kind, 3) for kind in KINDS)
