"""When spend counts as far above its usual pace."""

from datetime import date, timedelta
from decimal import Decimal
from random import Random

import pytest

from kubefirm.rules.notifications import pace

TODAY = date(2026, 6, 15)


def surge(today, earlier=(), budget=100):
    """`earlier` starts with yesterday."""
    per_day = {TODAY - timedelta(days=n): Decimal(usd) for n, usd in enumerate([today, *earlier])}
    return pace.surge(per_day, budget=Decimal(budget), today=TODAY)


@pytest.mark.parametrize(
    ("today", "earlier", "budget", "is_unusual"),
    [
        ("4.99", ["0.01"] * 14, 100, False),
        (8, [], 100, False),
        (11, [], 100, True),
        (61, [], 1_000_000, True),
        (12, [4] * 14, 100, False),
        (13, [4] * 14, 100_000, True),
        (50, [1, 1, 1, 1, 1, 1, 50] * 2, 1000, False),
        (50, [500, *[4] * 13], 1000, True),
        (50, [*[0] * 14, 50, 50, 50], 100, True),
    ],
)
def test_what_is_unusual(today, earlier, budget, is_unusual):
    assert bool(surge(today, earlier, budget)) == is_unusual


@pytest.mark.parametrize("seed", range(20))
def test_ordinary_variation_is_quiet_and_ten_times_the_pace_is_not(seed):
    random = Random(seed)
    usual = random.randint(1, 1000)
    today, *earlier = (usual * random.uniform(0.6, 1.7) for _ in range(15))
    assert surge(today, earlier) is None
    assert surge(usual * 10, earlier).today_usd == usual * 10
