"""Says on each Company that the database is unavailable. This is the one status that does not come from Postgres."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from kubefirm import tasks
from kubefirm.api.kinds import COMPANY
from kubefirm.api.names import API_VERSION
from kubefirm.controller.runtime.cache import Cache
from kubefirm.kube import events
from kubefirm.kube.client import Conflict, Kube, NotFound, Object, Resource
from kubefirm.rules import status
from kubefirm.rules.events import Event
from kubefirm.store import connections

logger = logging.getLogger(__name__)

REASON = "DatabaseUnavailable"
MESSAGE = (
    "Kubefirm's database is down or read-only. No run starts, no model call is made, and status is not updated. "
    "Work continues when it is back."
)
TICK_SECONDS = 2.0
# Counted in ticks and not in time, so that a controller that was frozen itself reports nothing.
TICKS_BEFORE_REPORTING = 6
TICKS_BETWEEN_LISTS = 15  # for Companies that are created meanwhile
_COMPANIES = Resource.of(COMPANY)


class OutageReporter:
    """Every replica runs one from its start, since without the database nobody can become the leader."""

    def __init__(self, kube: Kube, uri: str, *, namespaces: Sequence[str]) -> None:
        self._kube, self._uri, self._namespaces = kube, uri, namespaces
        self._silent_ticks = 0
        # Each Company is marked once in an outage. If only this replica is cut off, it must not fight the leader.
        self._marked: set[str] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loops = [tasks.start(tasks.keep_running(loop)) for loop in (self._ping, self._report)]
        try:
            yield
        finally:
            for loop in loops:
                loop.cancel()
            await asyncio.wait(loops)

    async def clear(self, cache: Cache, enqueue: Callable[[str, str, str], None]) -> None:
        """For the leader. A reconcile replaces the conditions, whichever replica wrote them."""
        while True:
            await asyncio.sleep(TICK_SECONDS)
            if self._silent_ticks <= 1:
                for cached in cache.of_kind(COMPANY):
                    if f'"reason":"{REASON}"' in cached.status_json:
                        enqueue(cached.namespace, COMPANY.name, cached.name)

    async def _ping(self) -> None:
        """A loop of its own, because a frozen server gives no error."""
        while True:
            with suppress(connections.Unavailable):
                async with connections.connect(self._uri) as connection:
                    while True:
                        await connections.ping(connection)
                        self._silent_ticks = 0
                        self._marked.clear()
                        await asyncio.sleep(TICK_SECONDS)
            await asyncio.sleep(TICK_SECONDS)

    async def _report(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            self._silent_ticks += 1
            overdue = self._silent_ticks - TICKS_BEFORE_REPORTING
            if overdue >= 0 and overdue % TICKS_BETWEEN_LISTS == 0:
                await self._mark_all()

    async def _mark_all(self) -> None:
        for scope in self._namespaces or [""]:
            try:
                listed = [company async for company in self._kube.list(_COMPANIES, scope)]
            except Exception as error:
                tasks.log_retry(logger, f"listing the Companies in {scope or 'all namespaces'}", error)
                continue
            for company in listed:
                if self._silent_ticks < TICKS_BEFORE_REPORTING:
                    return
                if company["metadata"]["uid"] not in self._marked:
                    try:
                        await self._mark(company)
                    except Exception as error:
                        tasks.log_retry(logger, f"reporting the outage in {company['metadata']['namespace']}", error)

    async def _mark(self, listed: Object) -> None:
        namespace, name, uid = (listed["metadata"][field] for field in ("namespace", "name", "uid"))
        company: Object | None = listed
        while company:
            old = company.get("status", {})
            conditions = _conditions(old, timestamp=f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")
            if conditions == old.get("conditions"):
                break
            # With its resourceVersion, a patch cannot overwrite a decision that it has not seen.
            patch = {
                "metadata": {"resourceVersion": company["metadata"]["resourceVersion"]},
                "status": {"conditions": conditions},
            }
            try:
                await self._kube.merge(_COMPANIES, namespace, name, patch, part="status")
            except (Conflict, NotFound):
                company = await self._kube.get(_COMPANIES, namespace, name)
                continue
            about = {"apiVersion": API_VERSION, "kind": COMPANY.name, "namespace": namespace, "name": name, "uid": uid}
            await events.post(self._kube, about, Event(True, REASON, MESSAGE))
            break
        self._marked.add(uid)


def _conditions(old: dict[str, Any], *, timestamp: str) -> list[dict[str, Any]]:
    """An outage is an ordinary wait. It changes nothing about whether the spec is accepted, which GitOps tools read."""
    by_type = {item["type"]: item for item in old.get("conditions", ())}
    changes = {"Waiting": True}
    if "Ready" not in by_type:
        changes["Ready"] = False
    elif by_type["Ready"]["status"] == "True":
        changes["Ready"] = True
    for type_, holds in changes.items():
        was, new = by_type.get(type_, {}), status.condition(type_, holds, REASON, MESSAGE).to_json()
        by_type[type_] = was | new | ({} if was.get("status") == new["status"] else {"lastTransitionTime": timestamp})
    return list(by_type.values())
