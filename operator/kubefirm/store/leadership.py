"""Leader election by an advisory lock, which Postgres frees as soon as the leading process ends."""

import asyncio
import logging
from collections.abc import AsyncIterator

from kubefirm.store.connections import Unavailable, connect, require_writable

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.5
# Postgres ends the session of a leader that has gone silent, as with a frozen process or a lost node.
IDLE_TIMEOUT = "8s"


async def campaign(uri: str, cluster_uid: str) -> AsyncIterator[bool]:
    """Keeps yielding whether this process leads. While Postgres is unavailable nobody can act, so it yields nothing."""
    while True:
        try:
            async with connect(uri) as connection:
                await connection.execute(f"set idle_session_timeout = '{IDLE_TIMEOUT}'")
                leading = False
                while True:
                    # By cluster, so that one which has been fenced off cannot keep its successor waiting.
                    cursor = await connection.execute(
                        "select case when %s then true else pg_try_advisory_lock(hashtextextended(%s, 0)) end as held",
                        (leading, cluster_uid),
                    )
                    leading = (await cursor.fetchall())[0]["held"]
                    require_writable(connection)  # a demoted server still grants the lock, and so does the new primary
                    yield leading
                    await asyncio.sleep(POLL_SECONDS)
        except Unavailable as error:
            logger.warning("cannot tell who leads: %s", error)
            await asyncio.sleep(POLL_SECONDS)
