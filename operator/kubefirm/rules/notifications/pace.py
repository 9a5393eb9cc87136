"""Whether a company spends far more today than it usually does in a day."""

from collections.abc import Mapping
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

WINDOW = timedelta(days=14)
FACTOR = 3
LEAST_USD = Decimal(5)
QUIET_PERIOD = timedelta(hours=6)  # so that midnight does not bring a second notification at once
# With fewer days of spend than this, a usual day is also at least an even share of the budget, up to a limit.
ENOUGH_DAYS = 3
LARGEST_SHARE_USD = Decimal(20)


class Surge(NamedTuple):
    today_usd: Decimal
    usual_usd: Decimal
    is_new: bool  # the company has too little history to have a pace of its own


def surge(per_day: Mapping[date, Decimal], *, budget: Decimal, today: date) -> Surge | None:
    earlier = sorted((usd for day, usd in per_day.items() if today - WINDOW <= day < today and usd > 0), reverse=True)
    is_new = len(earlier) < ENOUGH_DAYS
    # The second busiest day: a weekly job is usual, and one runaway does not hide the next.
    usual = max([*earlier[1:2], min(budget / 30, LARGEST_SHARE_USD)]) if is_new else earlier[1]
    spent = per_day.get(today, Decimal(0))
    return Surge(spent, usual, is_new) if spent >= LEAST_USD and spent > FACTOR * usual else None
