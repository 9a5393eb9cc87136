"""The gateway as a client of an Agent's mcpServers. Their credentials go no further than this module."""

import asyncio
import logging
import math
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import aiohttp
import httpx2
import orjson
from cachetools import TLRUCache
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client

from kubefirm.api.agent import McpServer
from kubefirm.gateway.auth.secrets import SecretReader
from kubefirm.gateway.http import memory_limiter
from kubefirm.gateway.http.errors import HttpError
from kubefirm.gateway.tools.tool import ToolError
from kubefirm.rules.text import shorten
from kubefirm.rules.work import secrets

CONNECT_SECONDS = 10
CALL_SECONDS = 300
LIST_CACHE_SECONDS = 30.0
ERROR_CACHE_SECONDS = 5.0
MAX_TOOLS = 500
REPLY_LIMIT = 8 * 2**20
_BODY_HEADERS = {b"content-encoding", b"content-length", b"transfer-encoding"}  # aiohttp has decoded the body
RESULT_LIMIT = 100_000  # characters

# The SDK logs what it cannot parse, and a server may have echoed its credentials there.
for _name in ("mcp.client", "client", "httpx2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class Outcome(NamedTuple):
    text: str
    failed: bool = False


class McpServerError(ToolError):
    """The server gave no answer."""


class Redactor:
    """Hides header values, also without their scheme and as JSON spells them. Shorter ones are words, not secrets."""

    def __init__(self, values: Iterable[str]) -> None:
        forms = {form for value in values for form in (value, value.partition(" ")[2]) if len(form) >= 6}
        forms |= {orjson.dumps(form).decode()[1:-1] for form in forms}
        self._pattern = re.compile("|".join(map(re.escape, sorted(forms, key=len, reverse=True))) or "(?!)")

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self(key): self(part) for key, part in value.items()}
        if isinstance(value, list):
            return [self(part) for part in value]
        return self._pattern.sub("[hidden]", value) if isinstance(value, str) else value


@dataclass
class McpConnection:
    """A connection to a server that has just answered."""

    tools: dict[str, types.Tool]
    _client: Client
    _redact: Redactor

    async def call_tool(self, tool: str, arguments: dict[str, Any]) -> Outcome:
        async with asyncio.timeout(CALL_SECONDS):
            result = await self._client.call_tool(tool, arguments)
        text = "\n".join(map(_text, result.content))
        if not text and result.structured_content is not None:
            text = orjson.dumps(result.structured_content).decode()
        return Outcome(shorten(self._redact(text), RESULT_LIMIT), result.is_error)


class Transport(httpx2.AsyncBaseTransport):
    """Sends the SDK's requests over the gateway's own session, so that its address guard applies."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self.fault: str | None = None  # why the latest message failed, which the SDK does not always pass on

    def fail(self, fault: str) -> httpx2.TransportError:
        self.fault = fault
        return httpx2.TransportError(fault)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET" and "last-event-id" not in request.headers:
            return httpx2.Response(405)  # the gateway takes no unsolicited messages
        try:
            reply = await self._session.request(
                request.method,
                str(request.url),
                headers=request.headers.multi_items(),
                skip_auto_headers=["Content-Type"],
                data=await request.aread() or None,
                allow_redirects=False,
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self.fail(str(error) or type(error).__name__) from error
        if 300 <= reply.status < 400:
            reply.close()
            raise self.fail(f"it redirects to {reply.headers.get('Location')}, and the gateway follows no redirects")
        if request.method == "POST":
            self.fault = None if reply.ok else f"it answered HTTP {reply.status}"
        headers = [(name, value) for name, value in reply.raw_headers if name.lower() not in _BODY_HEADERS]
        return httpx2.Response(reply.status, headers=headers, stream=_Body(reply, self))


class _Body(httpx2.AsyncByteStream):
    def __init__(self, reply: aiohttp.ClientResponse, transport: Transport) -> None:
        self._reply, self._transport = reply, transport

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        try:
            async for chunk in self._reply.content.iter_any():
                if (size := size + len(chunk)) > REPLY_LIMIT:
                    raise self._transport.fail(f"its reply is larger than {REPLY_LIMIT // 2**20} MiB")
                await memory_limiter.reserve_for_reply(memory_limiter.footprint(chunk))
                yield chunk
        except HttpError as error:
            raise self._transport.fail(str(error)) from error
        except aiohttp.ClientError as error:
            raise self._transport.fail("its reply was cut short") from error

    async def aclose(self) -> None:
        self._reply.release()


class McpServers:
    def __init__(self, secrets: SecretReader, session: aiohttp.ClientSession) -> None:
        self._secrets, self._session = secrets, session
        self._listed: TLRUCache[object, dict[str, types.Tool] | str] = TLRUCache(math.inf, _expiry)

    async def tools(self, namespace: str, server: McpServer) -> dict[str, types.Tool] | str:
        """Its tools, or the reason why they are unavailable."""
        key = (namespace, server.name, server.url, server.headers_secret_ref)
        if (tools := self._listed.get(key)) is None:
            try:
                async with self.connect(namespace, server) as connection:
                    tools = connection.tools
            except McpServerError as fault:
                tools = str(fault)
            self._listed[key] = tools
        return tools

    @asynccontextmanager
    async def connect(self, namespace: str, server: McpServer) -> AsyncIterator[McpConnection]:
        """Whatever goes wrong inside comes out as an McpServerError, with no credential in it."""
        transport, redact = Transport(self._session), Redactor(())
        try:
            async with asyncio.timeout(CONNECT_SECONDS) as deadline:
                headers = await self._headers(namespace, server)
                redact = Redactor(headers.values())
                async with (
                    httpx2.AsyncClient(transport=transport, headers=headers, trust_env=False) as http,
                    Client(
                        streamable_http_client(server.url, http_client=http, max_sse_event_size=REPLY_LIMIT),
                        validate_tool_results=False,
                        cache=None,
                    ) as client,
                ):
                    tools = await _list(client, redact)
                    deadline.reschedule(None)
                    yield McpConnection(tools, client, redact)
        except Exception as error:
            cause = shorten(redact(_cause(error, transport.fault)), 500)
            raise McpServerError(f"MCP server {server.name} failed: {cause}") from None

    async def _headers(self, namespace: str, server: McpServer) -> dict[str, str]:
        if (ref := server.headers_secret_ref) is None:
            return {}
        return await self._secrets.values(secrets.Use(namespace, ref.name, None, f"MCP server {server.name}"))


def _expiry(_: object, tools: object, now: float) -> float:
    return now + (ERROR_CACHE_SECONDS if isinstance(tools, str) else LIST_CACHE_SECONDS)


async def _list(client: Client, redact: Redactor) -> dict[str, types.Tool]:
    found: list[types.Tool] = []
    cursor = None
    while len(found) < MAX_TOOLS:
        page = await client.list_tools(cursor=cursor)
        found += page.tools
        if not (cursor := page.next_cursor):
            break
    shown = {"name", "title", "description", "input_schema", "annotations"}
    masked = (types.Tool.model_validate(redact(tool.model_dump(include=shown))) for tool in found[:MAX_TOOLS])
    return {tool.name: tool for tool in masked}


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
        case _:
            return f"[{block.type} left out: the gateway passes on text only]"


def _cause(error: BaseException, fault: str | None) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, MCPError):
        return f"{fault} ({error})" if fault else str(error)
    # A validation error quotes pieces of its input, in which a mask would not know a credential.
    return fault or ("its reply is not MCP" if isinstance(error, ValueError) else str(error) or type(error).__name__)
