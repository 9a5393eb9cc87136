"""The sessions that runs have with MCP servers."""

from dataclasses import asdict, dataclass, field
from datetime import timedelta
from uuid import UUID

from kubefirm.store.database import Database, Transaction, columns, parse

END_ATTEMPTS = 5
END_RETRY_INTERVAL = timedelta(minutes=1)
_KEY = "(run_id, server, fingerprint) = (%(run_id)s, %(server)s, %(fingerprint)s)"


@dataclass(frozen=True)
class SessionKey:
    run_id: UUID
    server: str
    fingerprint: str


@dataclass(frozen=True)
class StoredSession(SessionKey):
    url: str
    headers_secret: str | None
    protocol_version: str
    session_id: str | None = field(repr=False)
    state_lost: bool = False
    end_attempts: int = 0


async def find(database: Database, company_id: UUID, key: SessionKey) -> StoredSession | None:
    """It takes one round trip, since every call to an MCP server asks."""
    # The subquery needs `entered`, so it is not run until row-level security knows the company.
    (row,) = await database.fetch(
        f"""select (select to_jsonb(s) from mcp_sessions s where {_KEY} and entered.now is not null) as session
            from enter(%(company)s, false) entered""",
        company=company_id,
        **asdict(key),
    )
    return parse(StoredSession, row["session"]) if row["session"] else None


async def save(tx: Transaction, new: StoredSession, *, replacing: StoredSession | None) -> StoredSession:
    """Returns the session that counts, which is another gateway's if that one was saved first."""
    await tx.fetch(
        """insert into mcp_sessions as s
               (company_id, run_id, server, fingerprint, url, headers_secret, protocol_version, session_id, state_lost)
           values (%(company)s, %(run_id)s, %(server)s, %(fingerprint)s, %(url)s, %(headers_secret)s,
                   %(protocol_version)s, %(session_id)s,
                   exists (select from mcp_sessions
                           where (run_id, server) = (%(run_id)s, %(server)s) and session_id is not null))
           on conflict (run_id, server, fingerprint) do update
           set protocol_version = excluded.protocol_version, session_id = excluded.session_id,
               state_lost = excluded.state_lost
           where s.protocol_version = %(old_version)s and s.session_id is not distinct from %(old_id)s""",
        **asdict(new),
        old_version=replacing and replacing.protocol_version,
        old_id=replacing and replacing.session_id,
    )
    sql = f"select {columns(StoredSession)} from mcp_sessions where {_KEY}"
    (saved,) = await tx.load(StoredSession, sql, **asdict(new))
    return saved


async def mark_loss_reported(tx: Transaction, key: SessionKey) -> None:
    await tx.fetch(f"update mcp_sessions set state_lost = false where {_KEY}", **asdict(key))


async def claim_unused(tx: Transaction, *, limit: int) -> list[StoredSession]:
    """Those that are due to be ended. Each is due again after END_RETRY_INTERVAL, unless it is removed."""
    return await tx.load(
        StoredSession,
        f"""with due as materialized (
                select run_id, server, fingerprint
                from mcp_sessions s join unused_mcp_sessions() u using (company_id, run_id, server, fingerprint)
                where company_id = %(company)s and (s.retry_at is null or s.retry_at <= clock())
                limit %(limit)s for update of s skip locked
            )
            update mcp_sessions set end_attempts = end_attempts + 1, retry_at = clock() + %(retry)s
            where (run_id, server, fingerprint) in (select * from due) returning {columns(StoredSession)}""",
        limit=limit,
        retry=END_RETRY_INTERVAL,
    )


async def remove(tx: Transaction, keys: list[StoredSession]) -> None:
    await tx.each(
        """delete from mcp_sessions where (run_id, server, fingerprint) in (
               select run_id, server, fingerprint from jsonb_populate_recordset(null::mcp_sessions, %(rows)s))""",
        keys,
    )
