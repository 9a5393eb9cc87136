"""The routes that speak a provider's API. Every model call of a run starts here."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import cast

import orjson
from aiohttp import web

from kubefirm.api.adapters import MAX_FALLBACKS
from kubefirm.api.providers import Api
from kubefirm.gateway.background import BackgroundTasks
from kubefirm.gateway.http import memory_limiter
from kubefirm.gateway.http.bodies import read_body
from kubefirm.gateway.http.errors import HttpError, json_response
from kubefirm.gateway.metering.attempt import Attempt
from kubefirm.gateway.metering.call import Meter, Sent, StaleRevision
from kubefirm.gateway.metering.quote import ModelRequest, Quote, quote
from kubefirm.gateway.providers import WIRE_FORMATS
from kubefirm.gateway.providers.client import ProviderClients, Reply
from kubefirm.gateway.providers.json_values import Json
from kubefirm.gateway.providers.wire_format import WireFormat
from kubefirm.gateway.proxy.callers import Caller, Callers
from kubefirm.gateway.proxy.outcomes import OutcomeRecorder
from kubefirm.rules.billing import outages, routing
from kubefirm.rules.billing.outages import Outage
from kubefirm.store.database import Database, Unavailable
from kubefirm.store.work import companies
from kubefirm_adapters import wire

REQUEST_LIMIT = 32 * 2**20
COUNT_TIMEOUT_SECONDS = 60.0
PREFIXES: dict[Api, str] = {"openai": wire.OPENAI, "anthropic": wire.ANTHROPIC}
_POSITIONS = {str(position): position for position in range(MAX_FALLBACKS + 1)}
_STREAM_HEADERS = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}


class ClientStream:
    """The client's end of a model call, and of its reply if that is streamed."""

    def __init__(self, request: web.Request, *, buffered: bool) -> None:
        """A `buffered` stream sends nothing until it ends, so that a guardrail can check all of it."""
        self._request, self.buffered = request, buffered
        self._response: web.StreamResponse  # once it has begun
        self._buffer: list[bytes] = []

    @property
    def disconnected(self) -> bool:
        return self._request.transport is None

    def begin_stream(self, headers: dict[str, str]) -> None:
        self._response = web.StreamResponse(headers=headers | _STREAM_HEADERS)

    async def send(self, events: bytes, *, chunk: bytes) -> None:
        await memory_limiter.reserve_for_reply(self._footprint(chunk, events))
        if self.buffered:
            self._buffer.append(events)
        else:
            await self._write(events)

    async def end(self, last: bytes) -> web.StreamResponse:
        memory_limiter.set_write_deadline(self._request, self._response)
        await self._write(b"".join([*self._buffer, last]))
        return self._response

    def _footprint(self, chunk: bytes, events: bytes) -> int:
        """Only the text of ordinary events is kept. A long event, or one with many objects, counts in full."""
        if not events or 16 * chunk.count(b"{") > len(chunk):
            return memory_limiter.footprint(chunk)
        return len(chunk) * (4 if self.buffered else 2)

    async def _write(self, data: bytes) -> None:
        # Keep reading the reply even if the client has disconnected, because the usage is at its end.
        with suppress(ConnectionError):
            if not self._response.prepared:
                await self._response.prepare(self._request)
            if data:
                await self._response.write(data)


class ModelRoutes:
    def __init__(
        self,
        database: Database,
        meter: Meter,
        clients: ProviderClients,
        background: BackgroundTasks,
        signing_key: bytes,
    ) -> None:
        self._database, self._meter, self._clients, self._background = database, meter, clients, background
        self._callers, self._outcomes = Callers(database, signing_key), OutcomeRecorder(database, background)
        self._being_tried: list[Outage] = []

    def routes(self) -> list[web.RouteDef]:
        found = [
            web.get(f"{wire.OPENAI}/models", partial(self._list_models, "openai")),
            web.get(f"{wire.ANTHROPIC}/v1/models", partial(self._list_models, "anthropic")),
        ]
        for each in WIRE_FORMATS:
            found.append(web.post(PREFIXES[each.api] + each.path, partial(self._call, each)))
            if each.count_path:
                found.append(web.post(PREFIXES[each.api] + each.count_path, partial(self._count_tokens, each)))
        return found

    async def _call(self, wire_format: WireFormat, request: web.Request) -> web.StreamResponse:
        # A gateway that is told to stop finishes this call first, even if its client is gone.
        if task := asyncio.current_task():
            self._background.track(task)
        caller, is_current, model = await self._callers.cached(request), False, None
        log: list[Sent] = []
        try:
            data = await read_body(request, caller.bearer.company_id, limit=REQUEST_LIMIT)
            call = ModelRequest(caller.bearer, caller.revision, wire_format, _parse(data), len(data), request.headers)
            call.query, call.prefixes, model = _query(request), caller.prefixes, call.body["model"]
            del data
            while True:
                try:
                    quotes = _quotes(caller, call, being_tried=self._being_tried)
                    await caller.guardrails.check_request(wire_format, call.body)
                except (HttpError, routing.NoRoute):
                    if is_current:
                        raise
                else:
                    with suppress(StaleRevision):
                        stream, sent = await self._metered_call(request, caller, call, quotes, log)
                        break
                # The cached company may be out of date. For example, the missing price may just have been added.
                caller, is_current = await self._callers.load(request), True
            blocked = await caller.guardrails.check_reply(sent.quoted.body["model"], sent.attempt.reader)
        except (HttpError, routing.NoRoute, Unavailable) as error:
            await self._outcomes.refused(caller, wire_format, model, error, log)
            raise
        await self._outcomes.sent(caller, wire_format, log, result=sent, blocked=blocked)
        response = await _respond(wire_format, stream, sent.attempt, blocked or sent.attempt.failure)
        return memory_limiter.set_write_deadline(request, response)

    async def _metered_call(
        self, request: web.Request, caller: Caller, call: ModelRequest, quotes: list[Quote], log: list[Sent]
    ) -> tuple[ClientStream, Sent]:
        call.revision, call.limits_tokens = caller.revision, bool(caller.plan and caller.plan.daily_tokens)
        call.recipient = stream = ClientStream(request, buffered=caller.guardrails.may_block_output)
        # While this call finds out whether an outage is over, the others stay with their fallbacks.
        if outage := outages.covering(caller.company.outages, quotes[0].priced.target):
            self._being_tried.append(outage)
        try:
            sent = await self._meter.call(call, quotes, log)
        finally:
            if outage:
                self._being_tried.remove(outage)
        if reply := sent.attempt.reply:
            reply.headers[wire.OUTPUT_CAP_HEADER] = str(sent.granted.estimate.cap)
            if caller.adapter.fallbacks:
                reply.headers[wire.FALLBACK_HEADER] = str(sent.quoted.priced.target.fallback)
        return stream, sent

    async def _count_tokens(self, wire_format: WireFormat, request: web.Request) -> web.StreamResponse:
        """Providers count tokens for free, so this takes no hold."""
        caller = await self._callers.load(request)
        body = _parse(await read_body(request, caller.bearer.company_id, limit=REQUEST_LIMIT))
        priced = caller.routes(wire_format, body["model"])[0]
        body["model"] = priced.target.model
        priced.refuse_shared_storage(wire_format, body)
        await caller.guardrails.check_request(wire_format, body)
        client = await self._clients.for_route(priced.route, request.headers)
        reply = await client.fetch(f"{wire_format.count_path}{_query(request)}", body, seconds=COUNT_TIMEOUT_SECONDS)
        return memory_limiter.set_write_deadline(request, _response(reply))

    async def _list_models(self, api: Api, request: web.Request) -> web.StreamResponse:
        caller = await self._callers.load(request)
        speaking = [route.name for route in caller.company.providers if route.api == api]
        if not speaking:
            routing.route(caller.adapter, api, caller.company.providers)  # raises the error that says so
        async with self._database.transaction(caller.bearer.company_id, lock=False) as tx:
            owners = {
                name: provider
                for provider in sorted(speaking, key=lambda name: name == caller.adapter.provider)
                for name in await companies.models(tx, provider)
                if routing.allows(caller.plan, name)
            }
        # Both APIs' fields at once: they do not clash.
        constant = {"object": "model", "type": "model", "created": 0, "created_at": "1970-01-01T00:00:00Z"}
        entries = [{"id": name, "display_name": name, "owned_by": owners[name], **constant} for name in sorted(owners)]
        return json_response({"object": "list", "has_more": False, "data": entries})


def _quotes(caller: Caller, call: ModelRequest, *, being_tried: list[Outage]) -> list[Quote]:
    """A fallback that cannot take this request is left out."""
    first, quotes = _POSITIONS.get(call.headers.get(wire.FALLBACK_HEADER, ""), 0), []
    for priced in caller.routes(call.wire_format, call.body["model"], first=first, being_tried=being_tried):
        try:
            quotes.append(quote(call, priced))
        except HttpError:
            if not priced.target.fallback:
                raise
    return quotes


async def _respond(
    wire_format: WireFormat, stream: ClientStream, attempt: Attempt, failure: HttpError | None
) -> web.StreamResponse:
    if failure and attempt.streamed and not stream.buffered:
        return await stream.end(wire_format.stream_error(reason=failure.reason, message=str(failure)))
    if failure:
        raise failure
    if attempt.reply:
        return _response(attempt.reply)
    if stream.buffered and not attempt.reader.complete:  # part of an answer cannot be checked
        raise HttpError(502, "ProviderFailed", attempt.error or "")
    return await stream.end(attempt.last_events())


def _response(reply: Reply) -> web.Response:
    return web.Response(status=reply.status, body=reply.data, headers=reply.headers)


def _query(request: web.Request) -> str:
    """Only Anthropic's `beta` parameter is forwarded. Any other could change what is billed."""
    return "?beta=true" if request.query_string == "beta=true" else ""


def _parse(data: bytes) -> Json:
    try:
        body = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        raise HttpError(400, "BadRequest", f"The request's body is not JSON: {error}") from error
    model = body.get("model") if isinstance(body, dict) else None
    if not isinstance(model, str) or not 0 < len(model) <= 200:
        message = "The request must be an object whose `model` is a name of up to 200 characters."
        raise HttpError(400, "BadRequest", message)
    return cast(Json, body)
