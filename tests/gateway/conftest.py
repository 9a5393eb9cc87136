"""The gateway's tools in this process, on real Postgres. Only the Kubernetes API, for Secrets, is played."""

import asyncio
import base64
import json
import socket
from contextlib import AsyncExitStack, asynccontextmanager
from types import SimpleNamespace

import pytest
import uvicorn
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from starlette.requests import Request

from kubefirm.gateway.auth.secrets import SecretReader
from kubefirm.gateway.background import BackgroundTasks
from kubefirm.gateway.http import outgoing
from kubefirm.gateway.http.errors import error_middleware
from kubefirm.gateway.http.memory_limiter import MEMORY_LIMITER, MemoryLimiter
from kubefirm.gateway.mcp.endpoint import McpEndpoint
from kubefirm.gateway.mcp.executor import ToolExecutor
from kubefirm.gateway.mcp.servers import McpServers
from kubefirm.gateway.mcp.sessions import RunSessions
from kubefirm.gateway.retrieval.search import Retrieval
from kubefirm.gateway.workers.approved_calls import ApprovedCalls
from kubefirm.gateway.workers.unused_sessions import UnusedSessions
from kubefirm.rules import tokens
from kubefirm.settings import GatewaySettings
from kubefirm.store.database import Database
from kubefirm.store.migrate import migrate
from testkit import mcp_server
from tests.gateway import harness, playback
from tests.store.rows import Firm

KEY = b"signing key"


class FakeKube:
    def __init__(self):
        self.secret = {"Authorization": "Bearer dummy-sesame\n"}

    async def get(self, resource, namespace, name):
        return {"data": {key: base64.b64encode(value.encode()).decode() for key, value in self.secret.items()}}


class ToolClient:
    """A run's use of its tools."""

    def __init__(self, http, firm, run):
        self.http, self.run = http, run
        self.headers = {"Authorization": f"Bearer {tokens.for_run(KEY, tokens.Bearer(firm.id, run.id))}"}

    async def post(self, method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return await self.http.post("/mcp", json=message, headers=self.headers | {"Accept": "application/json"})

    async def listed(self):
        return {tool["name"]: tool for tool in (await (await self.post("tools/list")).json())["result"]["tools"]}

    async def attempt(self, tool, /, **arguments):
        result = (await (await self.post("tools/call", name=tool, arguments=arguments)).json())["result"]
        return result["content"][0]["text"], result["isError"]

    async def __call__(self, tool, /, **arguments):
        text, failed = await self.attempt(tool, **arguments)
        assert not failed, text
        return json.loads(text) if text.startswith("{") else text

    async def refused(self, tool, /, **arguments):
        text, failed = await self.attempt(tool, **arguments)
        assert failed, text
        return text


@pytest.fixture
async def gateway(database_uri):
    async with harness.gateway(database_uri) as gateway:
        yield gateway


@pytest.fixture
async def provider():
    async with playback.provider() as provider:
        yield provider


@asynccontextmanager
async def tool_replica(database_uri, controller, kube):
    """A gateway that shares only Postgres with the others."""
    async with AsyncExitStack() as stack:
        gateway = await stack.enter_async_context(Database(database_uri, confined=True))
        keys, session = SecretReader(kube, KEY), await stack.enter_async_context(outgoing.session())
        stack.callback(keys.close)
        (absent := stack.enter_context(socket.socket())).bind(("127.0.0.1", 0))  # no embedder: search goes by words
        settings = GatewaySettings(
            database_uri="", namespace="", embedder_url=f"http://127.0.0.1:{absent.getsockname()[1]}"
        )
        metered = harness.embeddings(gateway, keys, session, BackgroundTasks())
        retrieval = Retrieval(gateway, metered, settings, KEY)
        await stack.enter_async_context(retrieval.service)
        servers = McpServers(keys, session)
        sessions = RunSessions(servers)
        executor = ToolExecutor(gateway, servers, sessions, retrieval)
        app = web.Application(middlewares=[error_middleware])
        app[MEMORY_LIMITER] = MemoryLimiter(1024)
        app.add_routes(McpEndpoint(executor, KEY).routes())
        http = await stack.enter_async_context(TestClient(TestServer(app)))

        async def start(firm, issue="task"):
            return ToolClient(http, firm, await firm.start(issue))

        async def run_due(firm):
            """As a gateway that has just started would run it, until that gateway has stopped."""
            background = BackgroundTasks()
            await ApprovedCalls(gateway, executor, servers, sessions, background).run_due(firm.id)
            await background.finish()

        yield SimpleNamespace(
            new_company=lambda **spec: Firm(controller, gateway).declare(**spec),
            start=start,
            join=lambda firm, run: ToolClient(http, firm, run),
            run_due=run_due,
            end_sessions=lambda firm: UnusedSessions(gateway, servers).run_due(firm.id),
            another=lambda: tool_replica(database_uri, controller, kube),
            kube=kube,
            sql=controller.fetch,
        )


@pytest.fixture
async def tool_gateway(database_uri):
    await migrate(database_uri)
    async with (
        Database(database_uri, confined=False) as controller,
        tool_replica(database_uri, controller, FakeKube()) as gateway,
    ):
        yield gateway


class OpsServer:
    """An MCP server's port, which refuses connections outside `async with ops.up()`."""

    def __init__(self):
        self.deployed, self.requests = [], []
        self.intercept = None  # may answer a request in the server's place
        self._bind(0)
        url = f"http://127.0.0.1:{self.port.getsockname()[1]}/mcp"
        self.spec = {"name": "ops", "url": url, "headersSecretRef": {"name": "ops"}}

    def _bind(self, number):
        self.port = socket.socket(proto=socket.IPPROTO_TCP)  # or asyncio leaves Nagle's delay on
        self.port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.port.bind(("127.0.0.1", number))

    async def on_deploy(self, version):
        self.deployed.append(version)

    def seen(self, method):
        return [request for request in self.requests if request.method == method]

    def _observed(self, app):
        async def observed(scope, receive, send):
            if scope["type"] != "http":
                return await app(scope, receive, send)
            request = Request(scope, receive)
            body = await request.body()
            seen = SimpleNamespace(
                method=json.loads(body).get("method") if body else request.method,
                session=request.headers.get("mcp-session-id"),
                headers=request.headers,
            )
            self.requests.append(seen)
            unread = [{"type": "http.request", "body": body}]

            async def replay():
                return unread.pop() if unread else await receive()

            return await ((self.intercept and await self.intercept(seen)) or app)(scope, replay, send)

        return observed

    @asynccontextmanager
    async def up(self, **options):
        """Each time it is a new server, with no sessions."""
        app, number = self._observed(mcp_server.application(self.on_deploy, **options)), self.port.getsockname()[1]
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        self.port.listen()
        serving = asyncio.create_task(server.serve([self.port]))
        try:
            yield
        finally:
            server.should_exit = True
            await serving
            self._bind(number)


@pytest.fixture
def ops():
    server = OpsServer()
    yield server
    server.port.close()


@pytest.fixture(autouse=True)
def stand_ins_on_loopback(monkeypatch):
    monkeypatch.setattr(outgoing, "OWN_POD", ())
