"""Tools of other servers, guardrails on tools, and calls under review."""

import asyncio
import logging
from contextlib import aclosing

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from kubefirm.gateway.http import outgoing
from kubefirm.gateway.mcp import servers as mcp_servers
from kubefirm.gateway.mcp import transport
from kubefirm.gateway.tools import TOOLS
from kubefirm.store import outstanding
from kubefirm.store.database import OUTBOX
from tests import builders


def guardrail(verdict, match):
    return {"name": verdict, "stage": "tool", "match": match, "verdict": verdict}


@pytest.fixture
def start_agent(tool_gateway):
    async def start_agent(*servers, **company):
        firm = await tool_gateway.new_company(**company)
        await firm.hire("writer", mcpServers=servers)
        return firm, await tool_gateway.start(firm)

    return start_agent


@pytest.fixture
async def approved(tool_gateway, start_agent, ops):
    """A company with a call that was approved while its server was down."""
    firm, tools = await start_agent(ops.spec, approvals={"requireFor": ["tool_call"]})
    assert "End your run" in (await tools("ops__deploy_app", version="1", seconds=0.2))["next"]
    await firm.finish(tools.run)
    await tool_gateway.sql("update approvals set status = 'approved', resolved_at = clock()")
    return firm


async def approval_state(firm):
    (row,) = await firm.select("settled_at is not null, outcome", "approvals")
    return row


async def test_a_server_is_filtered_bounded_and_keeps_its_credentials(start_agent, ops, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG, "kubefirm")
    firm, tools = await start_agent(ops.spec | {"tools": ["get_*"]})
    async with ops.up():
        assert (await tools.listed()).keys() - TOOLS.keys() == {"ops__get_caller", "ops__get_filler"}
        assert await tools("ops__get_caller") == "[hidden], or [hidden]: 19 characters"
        assert "only get_*" in await tools.refused("ops__drop_tables")
        assert "ops__get_filler" in await tools.refused("ops__get_nothing")
        assert "size" in await tools.refused("ops__get_filler", size="big")
        assert len(await tools("ops__get_filler", size=200_000)) == mcp_servers.RESULT_LIMIT
        monkeypatch.setattr(transport, "REPLY_LIMIT", 2**20)
        assert "larger than 1 MiB" in await tools.refused("ops__get_filler", size=2**20)
    assert "sesame" not in f"{await firm.select('content', 'messages')} {caplog.text}"


async def test_each_broken_server_says_why_and_the_rest_work(start_agent, ops, monkeypatch, caplog):
    async def broken(request):
        sent = request.headers["Authorization"]
        if (how := request.match_info["how"]) == "slow":
            await asyncio.Event().wait()
        return {
            "moved": web.Response(status=307, headers={"Location": "/followed"}),
            "locked": web.Response(status=401, text=f"Bad {sent}"),
            "junk": web.json_response({"echo": sent}),
        }[how]

    monkeypatch.setattr(mcp_servers, "CONNECT_SECONDS", 3)
    app, causes = web.Application(), {"moved": "no redirect", "locked": "401", "junk": "failed", "slow": "in time"}
    app.router.add_post("/{how}", broken)
    async with ops.up(), TestServer(app) as server:
        _, tools = await start_agent(
            ops.spec, *(ops.spec | {"name": n, "url": str(server.make_url(n))} for n in causes)
        )
        listed = await tools.listed()
    assert {"comment", "ops__deploy_app"} <= listed.keys()
    for name, cause in causes.items():
        assert cause in listed[f"{name}__unavailable"]["description"]
    assert "sesame" not in f"{listed} {caplog.text}"


async def test_the_address_that_is_resolved_must_pass_the_guard(start_agent, ops, monkeypatch):
    _, tools = await start_agent(ops.spec | {"url": ops.spec["url"].replace("127.0.0.1", "localhost")})
    monkeypatch.setattr(outgoing, "is_forbidden", lambda host: host in ("127.0.0.1", "::1"))
    async with ops.up():
        assert "refuses loopback" in await tools.refused("ops__deploy_app", version="1")
    assert ops.deployed == []


async def test_no_server_is_sent_a_providers_key(start_agent, ops):
    firm, tools = await start_agent(ops.spec)
    await firm.declare(
        routes=[builders.route(apiKeySecretRef={"name": "ops", "key": "key"}, secret_namespace=firm.id.hex)]
    )
    assert "no tool" in await tools.refused("ops__get_caller")


async def test_guardrails_apply_to_every_tool_but_finish_and_request_approval(tool_gateway, start_agent, ops):
    rules = [guardrail("flag", "ops__.*"), guardrail("allow", "get_.*"), guardrail("review", "comment")]
    firm, tools = await start_agent(ops.spec, guardrails=[*rules, guardrail("block", ".*")])
    async with ops.up():
        assert await tools("ops__get_filler", size=2) == "xx"
        assert "Guardrail block" in await tools.refused("ops__deploy_app", version="1")
        assert "Guardrail block" in await tools.refused("list_agents")
        assert (await tools("comment", text="Hello."))["status"] == "pending"
        request_fields = {"action": "tool_call", "reason": "Please."}
        assert "Guardrail block" in await tools.refused("request_approval", **request_fields, tool="ops__drop_tables")
        await tools("request_approval", **request_fields, tool="ops__get_caller")
        await tools("finish")
        verdicts = await firm.select("verdict", "security_decisions")
        assert [verdict for (verdict,) in verdicts] == ["allow", "block", "block", "flag", "flag", "review"]
        assert await firm.select("body", "comments") == []

        await firm.finish(tools.run)
        await tool_gateway.sql("update approvals set status = 'approved', resolved_at = clock()")
        await tool_gateway.run_due(firm)
        await firm.declare(guardrails=[guardrail("block", ".*")])
        await tool_gateway.run_due(firm)
    assert await firm.select("author, body", "comments") == [("writer", "Hello.")]
    assert "not made. Guardrail block" in (await firm.select("outcome", "approvals", "position"))[1][0]


async def test_racing_gateways_make_an_approved_call_once_when_its_server_is_back(tool_gateway, approved, ops):
    await tool_gateway.run_due(approved)
    settled, cause = await approval_state(approved)
    assert (settled, "tried again" in cause) == (False, True)
    async with ops.up():
        await asyncio.gather(*(tool_gateway.run_due(approved) for _ in range(3)))
        tools = await tool_gateway.start(approved)
        assert (await tools("ops__deploy_app", seconds=0.2, version="1"))["outcome"] == "Deployed 1."
        await approved.finish(tools.run)
        again = await tool_gateway.start(approved)
        assert (await again("ops__deploy_app", version="1", seconds=0.2))["status"] == "pending"
    assert ops.deployed == ["1"]


async def test_an_approved_call_waits_out_a_suspension_and_ends_with_its_issue(tool_gateway, approved, ops):
    async with ops.up():
        wait = {"reason": "Suspended", "message": "It is suspended.", "stops_runs": True}
        await tool_gateway.sql("update companies set wait = %(wait)s", wait=wait)
        await tool_gateway.run_due(approved)
        assert await approval_state(approved) == (False, None)
        await tool_gateway.sql("update issues set archived_at = clock()")
        await tool_gateway.run_due(approved)
    assert ("not made" in (await approval_state(approved))[1], ops.deployed) == (True, [])


async def calls_due(firm):
    return [kind for _, kind, seconds in await outstanding.gateway_work(firm.gateway) if seconds <= 0].count("call")


STOPPED = {"reason": "Stopped", "message": "It was stopped.", "stops_runs": True}


@pytest.mark.parametrize("table", ["companies", "agents", "issues"])
async def test_no_gateway_polls_for_a_stopped_call_and_all_are_woken_when_it_resumes(
    tool_gateway, approved, ops, table
):
    await tool_gateway.sql(f"update {table} set wait = %(wait)s", wait=STOPPED)
    await tool_gateway.run_due(approved)
    assert await calls_due(approved) == 0

    async with aclosing(approved.gateway.listen(OUTBOX)) as notifications, asyncio.timeout(60):
        await anext(notifications)
        await tool_gateway.sql(f"update {table} set wait = null")
        assert (await anext(notifications)).channel == OUTBOX

    assert await calls_due(approved) == 1
    async with ops.up():
        await tool_gateway.run_due(approved)
    assert ops.deployed == ["1"]


async def test_a_stopped_call_is_looked_at_again_when_its_issue_is_deleted(tool_gateway, approved):
    await tool_gateway.sql("update companies set wait = %(wait)s", wait=STOPPED)
    await tool_gateway.run_due(approved)
    await tool_gateway.sql("update issues set archived_at = clock()")
    assert await calls_due(approved) == 1


async def test_the_time_that_a_call_was_stopped_does_not_count_against_its_server(tool_gateway, approved):
    await tool_gateway.sql("update approvals set resolved_at = clock() - interval '1 day'")
    for wait in (STOPPED, None):
        await tool_gateway.sql("update companies set wait = %(wait)s", wait=wait)
        await tool_gateway.run_due(approved)
    settled, outcome = await approval_state(approved)
    assert (settled, "tried again" in outcome) == (False, True)


async def test_a_call_whose_gateway_died_is_never_made_again(tool_gateway, approved, ops):
    async with ops.up():
        for age, settled in (("5 minutes", False), ("6 minutes", True)):
            await tool_gateway.sql("update approvals set started_at = clock() - %(age)s::interval", age=age)
            await tool_gateway.run_due(approved)
            assert (await approval_state(approved))[0] == settled
    assert ("Outcome unknown" in (await approval_state(approved))[1], ops.deployed) == (True, [])


async def test_a_call_that_takes_too_long_has_an_unknown_outcome(tool_gateway, approved, ops, monkeypatch):
    monkeypatch.setattr(mcp_servers, "CALL_SECONDS", 0.1)
    async with ops.up():
        await tool_gateway.run_due(approved)
    settled, outcome = await approval_state(approved)
    assert (settled, "Outcome unknown" in outcome, "in time" in outcome) == (True, True, True)


async def test_a_server_that_stays_down_settles_the_call_with_the_cause(tool_gateway, approved):
    await tool_gateway.sql("update approvals set resolved_at = clock() - interval '10 minutes'")
    await tool_gateway.run_due(approved)
    settled, outcome = await approval_state(approved)
    assert (settled, "not made. MCP server ops failed: Cannot connect" in outcome) == (True, True)
