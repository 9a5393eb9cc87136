"""Serves the endpoints: checks the key and the request, plays the script's faults, bills, and replies."""

import asyncio
from functools import partial

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from . import chat, embeddings, messages, model_list, responses, streams
from .bill import Bills
from .bounded_dict import BoundedDict
from .calls import CountEndpoint, Endpoint, Request, reply_to
from .errors import Api, Json, Rejected, no_credit, overloaded
from .models import find_model
from .outages import Outages
from .script import Script, script_of

_MAX_BODY_BYTES = 64 << 20
_MAX_BODY_NODES = 200_000  # parsed, an object or a field takes far more memory than its bytes
_MAX_KEY_LENGTH = 1000
_MAX_COUNTED_SCRIPTS = 100_000


def create_app() -> web.Application:
    provider = _Provider()
    create_response, count_response = responses.endpoints()
    app = web.Application(client_max_size=_MAX_BODY_BYTES, middlewares=[_errors])
    app.add_routes(
        [
            web.post("/v1/chat/completions", partial(provider.call, chat.CHAT)),
            web.post("/v1/responses", partial(provider.call, create_response)),
            web.post("/v1/responses/input_tokens", partial(provider.count, count_response)),
            web.post("/v1/embeddings", partial(provider.call, embeddings.EMBEDDINGS)),
            web.post("/v1/messages", partial(provider.call, messages.MESSAGES)),
            web.post("/v1/messages/count_tokens", partial(provider.count, messages.COUNT)),
            web.get("/v1/models", _models),
            web.get("/v1/models/{name}", _models),
            web.get("/bill/{key:.+}", provider.bill),
            web.put("/outage/{key:.+}", provider.begin_outage),
            web.delete("/outage/{key:.+}", provider.end_outage),
            web.get("/healthz", _health),
        ]
    )
    return app


class _Provider:
    def __init__(self) -> None:
        self._bills = Bills()
        self._outages = Outages()
        self._played: BoundedDict[int, int] = BoundedDict(_MAX_COUNTED_SCRIPTS)

    async def bill(self, http: web.Request) -> web.Response:
        return _json(self._bills.statement(http.match_info["key"], itemized=http.query.get("calls") != "0"))

    async def begin_outage(self, http: web.Request) -> web.Response:
        return _json(self._outages.begin(http.match_info["key"], await http.read()).model_dump())

    async def end_outage(self, http: web.Request) -> web.Response:
        self._outages.end(http.match_info["key"])
        return _json({})

    async def count(self, endpoint: CountEndpoint, http: web.Request) -> web.Response:
        request = await _request(http, endpoint)
        # Counting is free and has its own rate limit, so only a provider that is down refuses it.
        if self._outages.is_down(request.key):
            self._bills.count_refusal(request.key)
            raise _status_error(503)
        return _json(endpoint.reply(request))

    async def call(self, endpoint: Endpoint, http: web.Request) -> web.StreamResponse:
        request = await _request(http, endpoint)
        call = endpoint.read(request)
        script = self._script(request.key, call.conversation.prompt)
        streamed = bool(call.body.get("stream"))
        if outage := self._outages.draw(request.key):
            script = outage.apply(script, streamed=streamed)
        reply = reply_to(call, script)

        if script.redirect:
            await asyncio.sleep(script.delay)
            return web.Response(status=307, headers={"location": script.redirect})
        if error := _scripted_error(request, script):
            self._bills.count_refusal(request.key)
            await asyncio.sleep(script.delay)
            if streamed and script.error == "overloaded" and endpoint.error_events:
                return await streams.send(http, endpoint.error_events(call, reply, error), script)
            response = _json(error.body(request.api), error.status)
            if script.retry_after is not None:
                response.headers["retry-after"] = str(script.retry_after)
            return response

        # Billed first, since a real provider charges a client that does not wait.
        bill_output = self._bills.charge_input(call, reply, path=http.path, key_header=_key(http)[0])
        if not (streamed and script.speed):
            bill_output(reply.output_tokens)
        if endpoint.store:
            endpoint.store(call, reply)
        if script.delay:
            await asyncio.sleep(script.delay)
        if streamed and endpoint.events:
            if script.speed:
                return await streams.generate(http, endpoint.events(call, reply), reply, bill_output)
            return await streams.send(http, endpoint.events(call, reply), script)
        if script.speed:
            await asyncio.sleep(reply.output_tokens / script.speed)
        if script.cut is not None:
            streams.hang_up(http)
        return _json(endpoint.reply_body(call, reply))

    def _script(self, key: str, prompt: str) -> Script:
        script = script_of(prompt)
        if script.times is None:
            return script
        digest = hash((key, script))
        played = (self._played.get(digest) or 0) + 1
        self._played.put(digest, played)
        return script if played <= script.times else script.without_faults()


def _scripted_error(request: Request, script: Script) -> Rejected | None:
    if script.error:
        return (overloaded if script.error == "overloaded" else no_credit)(request.api)
    if script.status:
        return _status_error(script.status)
    if script.echo == "key":
        return Rejected(401, f"Stand-in provider: incorrect API key provided: {request.key}", code="invalid_api_key")
    return None


def _status_error(status: int) -> Rejected:
    message = f"Stand-in provider: answering {status}, as the directive says"
    return Rejected(status, message, code="rate_limit_exceeded" if status == 429 else None)


async def _models(http: web.Request) -> web.Response:
    _key(http)
    name = http.match_info.get("name")
    return _json(model_list.describe(_api(http), name) if name else model_list.page(_api(http), http.query))


async def _health(_: web.Request) -> web.Response:
    return web.Response(text="stand-in provider\n")


def _api(http: web.Request) -> Api:
    if http.path.startswith("/v1/messages"):
        return "anthropic"
    if http.path.startswith(("/v1/chat/", "/v1/responses", "/v1/embeddings")):
        return "openai"
    return "anthropic" if "anthropic-version" in http.headers else "openai"


def _key(http: web.Request) -> tuple[str, str]:
    """The header that has the key, and the key."""
    for header in ("authorization", "x-api-key", "api-key"):
        if key := http.headers.get(header, "").removeprefix("Bearer").strip():
            if not key.isascii() or len(key) > _MAX_KEY_LENGTH:
                raise Rejected(401, "Stand-in provider: that is not an API key", code="invalid_api_key")
            return header, key
    raise Rejected(401, "Stand-in provider: no API key was given")


async def _request(http: web.Request, endpoint: Endpoint | CountEndpoint) -> Request:
    api, (_, key) = _api(http), _key(http)
    if api == "anthropic" and "anthropic-version" not in http.headers:
        raise Rejected(400, "anthropic-version: header is required")
    body = _parse(await http.read())
    beta = "anthropic-beta" in http.headers or http.query.get("beta") == "true"
    schema = endpoint.beta_schema if beta and endpoint.beta_schema else endpoint.schema
    schema.check(body)
    if not body.get("model"):
        raise Rejected(400, "Missing required parameter: 'model'.", "model", "missing_required_parameter")
    return Request(api, key, find_model(api, body["model"]), body)


def _parse(raw: bytes) -> Json:
    if len(raw) > _MAX_BODY_NODES and sum(map(raw.count, (b"{", b"[", b'":'))) > _MAX_BODY_NODES:
        raise Rejected(413, "The request has too many parts.")
    try:
        body = orjson.loads(raw)
        orjson.dumps([[body]])  # it writes less depth than it reads, and a reply quotes parts of the request
    except (orjson.JSONDecodeError, orjson.JSONEncodeError) as error:
        raise Rejected(400, f"We could not parse the JSON body of your request: {error}") from None
    if not isinstance(body, dict):
        raise Rejected(400, "The request body must be a JSON object.")
    return body


@web.middleware
async def _errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Rejected as error:
        rejected = error
    except web.HTTPClientError as error:
        rejected = Rejected(error.status, f"{error.reason}: {request.method} {request.path!a}")
    except (web.RequestPayloadError, ConnectionError):
        rejected = Rejected(400, "The request body could not be read.")
    return _json(rejected.body(_api(request)), rejected.status)


def _json(body: Json, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(body), status=status, content_type="application/json")
