"""What was spent: sums from the daily roll-up, and the calls behind them."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal
from uuid import UUID

from pydantic import Field

from kubefirm.rules.billing.forecast import next_month
from kubefirm.store.billing.corrections import CORRECTED_USD
from kubefirm.store.database import Transaction
from kubefirm.store.history.pages import Json, PagedQuery, page, rows

Month = Annotated[str, Field(pattern="^[12][0-9]{3}-(0[1-9]|1[0-2])$")]

_SUMS = ", ".join(
    [f"coalesce(sum({count}), 0)::bigint as {count}" for count in ("calls", "input_tokens", "output_tokens")]
    + [f"coalesce(sum({usd}), 0) as {usd}" for usd in ("amount_usd", "estimated_usd", "reported_usd", "platform_usd")]
)
_DAYS = "daily_costs where company_id = %(company)s and day >= %(first)s and day < %(end)s"
_NAMES = {
    by: f"coalesce((select slug from {by}s where id = nullif(g.subject, '')::uuid), '(company)')"
    for by in ("agent", "issue")
}

_CALL = f"""e.id, e.created_at, e.day, (select slug from agents where id = e.agent_id) as agent, e.run_id as run,
    e.provider, e.model, e.input_tokens, e.output_tokens, e.cache_read_tokens, e.cache_write_tokens, e.reasoning_tokens,
    e.amount_usd, e.prices, e.estimated, e.reported, e.platform, e.usage_plan, e.corrects, e.corrected_by,
    {CORRECTED_USD} as corrected_usd"""


class CostsQuery(PagedQuery, frozen=True):
    by: Literal["agent", "model", "issue", "day"] = "agent"
    month: Month | None = None


class CallsQuery(PagedQuery, frozen=True):
    run: UUID | None = None
    day: date | None = None
    event: UUID | None = None


class EstimatesQuery(PagedQuery, frozen=True):
    month: Month | None = None


def _first_day(tx: Transaction, month: str | None) -> date:
    return date.fromisoformat(f"{month}-01") if month else tx.today.replace(day=1)


async def totals(tx: Transaction, query: CostsQuery) -> Json:
    """Days are in order, and the others most expensive first. An Issue's sum is without its subtasks'."""
    first = _first_day(tx, query.month)
    end, by_day = next_month(first), query.by == "day"
    found = await page(
        tx,
        query,
        f"{_NAMES.get(query.by, 'g.subject')} as name, g.*",
        f"""(select {"day::text" if by_day else "subject"} as subject, {_SUMS}
             from {_DAYS} and scope = %(scope)s group by 1) g where true""",
        key=("g.subject",) if by_day else ("g.amount_usd", "g.subject"),
        descending=not by_day,
        scope="model" if by_day else query.by,
        first=first,
        end=end,
    )
    for item in found["items"]:
        del item["subject"]
    (total,) = await rows(tx, f"select {_SUMS} from {_DAYS} and scope = 'model'", first=first, end=end)
    return {"month": f"{first:%Y-%m}", "by": query.by, "total": total} | found


async def per_day(tx: Transaction, *, first: date) -> dict[date, Decimal]:
    found = await tx.fetch(
        f"select day, sum(amount_usd) from {_DAYS} and scope = 'model' group by day", first=first, end=date.max
    )
    return {row["day"]: row["sum"] for row in found}


async def top_spenders(tx: Transaction, *, most: int) -> dict[str, Decimal]:
    """The Agents that have spent most today, in order."""
    found = await tx.fetch(
        """select a.slug, d.amount_usd
           from daily_costs d join agents a on a.company_id = d.company_id and a.id::text = d.subject
           where (d.company_id, d.scope, d.day) = (%(company)s, 'agent', %(day)s) and d.amount_usd > 0
           order by d.amount_usd desc, a.slug limit %(most)s""",
        day=tx.today,
        most=most,
    )
    return {row["slug"]: row["amount_usd"] for row in found}


async def calls(tx: Transaction, query: CallsQuery) -> Json:
    """An event with `corrects` is no call, but a part of the correction of that estimate."""
    return await page(
        tx,
        query,
        _CALL,
        "cost_events e where e.company_id = %(company)s",
        key=("e.day", "e.created_at", "e.id"),
        where={"run": "e.run_id = %(run)s", "day": "e.day = %(day)s", "event": "e.id = %(event)s"},
    )


async def estimates(tx: Transaction, query: EstimatesQuery) -> Json:
    """A month's estimated calls that nobody has corrected. Only the days that have some are read."""
    first = _first_day(tx, query.month)
    return await page(
        tx,
        query,
        _CALL,
        f"""cost_events e where e.company_id = %(company)s and e.estimated and e.corrects is null
            and e.day = any (array(select day from {_DAYS} and scope = 'model' and estimated_usd > 0))
            and {CORRECTED_USD} is null""",
        key=("e.day", "e.created_at", "e.id"),
        first=first,
        end=next_month(first),
    )
