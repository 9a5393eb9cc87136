"""The agents' own tools, over MCP."""

import asyncio
import json
from decimal import Decimal

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from kubefirm.api.agent import AgentSpec
from kubefirm.gateway.mcp import endpoint, executor
from kubefirm.gateway.tools import TOOLS, comment, request_approval
from kubefirm.rules.approvals import requests
from kubefirm.rules.work import delegation

HIRE = {"action": "hire_agent", "reason": "Busy.", "name": "new", "role": "Intern", "monthlyBudgetUSD": 2.5}
RAISE = {"action": "budget_increase", "reason": "Short.", "extraUSD": 1}


@pytest.fixture
async def firm(tool_gateway):
    firm = await tool_gateway.new_company()
    await firm.hire("chief")
    await firm.hire("writer", reportsTo="chief", timeout="7m", schedule="@daily", monthlyBudgetUSD=5)
    await firm.hire("intern", reportsTo="writer")
    await firm.hire("peer", reportsTo="chief", monthlyBudgetUSD=5)
    await firm.file("root", assignee="chief", budgetUSD=3)
    await firm.file("task", parent="root", metadata={"ticket": 7})
    await firm.file("other", assignee="peer", budgetUSD=3)
    return firm


@pytest.fixture
async def tools(tool_gateway, firm):
    return await tool_gateway.start(firm)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_official_client_lists_and_calls_the_tools(tools, mode):
    async with (
        httpx2.AsyncClient(headers=tools.headers, trust_env=False) as http,
        Client(streamable_http_client(str(tools.http.make_url("/mcp")), http_client=http), mode=mode) as client,
    ):
        assert [tool.name for tool in (await client.list_tools()).tools if tool.description] == list(TOOLS)
        found = json.loads((await client.call_tool("get_issue", {"issue": "root"})).content[0].text)
        assert (found["budgetUSD"], [subtask["name"] for subtask in found["subtasks"]]) == ("3", ["task"])
        assert (await client.call_tool("comment", {})).is_error


async def test_wrong_arguments_are_named_with_the_valid_ones(tools):
    for name in TOOLS:
        assert "nonsense: Extra inputs" in await tools.refused(name, nonsense=1)
    message = await tools.refused("create_issue", budgetUSD="lots")
    assert all(words in message for words in ("title: Field required", "budgetUSD: ", "title (required)"))
    assert "There are: list_agents" in await tools.refused("create_task")
    assert "nest" in await tools.refused("set_metadata", metadata=json.loads('{"a":' * 99 + "1" + "}" * 99))
    assert "64-bit" in await tools.refused("set_metadata", metadata={"a": 2**70})
    assert (await tools.post("tools/call", name="comment", arguments={"text": "x" * 2**20})).status == 413


@pytest.mark.parametrize(
    "message",
    [
        {"id": 1, "params": {"name": "list_agents"}},
        {"id": "1", "params": {"name": "comment", "arguments": {"text": 1}, "_meta": {"progressToken": 2}}},
        {"id": 2**70, "params": {"name": "list_agents", "arguments": None}},
        {"id": 1.5, "params": {"name": "list_agents"}},
        {"id": 1, "params": {"name": "list_agents", "arguments": []}},
        {"id": 1, "params": {}},
        {"params": {"name": "list_agents"}},
    ],
)
async def test_the_fast_path_answers_as_the_sdk_does(tools, message, monkeypatch):
    async def answer():
        sent = {"jsonrpc": "2.0", "method": "tools/call"} | message
        reply = await tools.http.post("/mcp", json=sent, headers=tools.headers | {"Accept": "application/json"})
        return reply.status, await reply.json(content_type=None)

    short = await answer()
    monkeypatch.setattr(endpoint, "_plain_call", lambda *_: None)
    assert await answer() == short


async def test_an_edit_applies_to_the_next_call_of_a_run_under_way(firm, tools):
    await tools("list_agents")
    await firm.declare(guardrails=[{"name": "no", "stage": "tool", "match": "list_.*", "verdict": "block"}])
    assert "Guardrail no" in await tools.refused("list_agents")
    await firm.hire("writer", mcpServers=[{"name": "ops", "url": "http://127.0.0.1/mcp", "tools": ["get_*"]}])
    assert "only get_*" in await tools.refused("ops__drop_tables")


async def test_only_a_live_runs_token_counts(firm, tools):
    assert (await tools.http.post("/mcp", json={}, headers={"Authorization": "Bearer guess"})).status == 401
    await tools("get_issue")
    await firm.finish(tools.run)
    assert (await tools.post("tools/list")).status == 401
    assert (await tools.post("tools/call", name="get_issue")).status == 401


async def test_a_replayed_subtask_is_one_issue_in_a_race_and_in_a_retry(tool_gateway, firm, tools):
    arguments = {"title": "Índice: write it", "assignee": "intern", "budgetUSD": 0.5}
    made = await asyncio.gather(*(tools("create_issue", **arguments) for _ in range(4)))
    await firm.finish(tools.run, "failed")
    retry = await tool_gateway.start(firm)
    made.append(await retry("create_issue", **arguments | {"budgetUSD": "0.50"}))
    assert (len({one["name"] for one in made}), sum(one["created"] for one in made)) == (1, 1)
    assert await firm.select("intent ->> 'status'", "heartbeat_runs") == [("waiting",)] * 2
    assert ("issue.created", "agent", "writer") in await firm.select("action, actor_type, actor_name", "activity_log")


async def test_work_goes_down_the_chart_and_stops_at_its_limits(firm, tools, monkeypatch):
    for stranger in ("chief", "peer", "nobody"):
        assert "below you" in await tools.refused("create_issue", title="Up", assignee=stranger)
    assert "not other" in await tools.refused("create_issue", title="After", blockedBy=["other"])
    first = await tools("create_issue", title="First", wait=False)
    await tools("create_issue", title="Second", blockedBy=[first["name"]], wait=False)
    assert await firm.select("intent", "heartbeat_runs") == [(None,)]
    for limit, value, words in (
        ("MAX_TREE", 4, "4 Issues"),
        ("MAX_FAN_OUT", 2, "2 subtasks"),
        ("MAX_DEPTH", 1, "1 deep"),
    ):
        monkeypatch.setattr(delegation, limit, value)
        assert words in await tools.refused("create_issue", title="Third")


async def test_comments_and_metadata_reach_the_tree_and_the_reports_alone(firm, tools, monkeypatch):
    await firm.file("chore", assignee="intern")
    for name in ("task", "root", "chore"):
        await tools("comment", issue=name, text="Seen\0")
    assert "not in your" in await tools.refused("comment", issue="other", text="Hi")
    assert "not in your" in await tools.refused("set_metadata", issue="other", metadata={"a": 1})
    await tools("set_metadata", metadata={"a": {"b": None}, "gone": 1})
    await tools("set_metadata", metadata={"gone": None})
    assert "32768" in await tools.refused("set_metadata", metadata={"big": "x" * 40_000})
    found = await tools("get_issue")
    assert (found["metadata"], found["comments"][0]["author"]) == ({"ticket": 7, "a": {"b": None}}, "writer")
    for limit, value in (("PER_ISSUE", 1), ("PER_RUN", 3)):
        monkeypatch.setattr(comment, limit, value)
        assert f"{value} comments" in await tools.refused("comment", text="More")


async def test_lists_are_filtered_and_paged(tools):
    page = await tools("list_issues", limit=2)
    rest = await tools("list_issues", limit=2, after=page["next"])
    assert [one["name"] for one in page["issues"] + rest["issues"]] == ["other", "task", "root"]
    assert rest["next"] is None
    assert [one["name"] for one in (await tools("list_issues", phase="in_progress"))["issues"]] == ["task"]
    assert [one["name"] for one in (await tools("list_agents", reportsTo="chief"))["agents"]] == ["peer", "writer"]


async def test_a_reported_cost_is_booked_to_the_tree_and_finish_outlasts_the_limit_on_calls(firm, tools, monkeypatch):
    await tools("report_cost", amountUSD=0.1, model="ocr")
    assert await firm.select("amount_usd, model, reported", "cost_events") == [(Decimal("0.1"), "ocr", True)]
    assert (await tools("get_issue", issue="root"))["costUSD"] == "0.1"
    monkeypatch.setattr(executor, "CALLS_PER_RUN", 2)
    assert "2 tool calls" in await tools.refused("list_agents")
    await tools("finish", status="question", summary="Which?")
    await firm.finish(tools.run)
    assert ("task", "Which?") in await firm.select("slug, question", "issues")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (HIRE | {"name": "peer"}, "is taken"),
        (HIRE | {"name": "a..b"}, "dot"),
        (HIRE | {"role": None}, "needs role"),
        (HIRE | {"monthlyBudgetUSD": -1}, "monthlyBudgetUSD"),
        (HIRE | {"reportsTo": "chief"}, "below you"),
        (HIRE | {"pod": {"serviceAccountName": "admin"}}, "pod: Extra inputs"),
        (HIRE | {"strategy": "Win."}, "takes no strategy"),
        *(({"action": "terminate_agent", "reason": "No.", "name": name}, "below you") for name in ("writer", "peer")),
        (RAISE | {"kind": "Agent", "name": "peer"}, "below you"),
        (RAISE | {"kind": "Agent", "name": "intern"}, "no budget"),
        (RAISE | {"kind": "Issue"}, "Those are: root"),
        (RAISE | {"kind": "Issue", "name": "other"}, "Those are: root"),
        ({"action": "tool_call", "reason": "Now.", "tool": "ops__deploy"}, "no tool"),
        ({"action": "strategy_change", "reason": "Long.", "strategy": "語" * 50_000}, "131072"),
    ],
)
async def test_a_request_that_cannot_be_carried_out_is_not_stored(firm, tools, arguments, words):
    assert words in await tools.refused("request_approval", **arguments)
    assert await firm.select("id", "approvals") == []


async def test_each_request_is_stored_once_with_its_target(firm, tools, monkeypatch):
    all_arguments = [
        HIRE,
        {"action": "terminate_agent", "reason": "Idle.", "name": "intern"},
        {"action": "strategy_change", "reason": "Stale.", "strategy": "Win\0"},
        *(RAISE | fields for fields in ({"kind": "Company"}, {"kind": "Agent"}, {"kind": "Issue", "name": "root"})),
        *({"action": "tool_call", "reason": reason} for reason in ("May I push?", "May I tag?")),
    ]
    asked = [await tools("request_approval", **arguments) for arguments in all_arguments]
    assert [await tools("request_approval", **arguments) for arguments in all_arguments] == asked
    assert await tools("request_approval", **HIRE | {"reason": "Reworded."}) == asked[0]
    assert "is taken" in await tools.refused("request_approval", **HIRE | {"role": "Rival"})

    rows = await firm.select("target, id, payload, request", "approvals", "position")
    assert [row[0] for row in rows] == ["new", "intern", "-", "-", "writer", "root", None, None]
    assert all(requests.request_digest(id_, payload) == request for _, id_, payload, request in rows)
    own = {"role": "Intern", "monthly_budget_usd": Decimal("2.5"), "reports_to": "writer", "schedule": None}
    assert AgentSpec.model_validate(rows[0][2]["spec"]) == firm.agents["writer"].spec.model_copy(update=own)
    for limit in ("PER_ISSUE", "PENDING_PER_ISSUE"):
        monkeypatch.setattr(request_approval, limit, len(all_arguments))
        message = await tools.refused("request_approval", **HIRE | {"name": "more"})
        assert ("limit" in message, "pending" in message) == (True, limit.startswith("PENDING"))


def attempts(schema, names):
    """Arguments that fit a schema: the least that do, and then with each name in each field that takes text."""
    fields = schema["properties"]
    samples = {"string": "private", "number": 1, "integer": 1, "object": {"key": 1}, "array": ["private"]}
    least = {
        key: fields[key].get("enum", [samples.get(fields[key].get("type"), "private")])[0]
        for key in schema.get("required", ())
    }
    yield least
    for key, field in fields.items():
        if field.get("type") in ("string", "array") and "enum" not in field:
            yield from (least | {key: name if field["type"] == "string" else [name]} for name in names)


async def test_no_tool_reads_or_changes_another_company(tool_gateway, firm, tools):
    theirs = await tool_gateway.new_company(strategy="CLASSIFIED")
    await theirs.hire("writer", role="CLASSIFIED")
    await theirs.hire("spy", role="CLASSIFIED", reportsTo="writer", monthlyBudgetUSD=1)
    await theirs.file("task", title="CLASSIFIED")
    await theirs.file("private", title="CLASSIFIED", parent="task", budgetUSD=1)
    them = await tool_gateway.start(theirs, "private")
    for name, tool in TOOLS.items():  # so that they have whatever a tool can make
        least = next(attempts(tool.schema, ()))
        await them.attempt(name, **{k: "private CLASSIFIED" if v == "private" else v for k, v in least.items()})
    assert "CLASSIFIED" in str(await them("recall"))
    tables = await tool_gateway.sql(
        """select table_name from information_schema.columns join information_schema.tables using (table_name)
           where column_name = 'company_id' and table_type = 'BASE TABLE'"""
    )

    async def everything():
        return [await theirs.select("t::text", f"{table['table_name']} t") for table in tables]

    before = await everything()
    for name, tool in TOOLS.items():
        for arguments in attempts(tool.schema, ("spy", "private", "task", str(them.run.issue_id))):
            answer, _ = await tools.attempt(name, **arguments)
            assert "CLASSIFIED" not in answer
            assert "The gateway failed" not in answer
    for name, arguments in (
        ("get_issue", {"issue": "private"}),
        ("comment", {"issue": "private", "text": "Hi"}),
        ("create_issue", {"title": "Hi", "assignee": "spy"}),
        ("request_approval", {"action": "terminate_agent", "reason": "Hi", "name": "spy"}),
        ("request_approval", RAISE | {"kind": "Agent", "name": "spy"}),
        ("request_approval", RAISE | {"kind": "Issue", "name": "private"}),
    ):
        await tools.refused(name, **arguments)
    assert await everything() == before
