"""Writes the status that reconciles have computed, and its Events."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from kubefirm.api.kinds import AGENT
from kubefirm.api.names import API_VERSION
from kubefirm.api.status import Status
from kubefirm.controller.runtime.cache import Cache, CachedObject
from kubefirm.controller.runtime.queue import WorkQueue
from kubefirm.kube.client import Conflict, Kube, NotFound, Resource
from kubefirm.kube.events import post
from kubefirm.rules import events, status
from kubefirm.rules.approvals import status_inputs
from kubefirm.rules.work.issues import QUEUED


class StatusWriter:
    def __init__(self, kube: Kube, cache: Cache) -> None:
        self._kube, self._cache = kube, cache
        self._wanted: dict[str, tuple[CachedObject, Status, frozenset[str]]] = {}
        self.queue: WorkQueue[str] = WorkQueue("status", self._write_all, batch=16)

    def put(self, subject: CachedObject, projection: Status, committed: frozenset[str] = frozenset()) -> None:
        """The latest wins, so a status that is outdated before its turn is never written.

        `committed` has the keys of the status inputs that are in Postgres now. All others stay in status.
        """
        if earlier := self._wanted.get(subject.uid):
            committed |= earlier[2]
        self._wanted[subject.uid] = (subject, projection, committed)
        # Under load these are soon outdated, so they go last.
        short_lived = subject.kind is AGENT or projection.conditions[0].reason == QUEUED
        (self.queue.add_low_priority if short_lived else self.queue.add)(subject.namespace, subject.uid)

    async def _write_all(self, namespace: str, uids: Sequence[str]) -> None:
        await self.queue.each(namespace, {uid: self._write(uid) for uid in uids if uid in self._wanted})

    async def _write(self, uid: str) -> None:
        wanted = subject, projection, committed = self._wanted[uid]
        resource = Resource.of(subject.kind)
        while (cached := self._cache.get(subject.kind, subject.namespace, subject.name)) and cached.uid == uid:
            now, old = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", cached.status
            new = status.with_timestamps(projection, generation=subject.generation, previous=old, timestamp=now)
            new = status_inputs.kept(new, old, committed=committed)
            if new == old:
                break
            # With its resourceVersion, a patch cannot overwrite what it has not seen.
            patch = {
                "metadata": {"resourceVersion": str(cached.resource_version)},
                "status": _replacing(old, new),
            }
            try:
                body = await self._kube.merge(resource, cached.namespace, cached.name, patch, part="status")
            except NotFound:
                break
            except Conflict:
                if (fresh := await self._kube.get(resource, cached.namespace, cached.name)) is None:
                    break
                self._cache.put(cached.kind, fresh)
                continue
            self._cache.put(cached.kind, body)
            for event in events.between(old, new):
                await self._post(cached, event)
            break
        if self._wanted[uid] is wanted:
            del self._wanted[uid]

    async def _post(self, cached: CachedObject, event: events.Event) -> None:
        about = {"apiVersion": API_VERSION, "kind": cached.kind.name, "namespace": cached.namespace}
        await post(self._kube, about | {"name": cached.name, "uid": cached.uid}, event)


def _replacing(old: Any, new: Any) -> Any:
    """The merge patch that turns `old` into `new`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return dict.fromkeys(old) | {key: _replacing(old.get(key), value) for key, value in new.items()}
    return new
