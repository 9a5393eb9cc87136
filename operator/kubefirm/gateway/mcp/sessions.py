"""Gives each run one session with each MCP server. It is kept in Postgres, so any gateway can use it."""

import asyncio
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from mcp import types

from kubefirm import locks
from kubefirm.api.agent import McpServer
from kubefirm.gateway.mcp.link import Target
from kubefirm.gateway.mcp.servers import CONNECT_SECONDS, McpServerError, McpServers, Outcome, SessionLost
from kubefirm.gateway.tools.tool import ToolContext, ToolError
from kubefirm.store.work import mcp_sessions
from kubefirm.store.work.mcp_sessions import SessionKey, StoredSession

STATE_LOST = (
    "The call was not made. This run's session with MCP server {} was lost, and with it any state that earlier calls"
    " left there. There is a new session. Set up what the call needs, and then repeat it."
)


class RunSessions:
    def __init__(self, servers: McpServers) -> None:
        self._servers = servers
        self._opening: WeakValueDictionary[SessionKey, asyncio.Lock] = WeakValueDictionary()

    async def call_tool(self, context: ToolContext, server: McpServer, tool: str, arguments: dict[str, Any]) -> Outcome:
        """A call that may count on lost state is not made, because it could do something else without that state."""
        target = await self._servers.target(context.company.namespace, server)
        session = await self._find(context, target) or await self._open(context, target)
        if not session.state_lost:
            try:
                return await self._servers.call_tool(target, session, tool, arguments)
            except SessionLost:
                had_state = session.session_id is not None
                session = await self._open(context, target, replacing=session)
            if not had_state:  # the server now wants another handshake
                return await self._servers.call_tool(target, session, tool, arguments)
        async with context.transaction(lock=False) as tx:
            await mcp_sessions.mark_loss_reported(tx, session)
        raise ToolError(STATE_LOST.format(server.name))

    async def prepare(
        self, context: ToolContext, server: McpServer
    ) -> tuple[Target, StoredSession, dict[str, types.Tool]]:
        """For a call that has only one try: a session in which the server has just listed its tools."""
        target = await self._servers.target(context.company.namespace, server)
        session = await self._find(context, target) or await self._open(context, target)
        try:
            return target, session, await self._servers.tools_in(target, session)
        except SessionLost:
            session = await self._open(context, target, replacing=session)
            return target, session, await self._servers.tools_in(target, session)

    async def _find(self, context: ToolContext, target: Target) -> StoredSession | None:
        return await mcp_sessions.find(context.database, context.company.id, _key(context, target))

    async def _open(
        self, context: ToolContext, target: Target, *, replacing: StoredSession | None = None
    ) -> StoredSession:
        """Calls on this gateway wait for one handshake. Gateways race, so that none holds a database lock meanwhile."""
        key = _key(context, target)
        too_slow = McpServerError(f"MCP server {target.name} failed: it did not answer in time")
        lock = self._opening.setdefault(key, asyncio.Lock())
        async with locks.acquired(lock, seconds=CONNECT_SECONDS, error=lambda: too_slow):
            found = await self._find(context, target)
            if found and not (replacing and _same(found, replacing)):
                return found
            opened = await self._servers.open_session(target)
            new = StoredSession(
                run_id=key.run_id,
                server=key.server,
                fingerprint=key.fingerprint,
                url=target.url,
                headers_secret=target.headers_secret,
                protocol_version=opened.protocol_version,
                session_id=opened.session_id,
            )
            try:
                async with context.transaction(lock=False) as tx:
                    saved = await mcp_sessions.save(tx, new, replacing=replacing)
            except Exception:
                await self._discard(target, new)
                raise
        if not _same(saved, new):
            await self._discard(target, new)
        return saved

    async def _discard(self, target: Target, session: StoredSession) -> None:
        if session.session_id:
            with suppress(McpServerError):
                await self._servers.end_session(target, session)


def _key(context: ToolContext, target: Target) -> SessionKey:
    return SessionKey(context.run.id, target.name, target.fingerprint(context.run.id))


def _same(one: StoredSession, other: StoredSession) -> bool:
    return (one.protocol_version, one.session_id) == (other.protocol_version, other.session_id)
