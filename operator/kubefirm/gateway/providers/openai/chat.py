"""OpenAI's chat completions, and the service tiers and usage that its Responses API shares."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from kubefirm.api.providers import Provider
from kubefirm.api.vendors import Vendor
from kubefirm.gateway.providers import conversation, validation
from kubefirm.gateway.providers.conversation import Message, ToolCall, parts_of, reasoning_of, role_of, text_of
from kubefirm.gateway.providers.json_values import Json, canonical, mapping, natural, objects, string, type_of
from kubefirm.gateway.providers.validation import SERVER_TOOL, BadRequest, object_list, refuse, whole_number
from kubefirm.gateway.providers.wire_format import ReplyReader, WireFormat, input_bound, min_output, with_cap
from kubefirm.rules.billing import prices
from kubefirm.rules.billing.tariffs import STANDARD, Demand, Usage

_CAPS = ("max_completion_tokens", "max_tokens")
_PLAIN_PARTS = conversation.TEXT_TYPES | conversation.THINKING_TYPES  # Mistral wants its thinking sent back as a part
_TEXT_FIELDS = frozenset({"role", "content"})
_STANDARD_NAMES = (None, "auto", "default", "on_demand", "standard_only")
_FAILED_FINISHES = ("error", "insufficient_system_resource", "aborted")
_ONE_CHOICE = "some self-hosted servers report the usage of one answer only (for vLLM, set the provider's vendor)"


class Chat(WireFormat):
    api = "openai"
    name = "chat"
    path = "/chat/completions"
    conversation_field = "messages"

    def demand(self, body: Json, size: int, headers: Mapping[str, str], vendor: Vendor) -> Demand:
        request = validation.check_request(body, size, vendor)
        messages, tools = object_list(body, "messages", required=True), object_list(body, "tools")
        for tool in tools:
            if type_of(tool) not in ("function", "custom", ""):
                refuse(f"The tool {type_of(tool)}", SERVER_TOOL)
        if not vendor.counts_every_choice:
            validation.refuse_choices(body, _ONE_CHOICE)
        media = not _PLAIN_PARTS.issuperset(map(type_of, parts_of(messages))) or _replays_audio(messages)
        bound = input_bound(request.size, tools=bool(tools or body.get("functions")))
        cap = min(filter(None, [whole_number(body, name) for name in _CAPS]), default=None)
        return Demand(
            input_tokens=None if media or request.adds_input else bound,
            output_tokens=cap,
            min_output_tokens=min_output(cap),
            choices=validation.choices(body),
            uncapped_output_tokens=len(canonical(body["prediction"]).encode()) if body.get("prediction") else 0,
            long_cache=request.long_cache,
            audio=media or body.get("modalities") not in (None, ["text"]),
            service_tier=requested_tier(body),
        )

    def prepare(self, body: Json, *, cap: int, provider: Provider) -> Json:
        vendor = prices.vendor_of(provider)
        uncapped = {name: value for name, value in body.items() if name not in _CAPS}  # some refuse both together
        sent = with_cap(uncapped, _cap_field(string(body.get("model")), provider, vendor), cap)
        if not vendor.takes_stream_options:
            sent.pop("stream_options", None)
        elif body.get("stream"):
            sent["stream_options"] = mapping(body.get("stream_options")) | {"include_usage": True}
        return sent | pinned_tier(body, vendor)

    def reader(self, body: Json, vendor: Vendor) -> ReplyReader:
        return _ChatReader(vendor, body)

    def messages(self, body: Json) -> list[Message]:
        return [_message(message) for message in objects(body.get("messages"))]

    def stream_error(self, *, reason: str, message: str) -> bytes:
        return super().stream_error(reason=reason, message=message).partition(b"\n")[2]  # its events have no names

    def stored_references(self, body: Json) -> list[str]:
        messages = objects(body.get("messages"))
        found = {
            "file_id": any(part.get("file_id") for part in parts_of(messages)),
            "audio.id": _replays_audio(messages),
            "cached_content": validation.names_cached_content(body),
        }
        return [name for name, present in found.items() if present]


def requested_tier(body: Json) -> str:
    tier = body.get("service_tier")
    if tier in _STANDARD_NAMES:
        return STANDARD
    if not 0 < len(string(tier)) <= 40:
        raise BadRequest("service_tier must be the name of a tier.")
    return string(tier)


def pinned_tier(body: Json, vendor: Vendor) -> Json:
    """If the request names no tier, a vendor may choose a tier that costs more than was held."""
    tier = body.get("service_tier")
    left_open = tier == "auto" or (tier is None and vendor.default_tier_varies)
    return {"service_tier": vendor.standard_tier} if left_open and vendor.standard_tier else {}


def _replays_audio(messages: list[Json]) -> bool:
    return any(message.get("audio") for message in messages)


def _cap_field(model: str, provider: Provider, vendor: Vendor) -> str:
    """OpenAI's reasoning models refuse the old name, and many other servers silently ignore the new one."""
    models = vendor.completion_cap_models
    needs_new_name = models and re.search(models, prices.priced_name(provider, model))
    return "max_completion_tokens" if needs_new_name else "max_tokens"


def _tool_calls(message: Json) -> list[Json]:
    calls, legacy = objects(message.get("tool_calls")), message.get("function_call")
    return calls + [{"function": call} for call in objects(legacy)] if legacy else calls


def _tool_call(call: Json) -> ToolCall:
    target = mapping(call.get("function") or call.get("custom"))
    arguments = string(target.get("arguments") or target.get("input"))
    return ToolCall(string(call.get("id")), string(target.get("name")), arguments)


def _text(message: Json) -> str:
    return text_of(message.get("content")) + string(message.get("refusal"))


def _message(message: Json) -> Message:
    calls = tuple(map(_tool_call, _tool_calls(message)))
    return Message(role_of(message), _text(message), calls, string(message.get("tool_call_id")) or None)


@dataclass(slots=True)
class _Choice:
    """One choice, as the deltas that it arrived in."""

    texts: list[str] = field(default_factory=list)
    reasoning_texts: list[str] = field(default_factory=list)
    calls: defaultdict[int, list[ToolCall]] = field(default_factory=lambda: defaultdict(list))
    finished: bool = False

    def add(self, delta: Json) -> None:
        self.texts.append(text := _text(delta))
        if not _TEXT_FIELDS.issuperset(delta) or text != delta.get("content"):  # most are text and nothing else
            pieces = reasoning_of([delta, *parts_of([delta])])
            self.reasoning_texts += dict.fromkeys(pieces)  # some servers send each in two fields
        for position, call in enumerate(_tool_calls(delta)):
            self.calls[natural(call.get("index", position)) or 0].append(_tool_call(call))

    def message(self) -> Message:
        calls = (
            ToolCall(pieces[0].id, pieces[0].name, "".join(piece.arguments for piece in pieces))
            for pieces in self.calls.values()
        )
        return Message("assistant", "".join(self.texts), tuple(calls))


class OpenAIReader(ReplyReader):
    def __init__(self, vendor: Vendor, body: Json) -> None:
        super().__init__(vendor)
        # For a reply that names no tier. One that is cheaper than standard is not taken on trust.
        self._requested_tier = None if body.get("service_tier") == "flex" else body.get("service_tier")

    def _usage_of(self, reply: Json, *, input_field: str, output_field: str) -> Usage | None:
        """`input_field` and `output_field` are the endpoint's names for input and output tokens."""
        usage = mapping(reply.get("usage"))
        inputs, outputs = mapping(usage.get(f"{input_field}_details")), mapping(usage.get(f"{output_field}_details"))
        input_tokens, output_tokens = natural(usage.get(input_field)), natural(usage.get(output_field))
        if input_tokens is None or output_tokens is None:
            return None
        # Gemini and xAI bill reasoning, but count it only in the total.
        total, reasoning = natural(usage.get("total_tokens")), natural(outputs.get("reasoning_tokens")) or 0
        if total is None and reasoning > output_tokens:
            total = input_tokens + output_tokens + reasoning
        unlisted = max((total or 0) - input_tokens - output_tokens, 0)
        tier = reply.get("service_tier") or self._requested_tier
        return self._usage(
            usage,
            tier=STANDARD if tier in _STANDARD_NAMES else string(tier),
            input_tokens=input_tokens,
            output_tokens=output_tokens + unlisted,
            cache_read_tokens=inputs.get("cached_tokens") or usage.get("prompt_cache_hit_tokens"),  # DeepSeek's name
            cache_write_tokens=inputs.get("cache_write_tokens"),
            long_cache_write_tokens=mapping(inputs.get("cache_write_tokens_details")).get("ttl_12h_tokens"),
            audio_input_tokens=inputs.get("audio_tokens"),
            reasoning_tokens=min(reasoning or unlisted, output_tokens + unlisted),
            audio_output_tokens=outputs.get("audio_tokens"),
        )


class _ChatReader(OpenAIReader):
    def __init__(self, vendor: Vendor, body: Json) -> None:
        super().__init__(vendor, body)
        self._wants_usage = bool(mapping(body.get("stream_options")).get("include_usage"))
        self._choice_count = natural(body.get("n")) or 1
        self._received: defaultdict[int, _Choice] = defaultdict(_Choice)
        self._latest_usage: Usage | None = None  # some servers send a running count with every chunk
        self._usage_came_alone = False

    @property
    def reply(self) -> list[Message]:
        return [received.message() for _, received in sorted(self._received.items())]

    @property
    def reasoning_texts(self) -> list[str]:
        return ["".join(received.reasoning_texts) for received in self._received.values() if received.reasoning_texts]

    def _read_whole(self, reply: Json) -> None:
        if reply.get("error"):
            self._set_failure(reply)
        self._read(reply, "message")
        self.usage, self.ended = self._latest_usage, "choices" in reply
        self.complete = bool(self._received) and self.failure is None

    def _read_event(self, event: Json) -> bool:
        if groq := mapping(event.get("x_groq")):
            event = event | {"usage": event.get("usage") or groq.get("usage")}
            if groq.get("error"):
                self._set_failure({"error": groq["error"]}, visible=False)
        self._read(event, "delta")
        if event.get("usage") and self._count_is_final():
            self.usage = self._latest_usage
        self.complete = self.failure is None and len(self._received) >= self._choice_count and self._all_finished()
        only_usage = bool(event.get("usage")) and not event.get("choices") and not event.get("error")
        return self._wants_usage or not only_usage

    def _read_done(self) -> None:
        # A proxy may add the marker to a stream that broke off. A final count of its own shows that this one did not.
        self.complete = self.failure is None and (self._all_finished() or (self.generated and self._usage_came_alone))
        if self.complete:
            self.usage = self._latest_usage

    def _count_is_final(self) -> bool:
        """With several choices, a count that comes with one of them is for that one alone."""
        has_ended = self.failure is not None or self._all_finished()
        return has_ended and (self._choice_count == 1 or self._usage_came_alone)

    def _all_finished(self) -> bool:
        return bool(self._received) and all(received.finished for received in self._received.values())

    def _read(self, chunk: Json, field_name: str) -> None:
        if chunk.get("usage"):
            self._latest_usage = self._usage_of(chunk, input_field="prompt_tokens", output_field="completion_tokens")
            self._usage_came_alone = not chunk.get("choices")
            self.generated = self.generated or bool(self._latest_usage and self._latest_usage.output_tokens)
        for choice in objects(chunk.get("choices")):
            received, delta = self._received[natural(choice.get("index")) or 0], mapping(choice.get(field_name))
            received.add(delta)
            self.generated = self.generated or any(value for key, value in delta.items() if key != "role")
            if finish := choice.get("finish_reason"):
                received.finished = True
                self.hit_cap |= finish == "length"
                self.generated |= finish not in _FAILED_FINISHES  # it may have reasoned with no visible output
            if finish in _FAILED_FINISHES or choice.get("error"):
                error = choice.get("error") or f"The answer ended with finish_reason {finish}."
                self._set_failure({"error": error}, visible=False)
