"""The gateway as a client of an Agent's mcpServers. No credential or session id is in its results or errors."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import aiohttp
import httpx2
import orjson
from cachetools import TLRUCache
from mcp import Client, ClientSession, MCPError, types
from mcp.client.streamable_http import MCP_SESSION_ID
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER

from kubefirm.api.agent import McpServer
from kubefirm.gateway.auth.secrets import SecretReader
from kubefirm.gateway.mcp.link import (
    Handshake,
    Link,
    Redactor,
    Session,
    Target,
    client_for,
    flush,
    negotiate,
    session_of,
)
from kubefirm.gateway.mcp.transport import Transport
from kubefirm.gateway.tools.tool import ToolError
from kubefirm.rules.text import shorten
from kubefirm.rules.work import secrets

CONNECT_SECONDS = 10
CALL_SECONDS = 300
CANCEL_SECONDS = 2
LIST_CACHE_SECONDS = 30.0
ERROR_CACHE_SECONDS = 5.0
MAX_TOOLS = 500
RESULT_LIMIT = 100_000  # characters

# The SDK logs what it cannot parse, and a server may have echoed its credentials there.
for _name in ("mcp.client", "client", "httpx2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class Outcome(NamedTuple):
    text: str
    failed: bool = False


class McpServerError(ToolError):
    """The server gave no answer."""


class SessionLost(McpServerError):
    """The server refused a request, because it no longer accepts the session."""


class McpServers:
    """Whatever goes wrong with a server comes out as an McpServerError."""

    def __init__(self, secrets: SecretReader, session: aiohttp.ClientSession) -> None:
        self._secrets, self._session = secrets, session
        self._listed: TLRUCache[object, dict[str, types.Tool] | str] = TLRUCache(math.inf, _expiry)

    async def target(self, namespace: str, server: McpServer) -> Target:
        ref = server.headers_secret_ref
        return await self.target_at(namespace, server.name, server.url, ref.name if ref else None)

    async def target_at(self, namespace: str, name: str, url: str, headers_secret: str | None) -> Target:
        headers = {}
        if headers_secret:
            try:
                async with asyncio.timeout(CONNECT_SECONDS):
                    headers = await self._secrets.values(
                        secrets.Use(namespace, headers_secret, None, f"MCP server {name}")
                    )
            except Exception as error:
                raise McpServerError(f"MCP server {name} failed: {shorten(_cause(error, None), 500)}") from None
        # With a session id from the Secret, all runs would share that session.
        headers = {key: value for key, value in headers.items() if key.lower() != MCP_SESSION_ID}
        return Target(name, url, headers_secret, headers)

    async def tools(self, namespace: str, server: McpServer) -> dict[str, types.Tool] | str:
        """Its tools, or the reason why they are unavailable. Runs share the list, so it is read in no run's session."""
        key = (namespace, server.name, server.url, server.headers_secret_ref)
        if (tools := self._listed.get(key)) is None:
            try:
                async with (
                    self._link(await self.target(namespace, server)) as link,
                    asyncio.timeout(CONNECT_SECONDS),
                    Client(link.streams(end_session=True), cache=None) as client,
                ):
                    tools = await _list(client.session, link.redact)
            except McpServerError as fault:
                tools = str(fault)
            self._listed[key] = tools
        return tools

    async def open_session(self, target: Target) -> Session:
        async with self._link(target) as link:
            try:
                async with asyncio.timeout(CONNECT_SECONDS), link.client_session() as client:
                    return await negotiate(client, link.transport)
            except Exception:
                if session_id := link.transport.session_id:  # the handshake broke off after the server's answer
                    with suppress(McpServerError):
                        await self.end_session(target, Handshake("", session_id))
                raise

    async def tools_in(self, target: Target, session: Session) -> dict[str, types.Tool]:
        async with self._resume(target, session) as (link, client), asyncio.timeout(CONNECT_SECONDS):
            return await _list(session_of(client), link.redact)

    async def call_tool(self, target: Target, session: Session, tool: str, arguments: dict[str, Any]) -> Outcome:
        async with self._resume(target, session) as (link, client):
            try:
                async with asyncio.timeout(CALL_SECONDS):
                    result = await client.call_tool(tool, arguments)
            except TimeoutError:
                if isinstance(client, ClientSession):  # the session lives on, so only the SDK's notice stops the call
                    with suppress(MCPError):
                        await asyncio.wait_for(flush(client), CANCEL_SECONDS)
                raise
        text = "\n".join(map(_text, result.content))
        if not text and result.structured_content is not None:
            text = orjson.dumps(result.structured_content).decode()
        return Outcome(shorten(link.redact(text), RESULT_LIMIT), result.is_error)

    async def end_session(self, target: Target, session: Session) -> None:
        """Raises only if another try could succeed. The SDK's own way to end a session does not tell."""
        async with (
            self._link(target, session) as link,
            asyncio.timeout(CONNECT_SECONDS),
            link.http.stream("DELETE", target.url) as reply,
        ):
            if reply.is_server_error or reply.status_code == 429:
                raise link.transport.fail(f"it answered HTTP {reply.status_code}")

    @asynccontextmanager
    async def _resume(self, target: Target, session: Session) -> AsyncIterator[tuple[Link, Client | ClientSession]]:
        """Sends no handshake."""
        async with self._link(target, session) as link, client_for(link, session.protocol_version) as client:
            try:
                yield link, client
            except MCPError as error:
                if isinstance(error, SessionNotFoundError) or await _refuses_all(session_of(client), link.transport):
                    raise SessionLost(f"MCP server {target.name} no longer has this run's session") from None
                raise

    @asynccontextmanager
    async def _link(self, target: Target, session: Session | None = None) -> AsyncIterator[Link]:
        headers = dict(target.headers)
        if session and session.session_id:
            headers[MCP_SESSION_ID] = session.session_id
        if session and session.protocol_version:
            headers[MCP_PROTOCOL_VERSION_HEADER] = session.protocol_version
        transport = Transport(self._session)
        link = Link(target, httpx2.AsyncClient(transport=transport, trust_env=False), transport)
        try:
            link.http.headers.update(headers)
            async with link.http:
                yield link
        except Exception as error:
            if isinstance(lost := _first(error), SessionLost):
                raise lost from None
            cause = shorten(link.redact(_cause(error, transport.fault)), 500)
            raise McpServerError(f"MCP server {target.name} failed: {cause}") from None


async def _refuses_all(client: ClientSession, transport: Transport) -> bool:
    """Many servers answer an unknown session with 400, not 404. A harmless request tells that from a bad call."""
    if not transport.all_refused:
        return False
    fault = transport.fault
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            await client.list_tools()
    except MCPError:
        return transport.all_refused
    finally:
        transport.fault = fault
    return False


def _expiry(_: object, tools: object, now: float) -> float:
    return now + (ERROR_CACHE_SECONDS if isinstance(tools, str) else LIST_CACHE_SECONDS)


async def _list(client: ClientSession, redact: Redactor) -> dict[str, types.Tool]:
    found: list[types.Tool] = []
    cursor = None
    while len(found) < MAX_TOOLS:
        page = await client.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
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


def _first(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _cause(error: BaseException, fault: str | None) -> str:
    error = _first(error)
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, MCPError):
        return f"{fault} ({error})" if fault else str(error)
    # A validation error quotes pieces of its input, in which a mask would not know a credential.
    return fault or ("its reply is not MCP" if isinstance(error, ValueError) else str(error) or type(error).__name__)
