"""A trace shows every call, also one that has no step; and the estimates can be listed."""

from argparse import Namespace
from decimal import Decimal
from types import SimpleNamespace

import orjson
import pytest

from kubefirm.cli.verbs import trace
from kubefirm.dashboard import pages
from kubefirm.rules.waits import Wait
from kubefirm.store import activity, telemetry
from kubefirm.store.billing import corrections
from kubefirm.store.history import company, costs, runs
from kubefirm.store.history.pages import Query
from kubefirm.store.work import runs as run_rows
from kubefirm.store.work import transcripts
from tests.store.rows import settlement
from tests.store.test_history import in_pages_of_one, read


@pytest.fixture
async def troubled(new_company):
    """A run with a call in each state. Also returns the id of the one whose gateway died."""
    firm = await new_company()
    run = await firm.start()

    async def record(key, **step):
        step |= {"run_id": run.id, "key": key, "type": "model", "name": "chat", "input": [], "output": []}
        await transcripts.record(firm.gateway, firm.id, messages=[], steps=[step])

    paid, lost = firm.hold(run, 1, provider="backup"), firm.hold(run, 2)
    await record("down", success=False, error="It answered 503.", model="small", provider="local")
    await firm.post(paid, settlement(paid, "0.25"))
    await record(str(paid["id"]), success=True, model="small", provider="backup")
    await firm.post(lost, settlement(lost))
    await record("refused-ModelNotPriced-None", success=False, error="Refused <b>\x1b[2J")
    await firm.post(firm.hold(run, "0.5"))
    async with firm.gateway.transaction(firm.id) as tx:
        await run_rows.set_call_wait(tx, run.id, Wait(reason="BudgetHeld", message="The money is held."))
    return firm, run, lost["id"]


async def test_every_call_is_a_step_in_order(troubled):
    firm, run, _ = troubled
    query = runs.StepsQuery(run=run.id)
    expected = [
        ("failed", "local", None),
        ("succeeded", "backup", Decimal("0.25")),
        ("lost", "local", 2),
        ("refused", None, None),
        ("in_flight", "local", None),
        ("waiting", None, None),
    ]
    for steps in ((await read(firm, runs.steps, query))["items"], await in_pages_of_one(firm, runs.steps, query)):
        assert [(step["state"], step["provider"], step["costUSD"]) for step in steps] == expected
    spans = await read(firm, telemetry.steps, run.id)
    assert [(span["provider"], span["amount_usd"]) for span in spans if span["amount_usd"]] == [
        ("backup", Decimal("0.25")),
        ("local", 2),
    ]


async def test_a_corrected_estimate_shows_its_real_charge_and_leaves_the_list(troubled):
    firm, run, lost = troubled
    assert [item["id"] for item in (await read(firm, costs.estimates, costs.EstimatesQuery()))["items"]] == [lost]
    async with firm.controller.transaction(firm.id) as tx:
        await corrections.book(tx, await corrections.load(tx, lost), Decimal("0.5"), by=activity.named("human", "ada"))

    assert (await read(firm, costs.estimates, costs.EstimatesQuery()))["items"] == []
    steps = (await read(firm, runs.steps, runs.StepsQuery(run=run.id)))["items"]
    assert (len(steps), steps[2]["costUSD"], steps[2]["estimated"]) == (6, Decimal("0.5"), False)
    total = (await read(firm, costs.totals, costs.CostsQuery()))["total"]
    assert (total["calls"], total["outputTokens"], total["amountUSD"]) == (2, 90, Decimal("0.75"))


async def test_the_plugin_and_the_dashboard_show_them_as_text(troubled, capsys):
    firm, run, _ = troubled
    routes = {
        "overview": await read(firm, company.overview, Query()),
        "run": await read(firm, runs.get_run, runs.RunQuery(run="task")),
        "steps": await read(firm, runs.steps, runs.StepsQuery(run=run.id)),
        "log": {"log": None},
    } | {route: {"items": [], "next": None} for route in ("messages", "verdicts")}
    routes = orjson.loads(orjson.dumps(routes, default=str))
    client = SimpleNamespace(
        user="ada", read=lambda route, **_: routes[route], read_items=lambda route, **_: routes[route]["items"]
    )

    page = pages.render(client, "run", {"id": "task"})
    trace.run(Namespace(run="task", output=None, brief=False, messages=False), client)

    for shown in (page, capsys.readouterr().out):
        for text in (
            "backup",
            "In flight",
            "$0.50 is held",
            "Waiting. The money",
            "~$2.00",
            "was not recorded",
            r"\x1b",
        ):
            assert text in shown
    assert "Refused &lt;b&gt;" in page
