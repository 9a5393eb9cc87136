"""Ends the MCP sessions of runs that have ended."""

import asyncio
import logging
from uuid import UUID

from kubefirm.gateway.mcp.servers import McpServerError, McpServers
from kubefirm.store.database import Database
from kubefirm.store.work import mcp_sessions
from kubefirm.store.work.mcp_sessions import StoredSession

logger = logging.getLogger(__name__)

BATCH = 100


class UnusedSessions:
    def __init__(self, database: Database, servers: McpServers) -> None:
        self._database, self._servers = database, servers

    async def run_due(self, company_id: UUID) -> None:
        async with self._database.transaction(company_id, lock=False) as tx:
            namespace, claimed = tx.namespace, await mcp_sessions.claim_unused(tx, limit=BATCH)
        finished = await asyncio.gather(*(self._end(namespace, session) for session in claimed))
        if done := [session for session, is_done in zip(claimed, finished, strict=True) if is_done]:
            async with self._database.transaction(company_id, lock=False) as tx:
                await mcp_sessions.remove(tx, done)

    async def _end(self, namespace: str, session: StoredSession) -> bool:
        """False if it is to be tried again."""
        if session.session_id is None:
            return True
        try:
            target = await self._servers.target_at(namespace, session.server, session.url, session.headers_secret)
            # Other headers could lead to another account or another server, so that session is left to expire.
            if target.fingerprint(session.run_id) == session.fingerprint:
                await self._servers.end_session(target, session)
        except McpServerError as error:
            if session.end_attempts < mcp_sessions.END_ATTEMPTS:
                return False
            logger.warning("gave up on ending an MCP session of run %s in %s: %s", session.run_id, namespace, error)
        return True
