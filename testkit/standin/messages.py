"""Anthropic's messages, with enough tool use to drive Claude Code."""

import re
from collections.abc import Iterator
from functools import partial

import orjson
from anthropic.types import message_count_tokens_params, message_create_params
from anthropic.types.beta import message_count_tokens_params as beta_count_params
from anthropic.types.beta import message_create_params as beta_create_params

from .calls import Call, CountEndpoint, Endpoint, Reply, Request, event, tokens
from .conversation import Conversation, ToolCall
from .errors import Json, Rejected
from .models import Feature
from .schema import RequestSchema
from .script import Script, Step

# The SDK has dropped these, and the API still takes them for older models.
_SAMPLING = {"temperature": float, "top_p": float, "top_k": int}
_SCHEMA = RequestSchema("anthropic", message_create_params.MessageCreateParamsBase, stream=bool, **_SAMPLING)
_BETA_SCHEMA = RequestSchema("anthropic", beta_create_params.MessageCreateParamsBase, stream=bool, **_SAMPLING)
_COUNT_SCHEMA = RequestSchema("anthropic", message_count_tokens_params.MessageCountTokensParams)
_BETA_COUNT_SCHEMA = RequestSchema("anthropic", beta_count_params.MessageCountTokensParams)
_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
_THINKING: dict[str, Feature] = {
    "enabled": "thinking_budget",
    "adaptive": "adaptive_thinking",
    "disabled": "thinking_off",
}


def _count(request: Request) -> Json:
    _conversation(request.body["messages"])
    return {"input_tokens": _input_tokens(request.body)}


def _input_tokens(body: Json) -> int:
    return tokens(body["messages"], body.get("system"), body.get("tools"))


def _read(request: Request) -> Call:
    body, model = request.body, request.model
    cap, size = body["max_tokens"], _input_tokens(body)
    if cap < 0:
        raise Rejected(400, "max_tokens: Input should be greater than or equal to 0")
    if cap > model.max_output:
        limit = f"which is the maximum allowed number of output tokens for {body['model']}"
        raise Rejected(400, f"max_tokens: {cap} > {model.max_output}, {limit}")
    if size > model.window:
        raise Rejected(400, f"prompt is too long: {size} tokens > {model.window} maximum")
    _check_features(request)
    _check_tools(body)
    conversation = _conversation(body["messages"])
    return Call(
        request,
        conversation,
        size,
        cap=cap,
        long_cache=b'"ttl":"1h"' in orjson.dumps(body),
        tier="standard",
        geo=body.get("inference_geo") or "global",
        pick_tool=partial(_next_tool, body, conversation),
    )


def _check_features(request: Request) -> None:
    body, refused = request.body, request.model.refuses
    thinking, choice = body.get("thinking", {}), body.get("tool_choice", {})
    if _THINKING.get(thinking.get("type")) in refused:
        raise Rejected(400, f'"thinking.type.{thinking["type"]}" is not supported for this model.')
    if "budget_tokens" in thinking and not 1024 <= thinking["budget_tokens"] < body["max_tokens"]:
        raise Rejected(400, "thinking.budget_tokens must be at least 1024, and max_tokens greater than it")
    if choice.get("type") in ("any", "tool") and ("forced_tool" in refused or "budget_tokens" in thinking):
        raise Rejected(400, 'tool_choice: type "tool" and "any" are not supported for this model or with thinking.')
    for name in _SAMPLING:
        if "sampling" in refused and body.get(name, 1) != 1:
            raise Rejected(400, f"`{name}` is deprecated for this model.")


def _check_tools(body: Json) -> None:
    names = set()
    for number, tool in enumerate(body.get("tools", ())):
        if "name" not in tool:
            continue
        if not _TOOL_NAME.fullmatch(tool["name"]):
            raise Rejected(400, f"tools.{number}.custom.name: String should match pattern '^{_TOOL_NAME.pattern}$'")
        if tool["name"] in names:
            raise Rejected(400, "tools: Tool names must be unique.")
        names.add(tool["name"])
    forced = body.get("tool_choice", {}).get("name")
    if forced is not None and forced not in names:
        raise Rejected(400, f"Tool '{forced}' not found in provided tools")


def _conversation(messages: list[Json]) -> Conversation:
    if not messages:
        raise Rejected(400, "messages: at least one message is required")
    conversation, previous_role = Conversation(), None
    for number, message in enumerate(messages):
        role, content = message["role"], message.get("content", "")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if role == "assistant":
            if previous_role != "assistant":  # messages of one role in a row are one turn
                _check_calls_have_results(conversation, number)
            conversation.add_assistant()
            conversation.open_calls |= {block["id"] for block in blocks if block["type"] == "tool_use"}
        elif role == "user":
            _add_user(conversation, blocks, number)
        previous_role = role
    _check_calls_have_results(conversation, len(messages))
    return conversation


def _add_user(conversation: Conversation, blocks: list[Json], number: int) -> None:
    if not blocks or any(block.get("text") == "" for block in blocks):
        raise Rejected(400, f"messages.{number}: user messages must have non-empty content")
    for index, block in enumerate(blocks):
        if block["type"] != "tool_result":
            _check_calls_have_results(conversation, number)  # results come first
        elif block["tool_use_id"] in conversation.open_calls:
            conversation.add_result(block["tool_use_id"])
        else:
            message = f"unexpected `tool_use_id` found in `tool_result` blocks: {block['tool_use_id']}"
            raise Rejected(400, f"messages.{number}.content.{index}: {message}")
    conversation.add_user(blocks)


def _check_calls_have_results(conversation: Conversation, number: int) -> None:
    if conversation.open_calls:
        message = "`tool_use` ids were found without `tool_result` blocks immediately after"
        raise Rejected(400, f"messages.{number - 1}: {message}: {', '.join(sorted(conversation.open_calls))}")


def _next_tool(body: Json, conversation: Conversation, script: Script) -> ToolCall | None:
    if body.get("tool_choice", {}).get("type") == "none":
        return None
    offered = {tool.get("name", "") for tool in body.get("tools", ())}
    call = conversation.next_call([plain for step in script.steps if (plain := _as_call(step, offered))])
    if call is None:
        return None
    try:
        orjson.loads(call.arguments)
    except orjson.JSONDecodeError:
        raise Rejected(400, f"Stand-in provider: on this API, the arguments of {call.name} must be JSON") from None
    # Claude Code puts the name of the MCP server first.
    return call._replace(name=next((name for name in offered if name.endswith(f"__{call.name}")), call.name))


def _as_call(step: Step, offered: set[str]) -> Step | None:
    """Turns `bash` and `edit` into calls of the tools that Claude Code has for them."""
    if step.kind == "bash":
        name, arguments = "Bash", {"command": step.text}
    elif step.kind != "edit":
        return step
    elif "Write" in offered:
        name, arguments = "Write", {"file_path": step.target, "content": step.text}
    elif "Edit" in offered:
        name, arguments = "Edit", {"file_path": step.target, "old_string": "", "new_string": step.text}
    else:
        return None
    return Step("call", name, orjson.dumps(arguments).decode())


def _reply_body(call: Call, reply: Reply) -> Json:
    read, written = reply.script.cached, reply.script.cache_write
    block: Json = {"type": "text", "text": reply.text}
    if tool := reply.tool:
        arguments = orjson.Fragment(tool.arguments)
        block = {"type": "tool_use", "id": f"toolu_{tool.id}", "name": tool.name, "input": arguments}
    return {
        "id": f"msg_standin_{reply.id}",
        "type": "message",
        "role": "assistant",
        "model": call.body["model"],
        "content": [block],
        "stop_reason": reply.finish_reason(capped="max_tokens", tool="tool_use", words="end_turn"),
        "stop_sequence": None,
    } | reply.usage(
        {
            "input_tokens": reply.input_tokens - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "cache_creation": {
                "ephemeral_5m_input_tokens": 0 if call.long_cache else written,
                "ephemeral_1h_input_tokens": written if call.long_cache else 0,
            },
            "output_tokens": reply.output_tokens,
            "output_tokens_details": {"thinking_tokens": reply.reasoning_tokens},
            "service_tier": reply.tier,
            "inference_geo": reply.geo,
        }
    )


def _events(call: Call, reply: Reply) -> Iterator[bytes]:
    message = _reply_body(call, reply)
    [block] = message["content"]
    counts = message.get("usage", {})
    if reply.tool:
        empty = block | {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in reply.pieces(reply.tool.arguments)]
    else:
        empty = block | {"text": ""}
        deltas = [{"type": "text_delta", "text": piece} for piece in reply.pieces(reply.text)]
    so_far = reply.usage(counts | {"output_tokens": 1, "output_tokens_details": None})
    yield event({"type": "message_start", "message": message | {"content": [], "stop_reason": None} | so_far})
    yield event({"type": "content_block_start", "index": 0, "content_block": empty})
    for delta in deltas:
        yield event({"type": "content_block_delta", "index": 0, "delta": delta}, output=True)
    yield event({"type": "content_block_stop", "index": 0})
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    totals = reply.usage({name: counts.get(name) for name in ("output_tokens", "output_tokens_details")})
    yield event({"type": "message_delta", "delta": stop} | totals)
    yield event({"type": "message_stop"})


def _error_events(_call: Call, _reply: Reply, error: Rejected) -> Iterator[bytes]:
    yield event(error.body("anthropic"))


MESSAGES = Endpoint(_SCHEMA, _read, _reply_body, _events, _error_events, beta_schema=_BETA_SCHEMA)
COUNT = CountEndpoint(_COUNT_SCHEMA, _count, _BETA_COUNT_SCHEMA)
