"""A run has one session with each MCP server: the official SDK's server, two gateways and one Postgres."""

import asyncio
import logging
from contextlib import aclosing
from types import SimpleNamespace

import pytest
from mcp.types.version import LATEST_MODERN_VERSION
from starlette.responses import JSONResponse, Response

from kubefirm.gateway.mcp import servers as mcp_servers
from kubefirm.store import outstanding
from kubefirm.store.database import OUTBOX
from kubefirm.store.work import mcp_sessions

NOTHING = "Nothing is open."
LOST = "The call was not made. This run's session with MCP server ops was lost"
REVIEW_READS = [{"name": "reads", "stage": "tool", "match": "read_page", "verdict": "review"}]


@pytest.fixture
async def other_gateway(tool_gateway):
    async with tool_gateway.another() as gateway:
        yield gateway


@pytest.fixture
async def firm(tool_gateway, ops):
    firm = await tool_gateway.new_company()
    await firm.hire("writer", mcpServers=[ops.spec])
    return firm


@pytest.fixture
async def here(tool_gateway, firm):
    return await tool_gateway.start(firm)


@pytest.fixture
def there(other_gateway, firm, here):
    """The same run, on the other gateway."""
    return other_gateway.join(firm, here.run)


def sessions(ops, method):
    return [request.session for request in ops.seen(method)]


async def ends_due(firm):
    work = await outstanding.gateway_work(firm.gateway)
    return any(kind == "sessions" and seconds <= 0 for _, kind, seconds in work)


def answering(status, when):
    async def intercept(request):
        return Response(status_code=status) if when(request) else None

    return intercept


def is_modern(request):
    return request.headers.get("mcp-protocol-version") == LATEST_MODERN_VERSION


async def only_modern(request):
    error = {"code": -32022, "message": "Unsupported protocol version", "data": {"supported": [LATEST_MODERN_VERSION]}}
    return None if is_modern(request) else JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 400)


@pytest.mark.parametrize("json_response", [False, True], ids=["streamed", "json"])
@pytest.mark.parametrize("intercept", [None, answering(400, is_modern)], ids=["every version", "before 2026"])
async def test_state_is_there_on_any_gateway_and_after_a_restart(
    tool_gateway, firm, here, there, ops, intercept, json_response
):
    ops.intercept = intercept
    async with ops.up(json_response=json_response):
        async with tool_gateway.another() as stopped:
            await stopped.join(firm, here.run)("ops__open_page", url="a")
        assert [await here("ops__read_page"), await there("ops__read_page")] == ["a", "a"]


@pytest.mark.parametrize("kind", ["stateful", "stateless", "modern"])
async def test_a_later_call_is_one_request(here, ops, kind, monkeypatch):
    monkeypatch.setattr(mcp_servers, "LIST_CACHE_SECONDS", 3600)
    ops.intercept = only_modern if kind == "modern" else None
    async with ops.up(stateless_http=kind == "stateless"):
        assert await here("ops__show_region", region="north") == "north"
        ops.requests.clear()
        assert await here("ops__get_filler", size=2) == "xx"
    assert [(request.method, bool(request.session)) for request in ops.requests] == [("tools/call", kind == "stateful")]


def handshakes_at_once():
    """Delays each gateway's handshake until the other has begun its own."""
    both_gateways = asyncio.Barrier(2)

    async def intercept(request):
        if request.method == "initialize":
            await both_gateways.wait()

    return intercept


async def test_first_calls_at_once_end_up_in_one_session(here, there, ops):
    ops.intercept = handshakes_at_once()
    async with ops.up():
        await asyncio.gather(*(tools("ops__read_page") for tools in (here, there) * 3))
    (used,), (ended,) = set(sessions(ops, "tools/call")), sessions(ops, "DELETE")
    assert (len(ops.seen("initialize")), used != ended) == (2, True)


async def test_calls_at_once_in_one_session_each_get_their_own_answer(here, there, ops):
    all_arrived = asyncio.Barrier(4)
    ops.on_deploy = lambda _: all_arrived.wait()
    async with ops.up(), asyncio.timeout(60):
        calls = (tools("ops__deploy_app", version=str(n)) for n, tools in enumerate((here, there) * 2))
        assert await asyncio.gather(*calls) == [f"Deployed {n}." for n in range(4)]


async def test_no_two_runs_companies_or_servers_share_a_session(tool_gateway, firm, here, ops):
    tool_gateway.kube.secret["MCP-Session-Id"] = "the-same-for-all"
    await firm.hire("writer", mcpServers=[ops.spec, ops.spec | {"name": "twin"}])
    rival = await tool_gateway.new_company()
    await rival.hire("writer", mcpServers=[ops.spec])
    others = [await tool_gateway.start(firm, "other-task"), await tool_gateway.start(rival)]
    async with ops.up():
        await here("ops__open_page", url="a")
        assert [await tools("ops__read_page") for tools in others] == [NOTHING, NOTHING]
        assert [await here("twin__read_page"), await here("ops__read_page")] == [NOTHING, "a"]
    assert len(set(sessions(ops, "tools/call"))) == 4


@pytest.mark.parametrize("status", [404, 400])
async def test_the_agent_is_told_once_of_a_lost_session_and_gets_a_new_one(here, there, ops, status):
    async with ops.up():
        await here("ops__open_page", url="a")
    (old,) = sessions(ops, "tools/call")
    if status == 400:
        ops.intercept = answering(400, lambda request: request.session == old)
    async with ops.up():
        assert LOST in await there.refused("ops__deploy_app", version="1")
        assert ops.deployed == []
        assert await here("ops__read_page") == NOTHING
        await here("ops__open_page", url="b")
        assert await there("ops__read_page") == "b"


async def test_gateways_that_find_a_session_lost_at_once_agree_on_the_new_one(here, there, ops):
    async with ops.up():
        await here("ops__open_page", url="a")
    ops.intercept = handshakes_at_once()
    async with ops.up():
        for text in await asyncio.gather(here.refused("ops__read_page"), there.refused("ops__read_page")):
            assert LOST in text
        await here("ops__open_page", url="b")
        assert await there("ops__read_page") == "b"
    assert len(ops.seen("DELETE")) == 1


async def test_a_loss_is_still_reported_if_no_new_session_could_be_opened_at_first(here, ops):
    async with ops.up():
        await here("ops__open_page", url="a")
    ops.intercept = answering(503, lambda request: request.method == "initialize")
    async with ops.up():
        assert "HTTP 503" in await here.refused("ops__read_page")
        ops.intercept = None
        assert LOST in await here.refused("ops__read_page")


@pytest.mark.parametrize("status", [400, 500])
async def test_a_failed_call_is_not_repeated_and_keeps_the_session(here, ops, status):
    async with ops.up():
        await here("ops__open_page", url="a")
        ops.intercept = answering(status, lambda request: request.method == "tools/call")
        assert f"HTTP {status}" in await here.refused("ops__read_page")
        ops.intercept = None
        assert await here("ops__read_page") == "a"
    assert len(ops.seen("tools/call")) == 3


async def test_a_call_that_takes_too_long_is_cancelled_and_keeps_the_session(here, ops, monkeypatch):
    cancelled = asyncio.Event()

    async def hang(_):
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    ops.on_deploy = hang
    async with ops.up(), asyncio.timeout(60):
        await here("ops__open_page", url="a")
        with monkeypatch.context() as patch:
            patch.setattr(mcp_servers, "CALL_SECONDS", 2)
            assert "in time" in await here.refused("ops__deploy_app", version="1")
        await cancelled.wait()
        assert await here("ops__read_page") == "a"


async def test_a_stateless_server_that_starts_to_keep_sessions_keeps_working(here, ops):
    async with ops.up(stateless_http=True):
        await here("ops__deploy_app", version="1")
    async with ops.up():
        await here("ops__deploy_app", version="2")
    assert ops.deployed == ["1", "2"]


async def test_a_handshake_that_breaks_off_leaves_no_session(firm, here, ops):
    ops.intercept = answering(307, lambda request: request.method == "ping")
    async with ops.up():
        assert "no redirects" in await here.refused("ops__read_page")
    assert sessions(ops, "DELETE") == sessions(ops, "ping") != []
    assert await firm.select("server", "mcp_sessions") == []


async def test_a_session_stays_with_the_url_that_opened_it(tool_gateway, firm, here, ops):
    moved = type(ops)()
    async with ops.up(), moved.up():
        await here("ops__open_page", url="a")
        await firm.hire("writer", mcpServers=[moved.spec])
        assert LOST in await here.refused("ops__read_page")
        assert await here("ops__read_page") == NOTHING
        await firm.finish(here.run)
        await tool_gateway.end_sessions(firm)
    moved.port.close()
    assert [sessions(server, "DELETE") for server in (ops, moved)] == [sessions(s, "tools/call") for s in (ops, moved)]
    assert sessions(ops, "tools/call")[0] not in {request.session for request in moved.requests}


async def test_a_session_stays_with_the_headers_that_opened_it(other_gateway, firm, here, there, ops):
    async with ops.up():
        await here("ops__open_page", url="a")
        (old,) = sessions(ops, "tools/call")
        ops.requests.clear()
        other_gateway.kube.secret["Authorization"] = "Bearer dummy-rotated"
        assert LOST in await there.refused("ops__read_page")
        assert await there("ops__read_page") == NOTHING
        await firm.finish(here.run)
        await other_gateway.end_sessions(firm)
    assert old not in {request.session for request in ops.requests}
    assert (len(ops.seen("DELETE")), await firm.select("server", "mcp_sessions")) == (1, [])


async def test_the_agent_the_history_and_the_log_never_see_a_session_id(firm, here, ops, caplog):
    async def careless(request):
        error = {"code": -32603, "message": f"Session {request.session} is busy"}
        return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 500)

    caplog.set_level(logging.DEBUG, "kubefirm")
    async with ops.up():
        assert await here("ops__show_session") == "This is session [hidden]."
        ops.intercept = careless
        assert "Session [hidden] is busy" in await here.refused("ops__show_session")
    rows = [await firm.select("to_jsonb(t)", f"{table} t") for table in ("messages", "steps", "activity_log")]
    assert sessions(ops, "tools/call")[0] not in f"{rows} {caplog.text}"
    assert "sesame" not in str(await firm.select("to_jsonb(t)", "mcp_sessions t"))


async def test_a_session_is_ended_once_after_its_run_by_any_gateway(tool_gateway, other_gateway, firm, here, ops):
    async with ops.up():
        await here("ops__open_page", url="a")
        await (await tool_gateway.start(firm, "still-running"))("ops__open_page", url="b")
        assert not await ends_due(firm)
        async with aclosing(firm.gateway.listen(OUTBOX)) as notifications, asyncio.timeout(60):
            await anext(notifications)
            await firm.finish(here.run)
            await anext(notifications)
        assert await ends_due(firm)
        async with tool_gateway.another() as restarted:
            await asyncio.gather(restarted.end_sessions(firm), other_gateway.end_sessions(firm))
    (delete,) = ops.seen("DELETE")
    assert (delete.session, delete.headers["authorization"]) == (sessions(ops, "tools/call")[0], "Bearer dummy-sesame")
    assert (await ends_due(firm), len(await firm.select("server", "mcp_sessions"))) == (False, 1)


async def test_the_whole_gateway_ends_a_session_by_itself(gateway, ops):
    ended = asyncio.Event()

    async def watch(request):
        if request.method == "DELETE":
            ended.set()

    ops.intercept = watch
    firm = await gateway.new_company()
    await firm.hire("writer", mcpServers=[ops.spec])
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "ops__read_page"}}
    async with ops.up(), asyncio.timeout(60):
        headers = {"Authorization": f"Bearer {firm.tokens['run']}"}
        async with gateway.http.post("/mcp", json=message, headers=headers) as reply:
            assert NOTHING in await reply.text()
        await firm.finish(SimpleNamespace(id=firm.places["run"]))
        await ended.wait()
    assert sessions(ops, "DELETE") == sessions(ops, "tools/call")


@pytest.mark.parametrize(("status", "tries"), [(None, 5), (503, 5), (429, 5), (404, 1), (405, 1)])
async def test_ending_a_session_is_not_tried_for_ever(tool_gateway, firm, here, ops, status, tries):
    async def rounds():
        for number in range(1, mcp_sessions.END_ATTEMPTS + 2):
            await tool_gateway.end_sessions(firm)
            assert not await ends_due(firm)
            if not await tool_gateway.sql("update mcp_sessions set retry_at = clock() returning server"):
                return number
        return None

    ops.intercept = answering(status, lambda request: request.method == "DELETE")
    async with ops.up():
        await here("ops__open_page", url="a")
        await firm.finish(here.run)
        needed = status and await rounds()
    assert (needed or await rounds()) == tries


async def test_a_server_without_sessions_is_sent_no_delete(tool_gateway, firm, here, ops):
    async with ops.up(stateless_http=True):
        await here("ops__read_page")
        await firm.finish(here.run)
        await tool_gateway.end_sessions(firm)
    assert (ops.seen("DELETE"), await firm.select("server", "mcp_sessions")) == ([], [])


async def ask_to_read(firm, tools):
    await firm.declare(guardrails=REVIEW_READS)
    await tools("ops__open_page", url="a")
    assert (await tools("ops__read_page"))["status"] == "pending"
    await firm.finish(tools.run)


async def test_an_approved_call_gets_the_session_of_the_run_that_asked(other_gateway, firm, here, ops):
    async with ops.up():
        await ask_to_read(firm, here)
        await other_gateway.end_sessions(firm)
        await other_gateway.sql("update approvals set status = 'approved', resolved_at = clock()")
        await other_gateway.end_sessions(firm)
        assert (await ends_due(firm), ops.seen("DELETE")) == (False, [])
        await other_gateway.run_due(firm)
        assert await firm.select("outcome", "approvals") == [("a",)]
        await other_gateway.end_sessions(firm)
    assert sessions(ops, "DELETE") == sessions(ops, "tools/call")[:1]


async def test_an_approved_call_whose_session_is_lost_is_made_once_and_says_so(
    tool_gateway, other_gateway, firm, here, ops
):
    async with ops.up():
        await ask_to_read(firm, here)
    await tool_gateway.sql("update approvals set status = 'approved', resolved_at = clock()")
    ops.requests.clear()
    async with ops.up():
        await asyncio.gather(tool_gateway.run_due(firm), other_gateway.run_due(firm))
        await tool_gateway.end_sessions(firm)
    ((outcome,),), (used,) = await firm.select("outcome", "approvals"), sessions(ops, "tools/call")
    assert outcome.endswith(f"was made in a new one.\n{NOTHING}")
    assert used in sessions(ops, "DELETE")


@pytest.mark.parametrize("status", ["rejected", "expired"])
async def test_a_call_that_is_not_approved_frees_its_session(tool_gateway, firm, here, ops, status):
    async with ops.up():
        await ask_to_read(firm, here)
    await tool_gateway.sql("update approvals set status = %(status)s", status=status)
    assert await ends_due(firm)
