"""The read API's queries, on real rows."""

from decimal import Decimal

import pytest

from kubefirm.store.connections import ReadOnly
from kubefirm.store.history import agents, audit, company, costs, issues, pages, runs
from kubefirm.store.history.pages import PagedQuery, Query
from tests.store.rows import settlement
from tests.store.test_tenancy import with_a_row_in_every_table


async def read(firm, query, parameters):
    async with pages.read_only(firm.gateway, firm.id) as tx:
        return await query(tx, parameters)


async def in_pages_of_one(firm, query, parameters):
    items, after = [], None
    while True:
        page = await read(firm, query, parameters.model_copy(update={"limit": 1, "after": after}))
        items += page["items"]
        if not (after := page["next"]):
            return items


async def spend(firm, run, usd, **fields):
    hold = firm.hold(run, usd, **fields)
    assert await firm.post(hold, settlement(hold, usd)) == ["held", True]


async def test_every_list_is_the_same_in_pages_as_whole(new_company):
    firm, _ = [await with_a_row_in_every_table(new_company) for _ in range(2)]
    await firm.file("other", assignee="editor")
    run = await firm.start("other")
    await spend(firm, run, 2, model="large")
    first = (await read(firm, runs.get_run, runs.RunQuery(run="task")))["id"]
    lists = [
        (agents.list_agents, PagedQuery(), 2),
        (agents.revisions, agents.RevisionsQuery(agent="writer"), 1),
        (company.notifications, PagedQuery(), 1),
        (company.plans, PagedQuery(), 1),
        (company.models, company.ModelsQuery(match="nothing-like-it"), 0),
        (costs.calls, costs.CallsQuery(), 2),
        *((costs.totals, costs.CostsQuery(by=by), 2) for by in ("agent", "model", "issue")),
        (costs.totals, costs.CostsQuery(by="day"), 1),
        (issues.list_issues, issues.IssuesQuery(), 2),
        (issues.list_issues, issues.IssuesQuery(stuck=True), 0),
        (issues.comments, issues.IssueItemsQuery(issue="task"), 1),
        (audit.activity, audit.ActivityQuery(action="issue.run_started"), 2),
        (audit.activity, audit.ActivityQuery(kind="Issue", name="task", action="approval."), 1),
        (audit.approvals, audit.ApprovalsQuery(status="pending", kind="Issue", name="task"), 1),
        (runs.list_runs, runs.RunsQuery(status="running"), 2),
        (runs.list_runs, runs.RunsQuery(agent="editor", issue="other"), 1),
        (runs.steps, runs.StepsQuery(run=first), 3),  # a step, an estimate with no step, and a call in flight
        (runs.messages, runs.RunItemsQuery(run=first), 1),
        (runs.verdicts, runs.VerdictsQuery(run=first), 1),
        (runs.conversations, issues.IssueItemsQuery(issue="task"), 1),
    ]
    for query, parameters, count in lists:
        whole = (await read(firm, query, parameters))["items"]
        assert len(whole) == count, parameters
        assert await in_pages_of_one(firm, query, parameters) == whole


async def test_the_sums_equal_the_events_however_they_were_booked(new_company, set_clock):
    await set_clock("2030-01-31T12:00Z")
    firm = await new_company(monthlyBudgetUSD=100)
    run = await firm.start()
    await spend(firm, run, "0.000000123")
    await set_clock("2030-02-01T12:00Z")
    await spend(firm, run, "1.5")
    refused, lost = firm.hold(run, 7), firm.hold(run, 2)
    await firm.post(refused, settlement(refused, billed=False), lost)
    await set_clock("2030-02-02T12:00Z")
    await firm.expire()
    await firm.finish(run, cost_usd=Decimal("0.25"))

    january = await read(firm, costs.totals, costs.CostsQuery(month="2030-01"))
    assert [(item["name"], item["amountUSD"]) for item in january["items"]] == [("writer", Decimal("0.000000123"))]
    for by in ("agent", "model", "issue", "day"):
        february = await read(firm, costs.totals, costs.CostsQuery(by=by))
        total = february["total"]
        assert (total["calls"], total["estimatedUSD"], total["reportedUSD"]) == (3, 2, Decimal("0.25"))
        assert sum(item["amountUSD"] for item in february["items"]) == total["amountUSD"] == Decimal("3.75")
    overview = await read(firm, company.overview, Query())
    assert [day["amountUSD"] for day in overview["days"]] == [Decimal("3.5"), Decimal("0.25")]
    assert overview["forecastUSD"] > overview["spentUSD"] == Decimal("3.75")
    assert (await read(firm, issues.get_issue, issues.IssueQuery(issue="task")))["costUSD"] == Decimal("3.750000123")


async def test_a_run_goes_by_any_of_its_names_in_its_own_company_only(new_company):
    ours, theirs = await new_company(), await new_company()
    run = await ours.start()
    for name in (str(run.id), run.id.hex[:8], run.job_name, "task", "Issue/task", "agent/writer", "writer"):
        assert (await read(ours, runs.log, runs.RunQuery(run=name)))["id"] == run.id
        with pytest.raises(pages.NoSuchObject):
            await read(theirs, runs.get_run, runs.RunQuery(run=name))


@pytest.mark.parametrize("after", ["?", "é", "W10=", "WyJhIiwiYiJd"])
async def test_a_cursor_that_no_page_gave_is_a_bad_query(new_company, after):
    with pytest.raises(pages.BadQuery):
        await read(await new_company(), runs.list_runs, runs.RunsQuery(after=after))


async def test_a_reader_takes_no_lock_writes_nothing_and_is_cut_off(new_company, controller, monkeypatch):
    firm = await new_company()
    async with controller.transaction(firm.id):
        assert (await read(firm, company.overview, Query()))["agents"] == 0
    with pytest.raises(ReadOnly):
        await read(firm, lambda tx, _: tx.fetch("update issues set title = ''"), None)
    monkeypatch.setattr(pages, "TIMEOUT_SECONDS", 0.05)
    with pytest.raises(pages.QueryTooSlow):
        await read(firm, lambda tx, _: tx.fetch("select pg_sleep(30)"), None)
