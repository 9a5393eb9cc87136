"""A model call and its reply, independent of any API's format."""

import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from .conversation import Conversation, ToolCall
from .errors import Api, Json, Rejected
from .models import Model
from .schema import RequestSchema
from .script import Script

BYTES_PER_TOKEN = 4
_MAX_REPLY_TOKENS = 10_000_000
_MAX_REPLY_CHUNKS = 100_000


class Request(NamedTuple):
    """Its body has passed the endpoint's schema."""

    api: Api
    key: str
    model: Model
    body: Json


@dataclass(frozen=True, slots=True)
class Call:
    request: Request
    conversation: Conversation
    input_tokens: int
    cap: int | None
    choices: int = 1
    long_cache: bool = False
    tier: str = ""  # empty where the endpoint has none, as is the next
    geo: str = ""
    pick_tool: Callable[[Script], ToolCall | None] = lambda _: None

    @property
    def body(self) -> Json:
        return self.request.body


@dataclass(frozen=True, slots=True)
class Reply:
    id: str
    script: Script
    text: str
    tool: ToolCall | None
    capped: bool
    input_tokens: int  # cached ones included
    output_tokens: int  # of all choices, reasoning included
    reasoning_tokens: int
    tier: str
    geo: str

    def pieces(self, text: str) -> list[str]:
        count = min(max(self.script.chunks, 1), len(text))
        return [text[len(text) * n // count : len(text) * (n + 1) // count] for n in range(count)]

    def usage(self, counts: Json) -> Json:
        return {} if self.script.usage == "none" else {"usage": counts}

    def finish_reason(self, *, capped: str, tool: str, words: str) -> str | None:
        if self.script.finish:
            return None if self.script.finish == "null" else self.script.finish
        return capped if self.capped else tool if self.tool else words


class OutputEvent(bytes):
    """An event that carries a piece of the output, and so takes time to generate."""


class Endpoint(NamedTuple):
    schema: RequestSchema
    read: Callable[[Request], Call]
    reply_body: Callable[[Call, Reply], Json]
    events: Callable[[Call, Reply], Iterator[bytes]] | None = None
    error_events: Callable[[Call, Reply, Rejected], Iterator[bytes]] | None = None
    store: Callable[[Call, Reply], None] | None = None
    beta_schema: RequestSchema | None = None


class CountEndpoint(NamedTuple):
    schema: RequestSchema
    reply: Callable[[Request], Json]
    beta_schema: RequestSchema | None = None


def reply_to(call: Call, script: Script) -> Reply:
    tool = call.pick_tool(script)
    text = call.conversation.prompt if script.echo == "prompt" else script.say
    natural = (tokens(tool.name, tool.arguments) if tool else tokens(text)) + script.reasoning
    wanted = natural if script.output is None else script.output
    limit = call.request.model.max_output if call.cap is None or script.cap == "ignore" else call.cap
    produced = min(wanted, limit) if call.cap != 0 else 0
    if max(produced, natural) * call.choices > _MAX_REPLY_TOKENS or script.chunks * call.choices > _MAX_REPLY_CHUNKS:
        raise Rejected(400, "Stand-in provider: that reply would be too large")
    reasoning = min(script.reasoning, produced)
    if produced != natural:
        size = (produced - reasoning) * BYTES_PER_TOKEN
        text = (text + " stand-in" * (size // 9 + 1))[:size]
    return Reply(
        id=uuid.uuid4().hex,
        script=script,
        text=text,
        tool=tool if produced == wanted else None,
        capped=produced < wanted,
        input_tokens=max(call.input_tokens, script.cached + script.cache_write),
        output_tokens=produced * call.choices,
        reasoning_tokens=reasoning * call.choices,
        tier=call.tier and (script.service_tier or call.tier),
        geo=call.geo and (script.inference_geo or call.geo),
    )


def tokens(*values: Any) -> int:
    size = sum(len(value.encode() if isinstance(value, str) else orjson.dumps(value)) for value in values if value)
    return max(1, -(-size // BYTES_PER_TOKEN))


def event(data: Json, *, output: bool = False) -> bytes:
    name = b"event: %b\n" % data["type"].encode() if "type" in data else b""
    encoded = b"%bdata: %b\n\n" % (name, orjson.dumps(data))
    return OutputEvent(encoded) if output else encoded
