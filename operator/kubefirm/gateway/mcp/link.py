"""One exchange with an MCP server, on the SDK: a handshake, or requests in a session that is already open."""

import hashlib
import re
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol
from uuid import UUID, uuid4

import httpx2
import orjson
from mcp import Client, ClientSession, MCPError, types
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from kubefirm.gateway.mcp.transport import REPLY_LIMIT, Transport


class Session(Protocol):
    """What a handshake has settled."""

    @property
    def protocol_version(self) -> str: ...

    @property
    def session_id(self) -> str | None: ...


class Handshake(NamedTuple):
    protocol_version: str
    session_id: str | None


@dataclass(frozen=True)
class Target:
    """A server, with the headers that its Secret has now."""

    name: str
    url: str
    headers_secret: str | None
    headers: dict[str, str] = field(repr=False)

    def fingerprint(self, run_id: UUID) -> str:
        """The run's id is a salt, because this is stored."""
        return hashlib.sha256(orjson.dumps([run_id, self.url, sorted(self.headers.items())])).hexdigest()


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


class _Dispatcher(JSONRPCDispatcher[Any]):
    """The SDK numbers each connection's requests from 1. In a shared session, calls would get each other's answers."""

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None, **rest: Any
    ) -> dict[str, Any]:
        unique: CallOptions = {**(opts or {}), "request_id": str(uuid4())}
        return await super().send_raw_request(method, params, unique, **rest)


@dataclass
class Link:
    """The HTTP client for one exchange with a server."""

    target: Target
    http: httpx2.AsyncClient
    transport: Transport

    @property
    def redact(self) -> Redactor:
        ids = self.http.headers.get(MCP_SESSION_ID, ""), self.transport.session_id or ""
        return Redactor([*self.target.headers.values(), *ids])

    def streams(self, *, end_session: bool = False) -> AbstractAsyncContextManager[Any]:
        return streamable_http_client(
            self.target.url, http_client=self.http, terminate_on_close=end_session, max_sse_event_size=REPLY_LIMIT
        )

    @asynccontextmanager
    async def client_session(self) -> AsyncIterator[ClientSession]:
        """It sends no handshake by itself, and leaves the server's session open."""
        async with (
            self.streams() as (read, write),
            ClientSession(dispatcher=_Dispatcher(read, write), validate_tool_results=False) as client,
        ):
            yield client


async def negotiate(client: ClientSession, transport: Transport) -> Handshake:
    """The SDK would prefer the newest version. That has no sessions, so a server that speaks both would lose state."""
    try:
        version = (await client.initialize()).protocol_version
    except MCPError as error:
        unknown = error.code in (types.UNSUPPORTED_PROTOCOL_VERSION, types.METHOD_NOT_FOUND)
        if not unknown and not transport.all_refused:
            raise
        await client.discover()
        return Handshake(str(client.protocol_version), None)
    await flush(client)
    return Handshake(version, transport.session_id)


@asynccontextmanager
async def client_for(link: Link, version: str) -> AsyncIterator[Client | ClientSession]:
    if version in MODERN_PROTOCOL_VERSIONS:
        async with Client(link.streams(), mode=version, validate_tool_results=False, cache=None) as modern:
            yield modern
    else:
        async with link.client_session() as client:
            server = types.Implementation(name=link.target.name, version="")
            capabilities = types.ServerCapabilities()
            client.adopt(
                types.InitializeResult(protocol_version=version, capabilities=capabilities, server_info=server)
            )
            yield client


def session_of(client: Client | ClientSession) -> ClientSession:
    return client.session if isinstance(client, Client) else client


async def flush(client: ClientSession) -> None:
    """Closing a connection drops the notifications that are on their way. A request is sent only after them."""
    try:
        await client.send_ping()
    except (ConnectionClosedError, SessionNotFoundError):
        raise
    except MCPError:
        pass  # any answer will do
