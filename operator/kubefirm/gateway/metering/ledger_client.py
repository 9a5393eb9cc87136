"""Takes holds and books each call's cost, in batches. It calls the SQL through store/billing/ledger.py."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple
from uuid import UUID

from kubefirm.gateway.background import BackgroundTasks, retry
from kubefirm.gateway.metering.batching import Batcher
from kubefirm.gateway.metering.waiting import HoldQueues
from kubefirm.rules.billing.budgets import Account, Refusal
from kubefirm.rules.billing.estimates import Estimate
from kubefirm.rules.billing.overruns import Overrun
from kubefirm.rules.tokens import Bearer
from kubefirm.store.billing import ledger
from kubefirm.store.billing.hold_queues import Limit
from kubefirm.store.billing.ledger import Hold, Settlement
from kubefirm.store.database import Database, Unavailable

logger = logging.getLogger(__name__)

SETTLE_LAG_SECONDS = 0.02  # how long a settlement waits for others to share a commit with
MARK_TIMEOUT_SECONDS = 5.0  # how long a reply waits for its run or its model to be marked
NOTICES_PER_SECOND = 5  # of runs that have spent
MIN_LAG_SECONDS, MAX_LAG_SECONDS = 1.0, 30.0  # of those notices


class HoldResult(NamedTuple):
    status: Literal["held", "short", "behind", "stale", "over"]
    seconds: float  # until the hold's deadline
    short: list[Account]  # the limits that the hold does not fit in
    behind: Limit | None  # the limit under which an older call waits
    has_problem: bool  # the run shows a wait or a failed call, which a success must clear


class LedgerClient:
    def __init__(self, database: Database, background: BackgroundTasks) -> None:
        self._database, self._background = database, background
        self._holds = Batcher(partial(ledger.hold, database))
        self._settlements = Batcher(partial(ledger.settle, database), linger=SETTLE_LAG_SECONDS)
        self.queues = HoldQueues(database)
        self._notifier = SpendNotifier(database, background)

    async def hold(self, bearer: Bearer, hold: Hold) -> HoldResult:
        settling = self._settlements.latest(bearer.company_id)
        try:
            row = await self._holds.submit(bearer.company_id, hold)
            if settling and row["verdict"] == "short":  # finished calls may be about to free money
                await asyncio.wait([settling])
                row = await self._holds.submit(bearer.company_id, hold)
        except Unavailable:
            # The hold may have been committed anyway. No call will use it, so release it.
            self._background.start(self._book(bearer, Settlement(id=hold["id"], billed=False)))
            raise
        self._notifier.add(bearer)
        short = [Account.model_validate(account) for account in row.get("accounts", ())]
        behind = Limit(row["scope"], UUID(row["subject_id"]), row["title"]) if row["verdict"] == "behind" else None
        return HoldResult(row["verdict"], row.get("seconds", 0), short, behind, row.get("has_problem", False))

    def set_estimate(self, bearer: Bearer, hold_id: UUID, estimate: Estimate) -> None:
        """Stores what to book if this gateway dies."""

        async def write() -> None:
            with suppress(Unavailable):
                async with self._database.transaction(bearer.company_id, lock=False) as tx:
                    await ledger.set_estimate(tx, hold_id, estimate)

        self._background.start(write())

    async def settle(
        self,
        bearer: Bearer,
        settlement: Settlement | Awaitable[Settlement],
        *,
        cut_short: Refusal | None = None,
        overrun: Overrun | None = None,
    ) -> bool:
        """Books the cost in the background. Until that commits, the hold keeps the money.

        Two things are marked first, and waited for: a run whose answer was cut short, which must not report success,
        and a model that overran, whose next call must get a larger hold. False if that failed or took too long.
        """
        if not (cut_short or overrun):
            self._background.start(self._book(bearer, settlement))
            return True
        marking = self._background.start(self._mark(bearer, cut_short, overrun))
        self._background.start(self._book(bearer, settlement, after=marking))
        await asyncio.wait([marking], timeout=MARK_TIMEOUT_SECONDS)
        return marking.done() and marking.result()

    async def _mark(self, bearer: Bearer, cut_short: Refusal | None, overrun: Overrun | None) -> bool:
        async def write() -> None:
            async with self._database.transaction(bearer.company_id, queue=False) as tx:
                if cut_short:
                    await ledger.refuse(tx, bearer.run_id, cut_short)
                if overrun:
                    await ledger.record_overrun(tx, overrun)

        try:
            return await retry(write, what="marking a call that was cut short or overran")
        except Exception:  # the call must still be booked
            logger.exception("cannot mark a call that was cut short or overran")
            return False

    async def _book(
        self, bearer: Bearer, settlement: Settlement | Awaitable[Settlement], *, after: asyncio.Task[bool] | None = None
    ) -> None:
        if not isinstance(settlement, dict):
            settlement = await settlement
        if after:
            await after
        submit = partial(self._settlements.submit, bearer.company_id, settlement, urgent=after is not None)
        await retry(submit, what="a settlement")
        self._notifier.add(bearer)
        self.queues.money_freed(bearer.company_id)

    async def refuse(self, bearer: Bearer, refusal: Refusal) -> None:
        async with self._database.transaction(bearer.company_id, queue=False) as tx:
            await ledger.refuse(tx, bearer.run_id, refusal)


class SpendNotifier:
    """Tells the controller whose spend has changed. Each notice costs status writes, so they slow down under load."""

    def __init__(self, database: Database, background: BackgroundTasks) -> None:
        self._database, self._background = database, background
        self._runs: dict[UUID, set[UUID]] = defaultdict(set)  # by company

    def add(self, bearer: Bearer) -> None:
        if not self._runs:
            self._background.start(self._notify())
        self._runs[bearer.company_id].add(bearer.run_id)

    async def _notify(self) -> None:
        began = time.monotonic()
        while (left := began + self._lag() - time.monotonic()) > 0:  # noqa: ASYNC110 (the lag grows meanwhile)
            await asyncio.sleep(left)
        runs, self._runs = self._runs, defaultdict(set)
        for company_id, run_ids in runs.items():
            with suppress(Unavailable):  # the controller sweeps when Postgres is back
                async with self._database.transaction(company_id, lock=False) as tx:
                    await ledger.announce_spend(tx, run_ids)

    def _lag(self) -> float:
        return min(max(MIN_LAG_SECONDS, sum(map(len, self._runs.values())) / NOTICES_PER_SECOND), MAX_LAG_SECONDS)


async def wait_until_settled(database: Database, bearer: Bearer) -> None:
    """Lets a run end with its last call's cost, whichever replica books it. A call in flight is booked later."""
    for _ in range(25):
        async with database.transaction(bearer.company_id, lock=False) as tx:
            if not await ledger.has_holds(tx, bearer.run_id):
                return
        await asyncio.sleep(SETTLE_LAG_SECONDS)
