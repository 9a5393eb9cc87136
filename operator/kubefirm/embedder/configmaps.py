"""Keeps each company's documents equal to the labelled ConfigMaps of its namespace."""

import asyncio
import hashlib
import logging
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

import kopf

from kubefirm import tasks
from kubefirm.embedder.ingestion import Ingester
from kubefirm.kube import events, watches
from kubefirm.kube.client import CONFIG_MAPS, NAMESPACES, Kube, Object
from kubefirm.rules.events import Event
from kubefirm.rules.knowledge.documents import AGENT_LABEL, LABEL, DocumentKey, UnusableFile, files_of
from kubefirm.rules.text import listed
from kubefirm.store import activity, bindings
from kubefirm.store.database import Database, Unavailable
from kubefirm.store.knowledge import documents
from kubefirm.store.work import agents, companies

logger = logging.getLogger(__name__)

PAGE = 20  # each may have a megabyte
RETRY_SECONDS = 3.0
CONCURRENCY = 4  # namespaces
_ACTOR = activity.named("system", "embedder")


class ConfigMapSync:
    def __init__(self, database: Database, kube: Kube, ingester: Ingester, *, namespaces: Sequence[str]) -> None:
        self._database, self._kube, self._ingester, self._only = database, kube, ingester, namespaces
        self._due: set[str] = set()
        self._working: dict[str, asyncio.Task[None]] = {}
        self._slots = asyncio.Semaphore(CONCURRENCY)

    async def watch(self, *, on_stop: Callable[[], object]) -> None:
        """Returns when the process is told to stop. An event is only a hint to look at its namespace."""
        registry = kopf.OperatorRegistry()

        @kopf.on.event("", "v1", "configmaps", registry=registry)
        async def on_event(namespace: str | None, **_: Any) -> None:
            self._enqueue([namespace or ""])

        def stop() -> None:
            for task in self._working.values():
                task.cancel()
            on_stop()

        await watches.run(registry, labelled={"configmaps": LABEL}, namespaces=self._only, page=PAGE, on_stop=stop)

    async def sweep(self, *, interval: float) -> None:
        """For deletions that no watch saw."""
        while True:
            pause = RETRY_SECONDS
            with suppress(Unavailable):
                self._enqueue(await documents.namespaces(self._database))
                pause = interval
            await asyncio.sleep(pause)

    def _enqueue(self, namespaces: Iterable[str]) -> None:
        for namespace in namespaces:
            if self._only and namespace not in self._only:
                continue
            self._due.add(namespace)
            if namespace not in self._working:
                self._working[namespace] = tasks.start(self._work(namespace))

    async def _work(self, namespace: str) -> None:
        waiting = False
        while namespace in self._due or waiting:
            changed = namespace in self._due
            self._due.discard(namespace)
            try:
                if company_id := await self._company_in(namespace):
                    async with self._slots:
                        await self.sync(company_id, namespace)
                    waiting = False
                elif changed:
                    waiting = await self._report_no_company(namespace)
            except Exception as error:
                tasks.log_retry(logger, f"reading the ConfigMaps of {namespace}", error)
                self._due.add(namespace)
                await asyncio.sleep(RETRY_SECONDS)
            if waiting:
                await asyncio.sleep(RETRY_SECONDS)
        del self._working[namespace]

    async def _company_in(self, namespace: str) -> UUID | None:
        """Not one from an earlier namespace of that name, until it is adopted."""
        if company_id := await companies.id_in(self._database, namespace):
            found = await self._kube.get(NAMESPACES, None, namespace)
            if found and await bindings.belongs_to_other_namespace(self._database, namespace, found["metadata"]["uid"]):
                return None
        return company_id

    async def _report_no_company(self, namespace: str) -> bool:
        found = False
        async for config_map in self._kube.list(CONFIG_MAPS, namespace, labelSelector=LABEL, limit=str(PAGE)):
            found = True
            await self._report(
                config_map, False, "CompanyNotFound", "It will be read once this namespace has a Company."
            )
        return found

    async def sync(self, company_id: UUID, namespace: str) -> None:
        async with self._database.transaction(company_id, lock=False) as tx:
            stale = await documents.digests(tx, "configmap")
        async for config_map in self._kube.list(CONFIG_MAPS, namespace, labelSelector=LABEL, limit=str(PAGE)):
            await self._sync_one(company_id, config_map, stale)
        if stale:
            async with self._database.transaction(company_id, lock=False) as tx:
                await documents.remove(tx, stale, by=_ACTOR)

    async def _sync_one(self, company_id: UUID, config_map: Object, stale: dict[DocumentKey, str]) -> None:
        """Removes from `stale` the documents that this ConfigMap still has."""
        try:
            files = files_of(config_map)
        except UnusableFile as error:
            key = DocumentKey("configmap", config_map["metadata"]["name"], None)
            if stale.pop(key, None) != str(error):
                await self._fail(company_id, config_map, key, str(error), error)
            return
        ingested = []
        for key, data in files.items():
            if stale.pop(key, None) == (digest := hashlib.sha256(data).hexdigest()):
                continue
            try:
                with tempfile.TemporaryFile(buffering=0) as file:
                    file.write(data)
                    await self._ingester.ingest(company_id, key, file, digest, by=_ACTOR)
                ingested.append(key.source.partition("/")[2])
            except UnusableFile as error:
                # A company that is full may have room at the next sync, so that file does not count as seen.
                await self._fail(company_id, config_map, key, "" if error.reason == "KnowledgeFull" else digest, error)
        if ingested:
            agent = config_map["metadata"]["labels"].get(AGENT_LABEL)
            async with self._database.transaction(company_id, lock=False) as tx:
                absent = bool(agent) and not await agents.load(tx, [agent])
            whose = f"Agent {agent}{', which does not exist yet' if absent else ''}" if agent else "the whole company"
            await self._report(config_map, absent, "KnowledgeRead", f"Read {listed(ingested)} for {whose}.")

    async def _fail(
        self, company_id: UUID, config_map: Object, key: DocumentKey, digest: str, error: UnusableFile
    ) -> None:
        async with self._database.transaction(company_id, lock=False) as tx:
            await documents.mark_failed(tx, key, digest, error)
        await self._report(config_map, True, error.reason, f"{key.source}: {error}")

    async def _report(self, config_map: Object, warning: bool, reason: str, message: str) -> None:
        about = {field: config_map["metadata"][field] for field in ("namespace", "name", "uid")}
        await events.post(
            self._kube, about | {"apiVersion": "v1", "kind": "ConfigMap"}, Event(warning, reason, message)
        )
