"""A company's documents, and the search of their chunks."""

from collections.abc import Collection, Mapping
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from kubefirm.rules.knowledge import search as ranks
from kubefirm.rules.knowledge.documents import MAX_CHUNKS, DocumentKey, ParsedDocument, UnusableFile
from kubefirm.rules.knowledge.search import Vector
from kubefirm.rules.text import digest
from kubefirm.store import activity
from kubefirm.store.database import Database, Transaction
from kubefirm.store.knowledge.vectors import SIMILARITY, halfvec

_AT = (
    "company_id = %(company)s and origin = %(origin)s and source = %(source)s and agent is not distinct from %(agent)s"
)


async def lock(tx: Transaction) -> None:
    """Serializes writes to the company's documents. The company's own lock must stay free for model calls."""
    await tx.fetch("select pg_advisory_xact_lock(hashtextextended(%(company)s::text, 0))")


async def namespaces(database: Database) -> list[str]:
    return [row["name"] for row in await database.fetch("select namespaces_with_config_maps() as name")]


async def digests(tx: Transaction, origin: str, source: str | None = None) -> dict[DocumentKey, str]:
    """Of each document's latest version."""
    rows = await tx.fetch(
        """select origin, source, agent, digest from documents
           where company_id = %(company)s and origin = %(origin)s and (%(source)s::text is null or source = %(source)s)
           order by searched desc""",
        origin=origin,
        source=source,
    )
    return {DocumentKey(row["origin"], row["source"], row["agent"]): row["digest"] for row in rows}


async def put(tx: Transaction, key: DocumentKey, sha256: str, document: ParsedDocument, *, by: activity.Actor) -> None:
    """A first version is searched at once. A later one waits for its vectors, and then takes over."""
    await lock(tx)
    at = key._asdict()
    await tx.fetch(f"delete from documents where {_AT} and not searched", **at)
    rows = await tx.fetch(
        f"""insert into documents
                (company_id, origin, source, agent, title, type, status, searched, chunk_count, metadata, digest)
            select %(company)s, %(origin)s, %(source)s, %(agent)s, %(title)s, %(type)s, 'embedding',
                   not exists (select from documents where {_AT}), %(count)s, %(metadata)s, %(digest)s
            where %(count)s + (select coalesce(sum(chunk_count), 0) from documents
                               where company_id = %(company)s and not ({_AT})) <= {MAX_CHUNKS}
            returning id""",
        **at,
        title=document.title,
        type=document.type,
        count=len(document.chunks),
        metadata=document.metadata,
        digest=sha256,
    )
    if not rows:
        raise UnusableFile("KnowledgeFull", f"A company may keep {MAX_CHUNKS:,} chunks. Remove some documents first.")
    await tx.fetch(
        """insert into chunks (company_id, document_id, index, page, token_count, text, digest)
           select %(company)s, %(document)s, index, page, token_count, text, digest
           from jsonb_populate_recordset(null::chunks, %(chunks)s)""",
        document=rows[0]["id"],
        chunks=Jsonb(
            [{**chunk._asdict(), "index": n, "digest": digest(chunk.text)} for n, chunk in enumerate(document.chunks)]
        ),
    )
    activity.log(tx, "company.document_added", tx.company_id, by=by, after=at | {"sha256": sha256})


async def mark_failed(tx: Transaction, key: DocumentKey, sha256: str, error: UnusableFile) -> None:
    await lock(tx)
    await tx.fetch(f"delete from documents where {_AT}", **key._asdict())
    await tx.fetch(
        """insert into documents (company_id, origin, source, agent, title, status, reason, message, searched,
                                  chunk_count, metadata, digest)
           values (%(company)s, %(origin)s, %(source)s, %(agent)s, %(source)s, 'failed', %(reason)s, %(message)s, false,
                   0, '{}', %(digest)s)""",
        **key._asdict(),
        reason=error.reason,
        message=str(error),
        digest=sha256,
    )


async def remove(tx: Transaction, keys: Collection[DocumentKey], *, by: activity.Actor) -> list[DocumentKey]:
    await lock(tx)
    removed = [p for p in keys if await tx.fetch(f"delete from documents where {_AT} returning id", **p._asdict())]
    for key in removed:
        activity.log(tx, "company.document_removed", tx.company_id, by=by, before=key._asdict())
    return removed


async def next_to_embed(tx: Transaction, embedder: str, policy: str) -> UUID | None:
    """The document that has waited longest for vectors. It goes to the back, so a large one holds up no other."""
    await lock(tx)
    rows = await tx.fetch(
        """update documents set tried_at = clock(), embedder = '' where id = (
               select id from documents
               where company_id = %(company)s and status <> 'failed'
                 and (embedder <> %(embedder)s or withheld <> %(policy)s)
               order by tried_at, created_at limit 1)
           returning id""",
        embedder=embedder,
        policy=policy,
    )
    return rows[0]["id"] if rows else None


async def update_progress(tx: Transaction, document_id: UUID, embedder: str, policy: str) -> bool:
    """Whether the document now has all the vectors that it may have. If so, it replaces its earlier version."""
    whole = await tx.fetch(
        """select origin, source, agent,
                  (select count(*) from chunks where document_id = d.id and withheld = %(policy)s) as withheld
           from documents d
           where id = %(id)s and not exists (
               select from chunks
               where document_id = d.id and embedder <> %(embedder)s and withheld is distinct from %(policy)s)""",
        id=document_id,
        embedder=embedder,
        policy=policy,
    )
    withheld = whole[0].pop("withheld") if whole else 0
    for key in whole:
        await tx.fetch(f"delete from documents where {_AT} and searched and id <> %(id)s", **key, id=document_id)
    await tx.fetch(
        """update documents set status = %(status)s, embedder = %(embedder)s, searched = searched or %(whole)s,
                                withheld = %(withheld)s, reason = %(reason)s, message = %(message)s
           where id = %(id)s""",
        id=document_id,
        whole=bool(whole),
        status="ready" if whole else "embedding",
        embedder=embedder if whole else "",
        withheld=policy if withheld else None,
        reason="GuardrailBlocked" if withheld else None,
        message=f"Chunks kept from the provider, and found by words alone: {withheld}." if withheld else None,
    )
    return bool(whole)


async def mark_waiting(tx: Transaction, embedder: str, reason: str, message: str) -> None:
    await lock(tx)
    await tx.fetch(
        """update documents set status = 'waiting', reason = %(reason)s, message = %(message)s, embedder = ''
           where company_id = %(company)s and status <> 'failed' and embedder <> %(embedder)s
             and message is distinct from %(message)s""",
        embedder=embedder,
        reason=reason,
        message=message,
    )


async def embedders(tx: Transaction) -> list[str]:
    return [row["name"] for row in await tx.fetch("select chunk_embedders() as name")]


async def search(
    tx: Transaction, query: str, vectors: Mapping[str, Vector], *, agent: str | None, limit: int
) -> list[dict[str, Any]]:
    """In the company's documents and the agent's own. `vectors` has the query as each embedder sees it."""
    scope = {"agent": agent, "most": ranks.CANDIDATES}
    vector_texts = {embedder: halfvec(vector) for embedder, vector in vectors.items()}
    vector_rankings = [
        await tx.fetch(
            "select nearest(%(embedder)s, %(vector)s::halfvec, %(agent)s, %(most)s) as id",
            **scope,
            embedder=embedder,
            vector=vector,
        )
        for embedder, vector in vector_texts.items()
    ]
    keyword_matches = await tx.fetch("select * from matching(%(query)s, %(agent)s, %(most)s)", **scope, query=query)
    words = {row["id"]: row["whole"] for row in keyword_matches}
    best = await tx.fetch(
        f"""select c.id, d.source, d.title, c.page, c.index as chunk, d.scope, c.text, near.*
            from unnest(%(ids)s::bigint[]) with ordinality best (id, rank)
            join chunks c using (id) cross join lateral (select {SIMILARITY}) near
            join documents d on d.id = c.document_id order by rank""",
        ids=ranks.fuse_rankings(([row["id"] for row in rows] for rows in vector_rankings), words)[:limit],
        vectors=vector_texts,
    )
    return [ranks.with_match_quality(row, words) for row in best]
