"""Anthropic's messages."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import orjson

from kubefirm.api.providers import Provider
from kubefirm.api.vendors import Vendor
from kubefirm.gateway.providers import conversation, validation
from kubefirm.gateway.providers.conversation import Message, ToolCall, parts_of, reasoning_of, role_of, text_of
from kubefirm.gateway.providers.json_values import Json, canonical, mapping, natural, objects, string, type_of
from kubefirm.gateway.providers.validation import EXTRA_PASSES, SERVER_TOOL, object_list, refuse, whole_number
from kubefirm.gateway.providers.wire_format import ReplyReader, WireFormat, input_bound, min_output, with_cap
from kubefirm.rules.billing.tariffs import GLOBAL, STANDARD, Demand, Usage

_REFUSED = {"mcp_servers": SERVER_TOOL, "container": SERVER_TOOL, "compaction": EXTRA_PASSES}
_CUSTOM_TOOLS = ("", "custom")
_BUILT_IN_TOOLS = ("bash_", "browser_toolset_", "computer_", "memory_", "text_editor_", "wait_")
_TOOL_CHANGES = frozenset({"tool_reference", "tool_addition", "tool_removal"})
_PLAIN_BLOCKS = conversation.THINKING_TYPES | _TOOL_CHANGES | {"text", "tool_use", "tool_result"}
_MIN_THINKING = 1024


class Messages(WireFormat):
    api = "anthropic"
    name = "messages"
    path = "/v1/messages"
    conversation_field = "messages"
    count_path = "/v1/messages/count_tokens"
    not_counted = frozenset(
        {"diagnostics", "fallback_credit_token", "inference_geo", "max_tokens", "metadata", "service_tier"}
        | {"server_timeout_minutes", "stop_sequences", "stream", "temperature", "top_k", "top_p"}
    )

    def demand(self, body: Json, size: int, headers: Mapping[str, str], vendor: Vendor) -> Demand:
        request = validation.check_request(body, size, vendor)
        blocks = parts_of([*object_list(body, "messages", required=True), {"content": body.get("system")}])
        validation.refuse_fields(body, _REFUSED)
        validation.refuse_choices(body)
        for edit in objects(mapping(body.get("context_management")).get("edits")):
            if not type_of(edit).startswith("clear_"):
                refuse(f"The context_management edit {type_of(edit)}", EXTRA_PASSES)
        kinds = set(map(type_of, blocks))
        changing = [block for block in blocks if type_of(block) in _TOOL_CHANGES] if kinds & _TOOL_CHANGES else []
        changes = [mapping(block.get("tool", block)) for block in changing]
        added = [change.get("definition") for change in changes]
        tools = object_list(body, "tools") + objects(added)
        for tool in tools:
            if type_of(tool) not in _CUSTOM_TOOLS and not type_of(tool).startswith(_BUILT_IN_TOOLS):
                refuse(f"The tool {type_of(tool)}", SERVER_TOOL)
        text_only = (
            all(type_of(tool) in _CUSTOM_TOOLS for tool in tools)
            and _PLAIN_BLOCKS.issuperset(kinds)
            and not _continues_thread(body)
            and not request.adds_input
        )
        bound = input_bound(request.size + _repeated_bytes(changes, tools), tools=bool(tools))
        cap = whole_number(body, "max_tokens", least=0)
        lowest_cap = min_output(cap, _MIN_THINKING + 256) if _thinking_budget(body) else min_output(cap)
        betas = ",".join(value for name, value in headers.items() if name.lower() == "anthropic-beta")
        return Demand(
            input_tokens=bound if text_only else None,
            output_tokens=cap,
            min_output_tokens=lowest_cap,
            uncapped_output_tokens=int(cap == 0),  # llama.cpp gives one token even then
            long_cache=request.long_cache,
            service_tier=_speed(body),
            region=_region(body),
            extended_window=1_000_000 if "context-1m" in betas else 0,
        )

    def parse_count(self, reply: Json) -> int | None:
        estimate = super().parse_count(reply)
        return estimate and estimate + estimate // 20 + 64

    def prepare(self, body: Json, *, cap: int, provider: Provider) -> Json:
        sent = with_cap(body, "max_tokens", cap)
        if (budget := _thinking_budget(body)) and cap != body.get("max_tokens"):
            # It must stay below the cap, and should leave room for an answer.
            lowered = min(budget, max(_MIN_THINKING, cap * 3 // 4))
            sent["thinking"] = body["thinking"] | {"budget_tokens": lowered}
        return sent

    def reader(self, body: Json, vendor: Vendor) -> ReplyReader:
        return _MessageReader(vendor, speed=_speed(body), region=_region(body) or GLOBAL)

    def messages(self, body: Json) -> list[Message]:
        # One message per block of the system prompt, so that a change to one does not store them all again.
        prompts = [Message("system", text_of(block)) for block in _blocks(body.get("system"))]
        turns = objects(body.get("messages"))
        return prompts + [each for turn in turns for each in _to_messages(role_of(turn), _blocks(turn.get("content")))]

    def stored_references(self, body: Json) -> list[str]:
        found = {
            "container": body.get("container"),
            "thread": _continues_thread(body),
            "file_id": any(block.get("file_id") for block in parts_of(objects(body.get("messages")))),
        }
        return [name for name, present in found.items() if present]


def _repeated_bytes(changes: list[Json], tools: list[Json]) -> int:
    """The provider spells out a tool's definition wherever the conversation names it."""
    named = Counter(string(change.get("tool_name") or change.get("name")) for change in changes)
    return sum(times * len(canonical(tool).encode()) for tool in tools if (times := named[string(tool.get("name"))]))


def _continues_thread(body: Json) -> bool:
    return body.get("thread") is not None and type_of(body["thread"]) != "create"


def _thinking_budget(body: Json) -> int | None:
    return natural(mapping(body.get("thinking")).get("budget_tokens"))


def _speed(container: Json, default: str = STANDARD) -> str:
    return string(container.get("speed"))[:40] or default


def _region(container: Json) -> str | None:
    return string(container.get("inference_geo"))[:40] or None


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)


def _to_messages(role: str, blocks: list[Json]) -> list[Message]:
    results, calls, rest = [], [], []
    for block in blocks:
        if (block_type := type_of(block)) == "tool_result":
            text, call_id = text_of(block.get("content")), string(block.get("tool_use_id"))
            results.append(Message("tool", text, (), call_id, is_error=block.get("is_error") is True))
        elif block_type == "tool_use":
            calls.append(ToolCall(string(block.get("id")), string(block.get("name")), canonical(block.get("input"))))
        elif block_type not in conversation.THINKING_TYPES:
            rest.append(block)
    text = text_of(rest) if rest else ""
    return [*results, Message(role, text, tuple(calls))] if text or calls else results


def _arguments(streamed: str) -> Any:
    """Arguments that the cap cut short are not JSON. The client still gets them, so guardrails must see them."""
    try:
        return orjson.loads(streamed)
    except orjson.JSONDecodeError:
        return streamed


class _MessageReader(ReplyReader):
    def __init__(self, vendor: Vendor, *, speed: str, region: str) -> None:
        super().__init__(vendor)
        self._speed, self._region = speed, region  # as they were asked for
        self._counts: Json = {}
        self._blocks: dict[int | None, tuple[Json, list[str]]] = {}  # each as it began, and what was added

    @property
    def reply(self) -> list[Message]:
        return _to_messages("assistant", self._content())

    @property
    def reasoning_texts(self) -> list[str]:
        return reasoning_of(self._content())

    def _content(self) -> list[Json]:
        blocks = []
        for block, deltas in self._blocks.values():
            added = "".join(deltas)
            if (block_type := type_of(block)) in ("text", "thinking"):
                blocks.append(block | {block_type: string(block.get(block_type)) + added})
            else:
                blocks.append(block | {"input": _arguments(added)} if added else block)
        return blocks

    def _read_whole(self, reply: Json) -> None:
        self._blocks = {index: (block, []) for index, block in enumerate(objects(reply.get("content")))}
        self._counts = mapping(reply.get("usage"))
        self.usage = self._usage_of(self._counts)
        self.hit_cap = reply.get("stop_reason") == "max_tokens"
        self.generated = bool(self._blocks or reply.get("stop_reason"))
        self.ended = self.complete = self.generated or isinstance(reply.get("content"), list)

    def _read_event(self, event: Json) -> bool:
        index, delta = natural(event.get("index")), mapping(event.get("delta"))
        match type_of(event):
            case "content_block_delta":
                added = delta.get("text") or delta.get("partial_json") or delta.get("thinking")
                self._blocks.setdefault(index, ({"type": "text"}, []))[1].append(string(added))
                self.generated = True
            case "content_block_start":  # thinking may have begun, though none of it is shown
                self._blocks[index] = (mapping(event.get("content_block")), [])
                self.generated = True
            case "message_start":
                # Its count of output is a placeholder, which must not pass for the final one.
                self._counts = mapping(mapping(event.get("message")).get("usage")) | {"output_tokens": None}
                self.input_usage = self._usage_of(self._counts | {"output_tokens": 0, "output_tokens_details": None})
            case "message_delta":
                totals = mapping(event.get("usage"))
                self._counts.update((name, count) for name, count in totals.items() if count is not None)
                if stop_reason := delta.get("stop_reason"):
                    self.hit_cap, self.generated, self.complete = stop_reason == "max_tokens", True, not self.failure
                if stop_reason or self.complete:
                    self.usage = self._usage_of(self._counts)
            case "message_stop":
                self.ended = True
        return True

    def _usage_of(self, counts: Json) -> Usage | None:
        fresh = natural(counts.get("input_tokens"))
        read = natural(counts.get("cache_read_input_tokens") or 0)
        written = natural(counts.get("cache_creation_input_tokens") or 0)
        if fresh is None or read is None or written is None:
            return None
        return self._usage(
            counts,
            tier=_speed(counts, self._speed),
            region=_region(counts) or self._region,
            input_tokens=fresh + read + written,
            output_tokens=counts.get("output_tokens"),
            cache_read_tokens=read,
            cache_write_tokens=written,
            long_cache_write_tokens=mapping(counts.get("cache_creation")).get("ephemeral_1h_input_tokens"),
            reasoning_tokens=mapping(counts.get("output_tokens_details")).get("thinking_tokens"),
        )
