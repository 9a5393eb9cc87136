"""The vectors that Kubefirm itself asks of a provider. Guardrails judge the texts, and the call is metered."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated
from uuid import UUID

from aiohttp import web
from pydantic import AfterValidator, BaseModel, Field, ValidationError

from kubefirm.api.embedder import Embedder
from kubefirm.gateway.auth.run_tokens import company_and_agent, require_server, revision_of
from kubefirm.gateway.background import BackgroundTasks
from kubefirm.gateway.http.bodies import read_body, validated
from kubefirm.gateway.http.errors import HttpError, json_response
from kubefirm.gateway.metering.attempt import Attempt
from kubefirm.gateway.metering.call import Meter, StaleRevision
from kubefirm.gateway.metering.quote import ModelRequest, PricedRoute, price, quote
from kubefirm.gateway.providers.openai.embeddings import Embeddings
from kubefirm.gateway.proxy.guardrails import GuardrailChecker, blocked_error
from kubefirm.rules.approvals.guardrails import Finding
from kubefirm.rules.billing import routing
from kubefirm.rules.entities import Company, Run
from kubefirm.rules.knowledge.search import Vector
from kubefirm.rules.tokens import NO_RUN, Bearer
from kubefirm.store.database import Database
from kubefirm.store.work import companies

TIMEOUT_SECONDS = 60.0
BODY_LIMIT = 4 * 2**20
MAX_TEXT_CHARS = 2000  # characters. No chunk is longer; a memory is found by its beginning.
_WIRE_FORMAT = Embeddings()


def _require_provider(name: str) -> str:
    if Embedder.named(name).provider is None:
        raise ValueError("must be PROVIDER/MODEL or PROVIDER:DIMENSIONS/MODEL")
    return name


class Texts(BaseModel):
    embedder: Annotated[str, AfterValidator(_require_provider)]
    texts: Annotated[list[str], Field(min_length=1, max_length=2048)]


class _Item(BaseModel):
    index: int = 0
    # What a halfvec holds.
    embedding: Annotated[list[Annotated[float, Field(ge=-65504, le=65504)]], Field(min_length=1, max_length=16_000)]


class _Reply(BaseModel):
    data: list[_Item]


class ProviderEmbeddings:
    def __init__(self, database: Database, meter: Meter, background: BackgroundTasks, signing_key: bytes) -> None:
        self._database, self._meter, self._background, self._signing_key = database, meter, background, signing_key

    async def serve(self, request: web.Request) -> web.Response:
        """For the embedder, which has neither keys nor access to the ledger."""
        require_server(request, self._signing_key, "embedder")
        try:
            company_id = UUID(request.match_info["company"])
        except ValueError:
            raise HttpError(400, "BadRequest", "company: must be a UUID") from None
        body = validated(Texts, await read_body(request, company_id, limit=BODY_LIMIT), name="body")
        return json_response({"vectors": await self.embed(company_id, Embedder.named(body.embedder), body.texts)})

    async def embed(self, company_id: UUID, embedder: Embedder, texts: Sequence[str]) -> list[Vector | None]:
        """At the company's cost. None for a text that a guardrail blocks."""
        found = await asyncio.shield(self._background.start(self._embed(company_id, embedder, texts, None)))
        return [None if isinstance(each, Finding) else each for each in found]

    async def embed_one(self, company_id: UUID, embedder: Embedder, text: str, run: Run | None) -> Vector:
        """With a run, all its limits apply. A caller may stop waiting, but the call is settled at what it cost."""
        (found,) = await asyncio.shield(self._background.start(self._embed(company_id, embedder, [text], run)))
        if isinstance(found, Finding):
            raise blocked_error(found)
        return found

    async def _embed(
        self, company_id: UUID, embedder: Embedder, texts: Sequence[str], run: Run | None
    ) -> list[Vector | Finding]:
        model, payer = embedder.model or "", Bearer(company_id, run.id if run else NO_RUN)
        while True:
            company, revision = await self._load(company_id, run)
            priced = _priced_route(company, embedder)
            checker = GuardrailChecker(self._database, payer, company.spec.guardrails)
            blocks, all_checked = await checker.check_passages(model, [[text] for text in texts])
            if not all_checked:  # a text that was not checked must not be withheld permanently
                raise HttpError(503, "GuardrailsBusy", "This Company's guardrails took too long over these texts.")
            sent = [text[:MAX_TEXT_CHARS] for text, block in zip(texts, blocks, strict=True) if not block]
            if not sent:
                return list(filter(None, blocks))
            body: dict[str, object] = {"model": model, "input": sent}
            if embedder.dimensions:
                body["dimensions"] = embedder.dimensions
            request = ModelRequest(payer, revision, _WIRE_FORMAT, body, timeout_seconds=TIMEOUT_SECONDS)
            with suppress(StaleRevision):
                attempt = (await self._meter.call(request, [quote(request, priced)], [])).attempt
                vectors = iter(_vectors(attempt, len(sent)))
                return [block or next(vectors) for block in blocks]

    async def _load(self, company_id: UUID, run: Run | None) -> tuple[Company, int]:
        async with self._database.transaction(company_id, lock=False) as tx:
            company, agent = await company_and_agent(tx, run) if run else (await companies.load(tx), None)
        if company is None or company.archived_at:
            raise HttpError(409, "CompanyDeleted", "The Company is deleted, so it makes no paid calls.")
        if company.stop and not run:
            raise HttpError(409, "Stopped", "The Company is stopped, so it makes no paid calls.")
        if company.spec.suspend and not run:
            raise HttpError(409, "Suspended", "The Company is suspended, so it makes no paid calls.")
        return company, revision_of(company, agent)


def _priced_route(company: Company, embedder: Embedder) -> PricedRoute:
    for route in company.providers:
        if (route.name, route.api) == (embedder.provider, "openai"):
            try:
                return price(routing.Target(route, embedder.model or ""), company.overruns)
            except routing.NoRoute as error:
                raise HttpError(400, error.reason, str(error)) from error
    raise HttpError(
        409,
        "ProviderNotFound",
        f"The chart's embedder uses provider {embedder.provider}, and the Company has none of that name with"
        " `api: openai`. Grant it in the chart's tenants, or add it to the Company's spec.providers.",
    )


def _vectors(attempt: Attempt, count: int) -> list[Vector]:
    provider = f"Provider {attempt.route.name}"
    if attempt.failure:
        raise attempt.failure
    if attempt.reply is None or attempt.error:
        raise HttpError(502, "ProviderFailed", f"{provider} said {attempt.error}")
    try:
        items = sorted(_Reply.model_validate_json(attempt.reply.data).data, key=lambda item: item.index)
    except ValidationError:
        items = []
    vectors = [item.embedding for item in items]
    if len(vectors) != count or len(set(map(len, vectors))) != 1:
        raise HttpError(502, "ProviderFailed", f"{provider} did not answer with one vector for each text.")
    return vectors
