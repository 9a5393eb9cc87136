"""What was spent: sums from the daily roll-up, and the calls behind them."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal
from uuid import UUID

from pydantic import Field

from kubefirm.rules.billing.forecast import next_month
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


class CostsQuery(PagedQuery, frozen=True):
    by: Literal["agent", "model", "issue", "day"] = "agent"
    month: Month | None = None


class CallsQuery(PagedQuery, frozen=True):
    run: UUID | None = None
    day: date | None = None


async def totals(tx: Transaction, query: CostsQuery) -> Json:
    """Days are in order, and the others most expensive first. An Issue's sum is without its subtasks'."""
    first = date.fromisoformat(f"{query.month or f'{tx.today:%Y-%m}'}-01")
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


async def calls(tx: Transaction, query: CallsQuery) -> Json:
    return await page(
        tx,
        query,
        """e.id, e.created_at, e.day, (select slug from agents where id = e.agent_id) as agent, e.run_id as run,
           e.provider, e.model, e.input_tokens, e.output_tokens, e.cache_read_tokens, e.cache_write_tokens,
           e.reasoning_tokens, e.amount_usd, e.prices, e.estimated, e.reported, e.platform, e.usage_plan""",
        "cost_events e where e.company_id = %(company)s",
        key=("e.day", "e.created_at", "e.id"),
        where={"run": "e.run_id = %(run)s", "day": "e.day = %(day)s"},
    )
