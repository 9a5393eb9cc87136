"""OpenAI's responses."""

from collections.abc import Mapping

from kubefirm.api.providers import Provider
from kubefirm.api.vendors import Vendor
from kubefirm.gateway.providers import conversation, validation
from kubefirm.gateway.providers.conversation import Message, ToolCall, parts_of, reasoning_of, role_of, text_of
from kubefirm.gateway.providers.json_values import Json, canonical, mapping, objects, string, type_of
from kubefirm.gateway.providers.openai.chat import OpenAIReader, pinned_tier, requested_tier
from kubefirm.gateway.providers.validation import EXTRA_PASSES, SERVER_TOOL, object_list, refuse, whole_number
from kubefirm.gateway.providers.wire_format import ReplyReader, WireFormat, input_bound, min_output, with_cap
from kubefirm.rules.billing import prices
from kubefirm.rules.billing.tariffs import Demand

_REFUSED = {"context_management": EXTRA_PASSES, "prompt": validation.STORED_SETTINGS}
_CUSTOM_TOOLS = frozenset({"function", "custom", "namespace"})
_BUILT_IN_TOOLS = frozenset({"apply_patch", "computer", "computer_use_preview", "local_shell"})
_PLAIN_ITEMS = frozenset(
    {"message", "reasoning", "function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output"}
)
_PLAIN_PARTS = conversation.TEXT_TYPES | {"reasoning_text"}
_CONTENT_FIELDS = {"reasoning": "encrypted_content", "message": "content"}
_TERMINAL = frozenset({"response.completed", "response.incomplete", "response.failed", "response.done"})


class Responses(WireFormat):
    api = "openai"
    name = "responses"
    path = "/responses"
    conversation_field = "input"
    count_path = "/responses/input_tokens"
    not_counted = frozenset(
        {"background", "include", "max_output_tokens", "max_tool_calls", "metadata", "moderation"}
        | {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "safety_identifier"}
        | {"service_tier", "store", "stream", "stream_options", "temperature", "top_logprobs", "top_p", "user"}
    )

    def demand(self, body: Json, size: int, headers: Mapping[str, str], vendor: Vendor) -> Demand:
        request = validation.check_request(body, size, vendor)
        items = [] if isinstance(body.get("input"), str) else object_list(body, "input")
        validation.refuse_fields(body, _REFUSED)
        validation.refuse_choices(body)
        kinds, parts = set(map(_item_kind, items)), parts_of(items)
        if "compaction_trigger" in kinds:
            refuse("A compaction_trigger item", EXTRA_PASSES)
        tools = object_list(body, "tools") + [tool for item in items for tool in objects(item.get("tools"))]
        tools += [inner for tool in tools for inner in objects(tool.get("tools"))]
        for tool in tools:
            if not _runs_at_client(tool):
                refuse(f"The tool {type_of(tool)}", SERVER_TOOL)
        text_only = (
            all(type_of(tool) in _CUSTOM_TOOLS for tool in tools)
            and _PLAIN_ITEMS.issuperset(kinds)
            and _PLAIN_PARTS.issuperset(map(type_of, parts))
            and not _references(body, items, parts)
            and not request.adds_input
        )
        cap = whole_number(body, "max_output_tokens")
        return Demand(
            input_tokens=input_bound(request.size, tools=bool(tools)) if text_only else None,
            output_tokens=cap,
            min_output_tokens=min_output(cap),
            long_cache=request.long_cache,
            audio=not text_only,
            service_tier=requested_tier(body),
        )

    def prepare(self, body: Json, *, cap: int, provider: Provider) -> Json:
        return with_cap(body, "max_output_tokens", cap) | pinned_tier(body, prices.vendor_of(provider))

    def reader(self, body: Json, vendor: Vendor) -> ReplyReader:
        return _ResponseReader(vendor, body)

    def messages(self, body: Json) -> list[Message]:
        instructions, given = string(body.get("instructions")), body.get("input")
        messages = [Message("user", given)] if isinstance(given, str) else _messages(objects(given))
        return [Message("system", instructions), *messages] if instructions else messages

    def stored_references(self, body: Json) -> list[str]:
        items = objects(body.get("input"))
        return _references(body, items, parts_of(items))

    def _stream_error(self, reason: str, message: str) -> Json:
        # The documented event is flat, but the SDK raises only for one with an `error` in it.
        flat = {"type": "error", "code": reason, "message": message, "param": None, "sequence_number": 0}
        return super()._stream_error(reason, message) | flat


def _references(body: Json, items: list[Json], parts: list[Json]) -> list[str]:
    tools = objects(body.get("tools"))
    environments = [container["environment"] for container in tools + items if "environment" in container]
    found = {name: body.get(name) for name in ("previous_response_id", "conversation", "prompt")} | {
        "cached_content": validation.names_cached_content(body),
        "input[].id": any(map(_is_reference, items)),
        "file_id": any(part.get("file_id") for part in parts),
        "container": any(tool.get("container") for tool in tools)
        or "container_reference" in map(type_of, environments),
        "vector_store_ids": any(tool.get("vector_store_ids") for tool in tools),
    }
    return [name for name, present in found.items() if present]


def _runs_at_client(tool: Json) -> bool:
    match type_of(tool):
        case "shell":
            return tool.get("environment") is None or type_of(tool["environment"]) == "local"
        case "tool_search":
            return tool.get("execution") == "client"
        case other:
            return other in _CUSTOM_TOOLS or other in _BUILT_IN_TOOLS


def _item_kind(item: Json) -> str:
    return type_of(item) or ("message" if "role" in item else "item_reference")


def _is_reference(item: Json) -> bool:
    """Whether the provider must look up what the item says."""
    if (type_ := _item_kind(item)) in _CONTENT_FIELDS:
        return bool(item.get("id") and not item.get(_CONTENT_FIELDS[type_]))
    return type_ == "item_reference"


def _messages(items: list[Json]) -> list[Message]:
    found = []
    for item in items:
        type_, call_id = _item_kind(item), string(item.get("call_id"))
        if type_ == "message":
            found.append(Message(role_of(item), text_of(item.get("content"))))
        elif type_.endswith("_call_output"):
            found.append(Message("tool", text_of(item.get("output")), tool_call_id=call_id))
        elif type_.endswith("_call"):
            given = next(filter(None, map(item.get, ("arguments", "input", "action", "operation"))), "")
            name = string(item.get("name")) or type_.removesuffix("_call")
            call = ToolCall(call_id, name, given if isinstance(given, str) else canonical(given))
            found.append(Message("assistant", "", (call,)))
    return found


class _ResponseReader(OpenAIReader):
    def __init__(self, vendor: Vendor, body: Json) -> None:
        super().__init__(vendor, body)
        self._items: list[Json] = []
        self._unfinished: list[str] = []
        self._thinking: list[str] = []  # as streamed: not every server repeats it in the finished item

    @property
    def reply(self) -> list[Message]:
        partial = [Message("assistant", "".join(self._unfinished))] if self._unfinished else []
        return _messages(self._items) + partial

    @property
    def reasoning_texts(self) -> list[str]:
        return reasoning_of(self._items) + (["".join(self._thinking)] if self._thinking else [])

    def _read_whole(self, reply: Json) -> None:
        self._read_response(reply, ended="output" in reply and reply.get("status") not in ("queued", "in_progress"))

    def _read_response(self, response: Json, *, ended: bool) -> None:
        if output := objects(response.get("output")):
            self._items, self._unfinished = output, []
        self.usage = self._usage_of(response, input_field="input_tokens", output_field="output_tokens")
        self.hit_cap = mapping(response.get("incomplete_details")).get("reason") == "max_output_tokens"
        self.generated |= bool(output) or self.hit_cap
        if response.get("error") or response.get("status") in ("failed", "cancelled"):
            error = response.get("error") or f"The response ended with status {response['status']}."
            self._set_failure({"error": error})
        self.ended, self.complete = ended, ended and self.failure is None

    def _read_event(self, event: Json) -> bool:
        type_ = type_of(event)
        self.generated = self.generated or type_.endswith(".delta") or type_.startswith("response.output_item.")
        if type_ == "response.output_text.delta":
            self._unfinished.append(string(event.get("delta")))
        elif type_.startswith("response.reasoning") and type_.endswith(".delta"):
            self._thinking.append(string(event.get("delta")))
        elif type_ == "response.output_item.done":
            self._items += objects(event.get("item"))
            self._unfinished = []
        elif type_ in _TERMINAL:
            failed = {"status": "failed"} if type_ == "response.failed" else {}
            self._read_response(mapping(event.get("response")) | failed, ended=True)
        return True
