"""Watches and notifications are hints. The sweep compares everything, so a lost hint only causes a delay."""

import asyncio
import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import count, product

from kubefirm import tasks
from kubefirm.api.kinds import COMPANY, KINDS
from kubefirm.controller.execution.pod_cache import PodCache
from kubefirm.controller.reconcile.effects import THE_COMPANY
from kubefirm.controller.reconcile.reconciler import Reconciler
from kubefirm.controller.reconcile.service_accounts import ServiceAccounts
from kubefirm.controller.runtime.cache import Cache
from kubefirm.kube.client import Kube, Resource
from kubefirm.store import outstanding
from kubefirm.store.database import CHANGES, REFRESHES, Database

logger = logging.getLogger(__name__)

ROUTINE_SIZE = 5000  # objects that a routine sweep reconciles
COMPANY_SIZE = 20  # reconciling a Company costs as much as this many objects
MAX_TURNS = 6


class Sweeper:
    def __init__(
        self,
        kube: Kube,
        database: Database,
        cache: Cache,
        pods: PodCache,
        reconciler: Reconciler,
        accounts: ServiceAccounts,
        *,
        namespaces: Sequence[str],
    ) -> None:
        self._kube, self._database, self._cache, self._pods = kube, database, cache, pods
        self._reconciler, self._accounts, self._namespaces = reconciler, accounts, namespaces
        self._due = asyncio.Event()
        self.swept = asyncio.Event()

    async def listen(self) -> None:
        """Passes on what the gateway changes in Postgres, and sweeps after any gap in that."""
        async for hint in self._database.listen(CHANGES, REFRESHES):
            if hint and hint.payload:
                self._reconciler.enqueue(*hint.payload.split(), urgent=hint.channel == CHANGES)
            else:
                self.soon()

    def soon(self) -> None:
        self._due.set()

    async def run(self, *, interval: float) -> None:
        await self._due.wait()
        for turn in count():
            routine = not self._due.is_set()
            self._due.clear()
            try:
                await self._sweep(turn=turn if routine else None)
            except Exception as error:
                self._due.set()
                tasks.log_retry(logger, "the sweep", error)
                await asyncio.sleep(2)
                continue
            self.swept.set()
            self._cache.forget_deletions(older_than=2 * interval)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._due.wait(), interval)

    async def _sweep(self, *, turn: int | None = None) -> None:
        """Lists every object into the cache, which queues those that changed, and then queues all at low priority.

        In a routine sweep of very many objects, namespaces take turns at the second part.
        """
        # What was known before the listing began, and is not in it, is gone for certain.
        # A company outside the chart's namespaces is left as it is: it cannot be seen, so it is not known to be gone.
        known = [entry for entry in await outstanding.load(self._database) if self._reconciler.serves(entry.namespace)]
        known += [
            outstanding.Entry(cached.namespace, cached.kind.name, cached.name, cached.uid)
            for cached in self._cache.everything()
        ]
        listed = {}
        for kind, scope in product(KINDS.values(), self._namespaces or [""]):
            async for body in self._kube.list(Resource.of(kind), scope):
                listed[body["metadata"]["uid"]] = COMPANY_SIZE if kind is COMPANY else 1
                self._cache.put(kind, body)
        self._pods.forget_all()
        for namespace, kind_name, name, uid in known:
            if uid and uid not in listed:
                self._cache.mark_deleted(KINDS[kind_name], namespace, name, uid)
        self._queue_all(known, size=sum(listed.values()), turn=turn)

    def _queue_all(self, known: list[outstanding.Entry], *, size: int, turn: int | None) -> None:
        turns = min(math.ceil(size / ROUTINE_SIZE), MAX_TURNS) or 1
        for namespace, kind_name, name, uid in known:
            if turn is not None and uid and hash(namespace) % turns != turn % turns:
                continue
            if kind_name == COMPANY.name:
                self._accounts.check(namespace)  # nothing watches them
            # Runs go through the reconciler too, which first checks that the database belongs to this cluster.
            self._reconciler.queue.add_low_priority(
                namespace, THE_COMPANY if kind_name == COMPANY.name else (kind_name, name)
            )
