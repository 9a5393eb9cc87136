"""Gives every memory and chunk a vector from the current embedder. Companies are served in rotation."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from uuid import UUID

import aiohttp

from kubefirm import tasks
from kubefirm.api.names import API_VERSION
from kubefirm.kube import events
from kubefirm.kube.client import Kube
from kubefirm.rules.events import Event
from kubefirm.rules.knowledge.search import Vector
from kubefirm.store.database import Database, Unavailable
from kubefirm.store.knowledge import documents, vectors
from kubefirm.store.work import companies

logger = logging.getLogger(__name__)

Embed = Callable[[UUID, Sequence[str]], Awaitable[Sequence[Vector | None]]]  # None: a guardrail blocks it

BATCH = 32
CONCURRENCY = 4  # companies
POLL_SECONDS = 10.0
MAX_BACKOFF_SECONDS = 600.0


class EmbeddingBlocked(Exception):
    def __init__(self, reason: str, message: str, *, free: bool = False) -> None:
        """`free` says that asking again costs nothing."""
        super().__init__(message)
        self.reason, self.free = reason, free


async def embed_through_gateway(
    gateway: aiohttp.ClientSession, embedder: str, company_id: UUID, texts: Sequence[str]
) -> list[Vector | None]:
    """For a provider's model. The gateway has the API key, and meters the call."""
    try:
        asked = {"embedder": embedder, "texts": texts}
        async with gateway.post(f"/internal/embeddings/{company_id}", json=asked) as reply:
            answer = await reply.json()
    except (aiohttp.ClientError, TimeoutError) as error:
        free = isinstance(error, aiohttp.ClientConnectorError)
        raise EmbeddingBlocked("GatewayUnavailable", "The gateway does not answer.", free=free) from error
    if reply.status >= 300:
        # With these two the provider was called, and may have billed.
        raise EmbeddingBlocked(answer["error"]["code"], answer["error"]["message"], free=reply.status not in (502, 504))
    return list(answer["vectors"])


class BacklogWorker:
    def __init__(self, database: Database, kube: Kube, embedder: str, embed: Embed) -> None:
        self._database, self._kube, self._embedder, self._embed = database, kube, embedder, embed
        self._slots = asyncio.Semaphore(CONCURRENCY)
        self._working: dict[UUID, tuple[asyncio.Task[None], asyncio.Event]] = {}

    async def run(self) -> None:
        try:
            while True:
                with suppress(Unavailable):
                    behind = await vectors.companies_with_backlog(self._database, self._embedder)
                    for company_id in set(behind) - set(self._working):
                        self.wake(company_id)
                await asyncio.sleep(POLL_SECONDS)
        finally:
            for task, _ in self._working.values():
                task.cancel()

    def wake(self, company_id: UUID) -> None:
        """The company has new text. If it is waiting, it tries again now."""
        if company_id not in self._working:
            changed = asyncio.Event()
            self._working[company_id] = tasks.start(self._work(company_id, changed)), changed
        self._working[company_id][1].set()

    async def _work(self, company_id: UUID, changed: asyncio.Event) -> None:
        try:
            await self._catch_up(company_id, changed)
        finally:  # after a fault too, so that the next poll starts it again
            del self._working[company_id]

    async def _catch_up(self, company_id: UUID, changed: asyncio.Event) -> None:
        pause, reported = 0.0, None
        while True:
            changed.clear()
            try:
                async with self._slots:
                    if not await self.step(company_id) and not changed.is_set():
                        break
                pause, reported = 0, None
                continue
            except EmbeddingBlocked as blocked:
                with suppress(Unavailable):
                    await self._report(company_id, blocked, is_new=blocked.reason != reported)
                    reported = blocked.reason
                pause = min(2 * pause + 1, POLL_SECONDS if blocked.free else MAX_BACKOFF_SECONDS)
            except Exception as error:
                tasks.log_retry(logger, f"embedding for company {company_id}", error)
                pause = min(2 * pause + 1, POLL_SECONDS if isinstance(error, Unavailable) else MAX_BACKOFF_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), pause)

    async def step(self, company_id: UUID) -> bool:
        """One batch of a document, and one of memories. False once there is nothing left to do."""
        async with self._database.transaction(company_id, lock=False) as tx:
            company = await companies.load(tx)
            if company is None or company.archived_at:
                return False
            policy = vectors.policy_version(self._embedder, company)
            unembedded = partial(vectors.unembedded_texts, tx, embedder=self._embedder, most=BATCH, policy=policy)
            document_id = await documents.next_to_embed(tx, self._embedder, policy)
            chunks = await unembedded("chunks", document_id) if document_id else {}
            memories = await unembedded("memories", None)
        try:
            if document_id:
                found = await self._vectors(company_id, chunks)
                async with self._database.transaction(company_id, lock=False) as tx:
                    await documents.lock(tx)
                    await vectors.save(tx, "chunks", document_id, self._embedder, found, policy)
                    complete = await documents.update_progress(tx, document_id, self._embedder, policy)
                if complete:
                    await vectors.index(self._database, company_id, self._embedder)
            if found := await self._vectors(company_id, memories):
                async with self._database.transaction(company_id, lock=False) as tx:
                    await vectors.save(tx, "memories", None, self._embedder, found, policy)
        except vectors.DimensionMismatch as error:
            raise EmbeddingBlocked("WidthChanged", f"{error} Set embedder.dimensions in the chart's values.") from error
        return bool(document_id or memories)

    async def _vectors(self, company_id: UUID, texts: Mapping[str, str]) -> dict[str, Vector | None]:
        return dict(zip(texts, await self._embed(company_id, list(texts.values())), strict=True)) if texts else {}

    async def _report(self, company_id: UUID, blocked: EmbeddingBlocked, *, is_new: bool) -> None:
        async with self._database.transaction(company_id, lock=False) as tx:
            await documents.mark_waiting(tx, self._embedder, blocked.reason, str(blocked))
            company = await companies.load(tx)
        if is_new and company and company.source:
            about = {"apiVersion": API_VERSION, "kind": "Company", "namespace": company.namespace}
            about |= {"name": company.slug, "uid": company.source.uid}
            await events.post(self._kube, about, Event(True, "EmbeddingWaits", f"{blocked.reason}: {blocked}"))
