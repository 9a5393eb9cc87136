"""OpenAI's responses."""

import time
from collections.abc import Iterable, Iterator
from functools import partial

from openai.types.responses.input_token_count_params import InputTokenCountParams
from openai.types.responses.response_create_params import ResponseCreateParamsBase

from . import openai_rules
from .calls import Call, CountEndpoint, Endpoint, Reply, Request, event
from .conversation import Conversation, ToolCall
from .errors import Json, Rejected
from .responses_input import AFTER_REASONING, ResponseStore, encrypted_content
from .schema import RequestSchema
from .script import Script

_SCHEMA = RequestSchema("openai", ResponseCreateParamsBase, stream=bool | None)
_COUNT_SCHEMA = RequestSchema("openai", InputTokenCountParams)
# So that `finish=` takes the reasons of chat completions too.
_CHAT_REASONS: dict[str | None, str] = {"stop": "completed", "tool_calls": "completed", "length": "max_output_tokens"}

Event = tuple[str, Json]


def endpoints() -> tuple[Endpoint, CountEndpoint]:
    store = ResponseStore()
    return (
        Endpoint(_SCHEMA, partial(_read, store), _reply_body, _events, _error_events, partial(_keep, store)),
        CountEndpoint(_COUNT_SCHEMA, partial(_count, store)),
    )


def _count(store: ResponseStore, request: Request) -> Json:
    return {"object": "response.input_tokens", "input_tokens": store.read(request)[1]}


def _keep(store: ResponseStore, call: Call, reply: Reply) -> None:
    if call.body.get("store") is not False:
        store.keep(call, reply, _reply_body(call, reply))


def _effort(body: Json) -> str | None:
    reasoning: Json = body.get("reasoning") or {}
    return reasoning.get("effort")


def _read(store: ResponseStore, request: Request) -> Call:
    body = request.body
    openai_rules.check_generation(request, _effort(body), "reasoning.effort")
    _check_tools(body)
    if body.get("prompt"):
        raise Rejected(400, "Saved prompts can no longer be used.", "prompt", "saved_prompts_deprecated")
    if body.get("conversation"):
        raise Rejected(404, "Conversation not found.", "conversation")
    conversation, size = store.read(request)
    if size > request.model.window and body.get("truncation") != "auto":
        message = "Your input exceeds the context window of this model. Please adjust your input and try again."
        raise Rejected(400, message, "input", "context_length_exceeded")
    return Call(
        request,
        conversation,
        min(size, request.model.window),
        cap=openai_rules.cap_of(request, "max_output_tokens", least=16),
        long_cache=body.get("prompt_cache_options", {}).get("ttl") == "12h",
        tier=openai_rules.tier_of(body),
        pick_tool=partial(_next_tool, body, conversation),
    )


def _check_tools(body: Json) -> None:
    tools, choice = body.get("tools", ()), body.get("tool_choice")
    for number, tool in enumerate(tools):
        if tool.get("type") == "function":
            openai_rules.check_function_name(tool["name"], f"tools[{number}].name")
    if choice == "required" and not tools:
        raise Rejected(400, "Tool choice 'required' must be specified with 'tools' parameter.", "tool_choice")
    names = [tool.get("name") for tool in tools]
    if isinstance(choice, dict) and choice["type"] == "function" and choice["name"] not in names:
        raise Rejected(400, f"Tool choice '{choice['name']}' not found in 'tools' parameter.", "tool_choice")


def _next_tool(body: Json, conversation: Conversation, script: Script) -> ToolCall | None:
    if not body.get("tools") or body.get("tool_choice") == "none":
        return None
    return conversation.next_call(script.function_steps)


def _output(call: Call, reply: Reply, status: str) -> list[Json]:
    reasoning = openai_rules.is_reasoning(call.request, _effort(call.body))
    suffix = (AFTER_REASONING if reasoning else "_") + reply.id
    item: Json
    if tool := reply.tool:
        item = {"type": "function_call", "id": f"fc{suffix}", "status": status}
        item |= {"call_id": f"call_{tool.id}", "name": tool.name, "arguments": tool.arguments}
    else:
        part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        item = {"type": "message", "id": f"msg{suffix}", "status": status, "role": "assistant", "content": [part]}
    if not reasoning:
        return [item]
    name = f"rs_{reply.id}"
    return [{"type": "reasoning", "id": name, "summary": [], "encrypted_content": encrypted_content(name)}, item]


def _reply_body(call: Call, reply: Reply) -> Json:
    body = call.body
    reason = reply.finish_reason(capped="max_output_tokens", tool="completed", words="completed")
    reason = _CHAT_REASONS.get(reason, reason)
    status = reason if reason in ("completed", "failed") else "incomplete"
    cache = {"cached_tokens": reply.script.cached, "cache_write_tokens": reply.script.cache_write}
    return {
        "id": f"resp_standin_{reply.id}",
        "object": "response",
        "created_at": int(time.time()),
        "model": body["model"],
        "status": status,
        "error": {"code": "server_error", "message": "The model failed."} if status == "failed" else None,
        "incomplete_details": {"reason": reason} if status == "incomplete" else None,
        "output": _output(call, reply, "completed" if status == "completed" else "incomplete"),
        "parallel_tool_calls": body.get("parallel_tool_calls") is not False,
        "previous_response_id": body.get("previous_response_id"),
        "tool_choice": body.get("tool_choice", "auto"),
        "tools": body.get("tools", []),
        "service_tier": reply.tier,
    } | reply.usage(
        {
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
            "input_tokens_details": cache,
            "output_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
        }
    )


def _item_events(index: int, item: Json, reply: Reply) -> Iterator[Event]:
    place = {"output_index": index}
    at = place | {"item_id": item["id"]}
    if item["type"] == "reasoning":  # its content is whole only once it is done
        yield "response.output_item.added", place | {"item": item | {"encrypted_content": "gAAAAA"}}
    elif item["type"] == "function_call":
        yield "response.output_item.added", place | {"item": item | {"status": "in_progress", "arguments": ""}}
        for piece in reply.pieces(item["arguments"]):
            yield "response.function_call_arguments.delta", at | {"delta": piece}
        yield "response.function_call_arguments.done", at | {"arguments": item["arguments"]}
    else:
        [part] = item["content"]
        at["content_index"] = 0
        yield "response.output_item.added", place | {"item": item | {"status": "in_progress", "content": []}}
        yield "response.content_part.added", at | {"part": part | {"text": ""}}
        for piece in reply.pieces(reply.text):
            yield "response.output_text.delta", at | {"delta": piece, "logprobs": []}
        yield "response.output_text.done", at | {"text": reply.text, "logprobs": []}
        yield "response.content_part.done", at | {"part": part}
    yield "response.output_item.done", place | {"item": item}


def _empty(response: Json) -> Json:
    return response | {"status": "in_progress", "error": None, "incomplete_details": None, "output": [], "usage": None}


def _stream(response: Json, middle: Iterable[Event]) -> Iterator[bytes]:
    begun = {"response": _empty(response)}
    ending = (f"response.{response['status']}", {"response": response})
    events = [("response.created", begun), ("response.in_progress", begun), *middle, ending]
    for number, (name, data) in enumerate(events):
        yield event({"type": name, "sequence_number": number} | data, output=name.endswith(".delta"))


def _events(call: Call, reply: Reply) -> Iterator[bytes]:
    response = _reply_body(call, reply)
    items = enumerate(response["output"])
    return _stream(response, (each for index, item in items for each in _item_events(index, item, reply)))


def _error_events(call: Call, reply: Reply, error: Rejected) -> Iterator[bytes]:
    failure = {"status": "failed", "error": {"code": error.code, "message": str(error)}}
    # The SDK's type for this event is flat, but the API nests the error.
    return _stream(_empty(_reply_body(call, reply)) | failure, [("error", error.body("openai"))])
