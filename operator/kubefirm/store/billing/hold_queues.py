"""The first call of each gateway's queues for held money. The SQL function `behind` makes younger calls wait for it."""

from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from kubefirm.store.database import Transaction

LEASE = timedelta(seconds=6)  # so the queue of a gateway that has died holds up nobody for long


class Limit(NamedTuple):
    scope: str
    subject_id: UUID
    title: str


async def put(tx: Transaction, queue_id: UUID, limit: Limit, *, since: datetime) -> None:
    await tx.fetch(
        """insert into hold_queues (id, company_id, scope, subject_id, title, since, expires_at)
           values (%(id)s, %(company)s, %(scope)s, %(subject_id)s, %(title)s, %(since)s, %(expires_at)s)
           on conflict (id) do update set since = excluded.since, expires_at = excluded.expires_at""",
        id=queue_id,
        since=since,
        expires_at=tx.now + LEASE,
        **limit._asdict(),
    )


async def remove(tx: Transaction, queue_id: UUID) -> None:
    sql = "delete from hold_queues where company_id = %(company)s and (id = %(id)s or expires_at < clock())"
    await tx.fetch(sql, id=queue_id)
