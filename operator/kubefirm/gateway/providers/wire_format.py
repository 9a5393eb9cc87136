"""The base classes of a wire format: one bounds and prepares a request, and one reads its reply. Neither does I/O."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import orjson

from kubefirm.api.fields import MAX_USD
from kubefirm.api.providers import Api, Provider
from kubefirm.api.vendors import Vendor
from kubefirm.gateway.providers.conversation import Message
from kubefirm.gateway.providers.errors import error_body, error_object, message_of
from kubefirm.gateway.providers.json_values import Json, mapping, natural, parsed
from kubefirm.rules.billing.tariffs import GLOBAL, STANDARD, Demand, Usage

# No token is shorter than a byte, but providers add some tokens of their own.
TEMPLATE_TOKENS = 512
TOOL_PROMPT_TOKENS = 1024
USEFUL_OUTPUT_TOKENS = 16
# If a request has several of these, servers differ in which one wins.
CAP_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens", "n_predict")
# A CR at the end of what has arrived may be half of a CRLF, so it ends no line yet.
_BLANK_LINE = re.compile(rb"(?:\n|\r\n|\r(?=[^\n]))(?:\n|\r\n|\r(?=[^\n]))")
_NAMED_ERROR = re.compile(rb"^event: ?error\s*$", re.MULTILINE)
DONE = b"[DONE]"


class WireFormat(ABC):
    api: Api
    name: str
    path: str  # below the provider's base URL
    conversation_field: str | None = None  # the list that a client sends again, and adds to, with each call
    count_path: str | None = None  # the provider's free count of a request's input tokens
    # Fields to leave out of that count. Unknown ones stay in, so that the provider refuses what it cannot count.
    not_counted: frozenset[str] = frozenset()

    @abstractmethod
    def demand(self, body: Json, size: int, headers: Mapping[str, str], vendor: Vendor) -> Demand:
        """The most that a request of `size` bytes can use. Raises BadRequest or Unbounded."""

    @abstractmethod
    def prepare(self, body: Json, *, cap: int, provider: Provider) -> Json:
        """The body to send, with its output capped. The client's own is left as it was."""

    @abstractmethod
    def reader(self, body: Json, vendor: Vendor) -> "ReplyReader":
        """Reads the reply to a request, given as the client sent it."""

    @abstractmethod
    def messages(self, body: Json) -> list[Message]:
        """A request's conversation. A reply that the client sends back gives the same Message as the reader did."""

    def stored_references(self, body: Json) -> list[str]:
        """The fields that refer to objects kept at the provider, which all who share its key can reach."""
        return []

    def count_body(self, body: Json) -> Json:
        return {field: value for field, value in body.items() if field not in self.not_counted}

    def parse_count(self, reply: Json) -> int | None:
        return natural(reply.get("input_tokens")) or None

    def stream_error(self, *, reason: str, message: str) -> bytes:
        """The event that ends a stream, so that the API's SDK raises it."""
        return b"event: error\ndata: %b\n\n" % orjson.dumps(self._stream_error(reason, message))

    def _stream_error(self, reason: str, message: str) -> Json:
        return error_body(self.api, status=502, reason=reason, message=message)


def input_bound(size: int, *, tools: bool) -> int:
    """The most input tokens that a text request of `size` bytes can have."""
    return size + TEMPLATE_TOKENS + (TOOL_PROMPT_TOKENS if tools else 0)


def min_output(cap: int | None, useful: int = USEFUL_OUTPUT_TOKENS) -> int:
    return useful if cap is None else min(cap, useful)


def with_cap(body: Json, field: str, cap: int) -> Json:
    """Sets the endpoint's own output cap, and lowers any other cap in the request to it."""
    return body | {name: min(natural(body[name]) or cap, cap) for name in CAP_FIELDS if name in body} | {field: cap}


class ReplyReader(ABC):
    """Reads one reply, whole or as server-sent events."""

    def __init__(self, vendor: Vendor) -> None:
        self.complete = False  # it holds a whole answer
        self.ended = False  # the provider has said that no more will come
        self.generated = False  # the model has produced something, whether or not it is shown
        self.hit_cap = False
        self.usage: Usage | None = None  # only ever the final one
        self.input_usage: Usage | None = None  # if a stream begins with the count of its input
        self.failure: Json | None = None  # the provider's error, as it came
        self.failure_is_visible = False  # an SDK sees that error in what is passed on
        self._vendor = vendor
        self._pending = bytearray()

    @property
    @abstractmethod
    def reply(self) -> list[Message]:
        """What the model has said so far."""

    @property
    def reasoning_texts(self) -> list[str]:
        """The model's visible reasoning. Guardrails check it, but transcripts leave it out."""
        return []

    @property
    def output_bytes(self) -> int:
        """Of what has arrived. It has no more tokens than that."""
        texts = [*self.reasoning_texts, *(message.text for message in self.reply)]
        texts += [call.arguments for message in self.reply for call in message.tool_calls]
        return sum(len(text.encode(errors="replace")) for text in texts)

    @property
    def error(self) -> str | None:
        return None if self.failure is None else message_of(self.failure)

    @property
    def is_free(self) -> bool:
        """True only if the reply shows that nothing was generated. A reply that breaks off does not show that."""
        if self.failure is not None and self._vendor.waives_failed_calls:
            return self.usage is None
        return self.usage is None and not self.generated and (self.ended or self.failure is not None)

    def read_whole(self, data: bytes) -> None:
        reply = parsed(data)
        self._read_whole(reply)
        if self.failure is None and not self.complete and (error := error_object(data)):
            self._set_failure(error)
        self.ended |= data.startswith(b"<")  # a web page: no model was reached

    def feed(self, chunk: bytes) -> bytes:
        """Returns the whole events to forward now. The last one is withheld until the call is settled."""
        pending, forward, start = self._pending, [], 0
        searched = max(len(pending) - 3, 0)
        pending += chunk
        while not self.ended and (blank := _BLANK_LINE.search(pending, max(start, searched))):
            event = bytes(pending[start : blank.end()])
            wanted = self._read_lines(event)
            if not self.ended:
                start = blank.end()
                if wanted:
                    forward.append(event)
        del pending[:start]
        return b"".join(forward)

    def close(self) -> bytes:
        """The stream has ended. Some servers leave out the blank line after their last event."""
        if self.ended:
            return b""
        rest = bytes(self._pending)
        data = _data_of(rest.splitlines())
        return self.feed(b"\n\n") if data == DONE or parsed(data) or error_object(rest) else b""

    def flush(self) -> bytes:
        """What was withheld. Half an event is dropped: it would garble the error that follows it."""
        rest = bytes(self._pending) if self.ended else b""
        self._pending.clear()
        return rest

    def _read_lines(self, event: bytes) -> bool:
        data = _data_of(event.splitlines())
        if not data:
            if error := error_object(event):  # sent bare, where no SDK would look for it
                self._set_failure(error, visible=False)
            return error is None
        if data.startswith(DONE):
            self.ended = True
            self._read_done()
            return True
        fields = parsed(data)
        self.generated = self.generated or not fields  # what cannot be read may be output
        if fields.get("error") or fields.get("type") == "error" or (b"error" in event and _NAMED_ERROR.search(event)):
            self._set_failure(fields or {"message": data.decode(errors="replace")})
        return self._read_event(fields)

    def _set_failure(self, error: Json, *, visible: bool = True) -> None:
        self.failure, self.complete = self.failure or error, False
        self.failure_is_visible |= visible

    @abstractmethod
    def _read_whole(self, reply: Json) -> None: ...

    def _read_event(self, event: Json) -> bool:
        """Says whether the client should get this event."""
        return True

    def _read_done(self) -> None:  # noqa: B027
        """The stream has OpenAI's end marker."""

    def _usage(self, raw: Json, *, tier: str = STANDARD, region: str = GLOBAL, **counts: Any) -> Usage | None:
        """Usage from a provider's counts, unless they are inconsistent. Only details may be missing."""
        counts = {name: count for name, count in counts.items() if count is not None}
        if "input_tokens" not in counts or "output_tokens" not in counts or None in map(natural, counts.values()):
            return None
        usage = Usage(**counts, service_tier=tier, region=region, charged_usd=self._charge(raw))
        is_consistent = (
            usage.input_tokens > 0  # servers that do not count say 0
            and usage.input_tokens >= usage.cache_read_tokens + usage.cache_write_tokens
            and usage.input_tokens >= usage.audio_input_tokens
            and usage.cache_write_tokens >= usage.long_cache_write_tokens
            and usage.output_tokens >= max(usage.reasoning_tokens, usage.audio_output_tokens)
        )
        if is_consistent:
            return usage
        if usage.charged_usd is None:
            return None
        return Usage(usage.input_tokens, usage.output_tokens, charged_usd=usage.charged_usd)  # that needs no details

    def _charge(self, usage: Json) -> Decimal | None:
        if (reported := self._vendor.reported_charge) is None:
            return None
        parts = [usage.get(reported.field)]
        if usage.get("is_byok"):  # the field has only OpenRouter's fee; the model's host bills the rest
            parts.append(mapping(usage.get("cost_details")).get("upstream_inference_cost"))
        amounts = [Decimal(str(part)) * reported.usd for part in parts if type(part) in (int, float)]
        if len(amounts) < len(parts) or not all(0 <= amount < MAX_USD for amount in amounts):
            return None
        return sum(amounts, Decimal(0)).normalize()


def _data_of(lines: list[bytes]) -> bytes:
    return b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip()
