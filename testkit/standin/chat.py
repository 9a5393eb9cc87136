"""OpenAI's chat completions."""

import time
from collections.abc import Iterator
from functools import partial

from openai.types.chat.completion_create_params import CompletionCreateParamsBase

from . import openai_rules
from .calls import Call, Endpoint, Reply, Request, event, tokens
from .conversation import Conversation, ToolCall
from .errors import Json, Rejected
from .schema import RequestSchema
from .script import Script

_SCHEMA = RequestSchema("openai", CompletionCreateParamsBase, stream=bool | None)


def _read(request: Request) -> Call:
    body, window = request.body, request.model.window
    openai_rules.check_generation(request, body.get("reasoning_effort"), "reasoning_effort")
    _check_tools(request)
    conversation = _conversation(body["messages"])
    size = tokens(body["messages"], body.get("tools"))
    if size > window:
        message = f"This model's maximum context length is {window} tokens. However, your messages resulted in {size}"
        raise Rejected(400, f"{message} tokens.", "messages", "context_length_exceeded")
    return Call(
        request,
        conversation,
        size,
        cap=_cap(request),
        choices=body.get("n") or 1,
        tier=openai_rules.tier_of(body),
        pick_tool=partial(_next_tool, body, conversation),
    )


def _cap(request: Request) -> int | None:
    old, new = openai_rules.cap_of(request, "max_tokens"), openai_rules.cap_of(request, "max_completion_tokens")
    if old and request.model.reasons:
        raise openai_rules.unsupported("max_tokens", "Use 'max_completion_tokens' instead.")
    if old and new:
        message = "Setting 'max_tokens' and 'max_completion_tokens' at the same time is not supported."
        raise Rejected(400, message, "max_tokens", "invalid_parameter_combination")
    return new or old


def _check_tools(request: Request) -> None:
    body = request.body
    tools, choice = body.get("tools"), body.get("tool_choice")
    if tools == []:
        raise openai_rules.empty_array("tools")
    if choice and not tools:
        raise Rejected(400, "'tool_choice' is only allowed when 'tools' are specified.", "tool_choice")
    names = {number: tool["function"]["name"] for number, tool in enumerate(tools or ()) if "function" in tool}
    for number, name in names.items():
        openai_rules.check_function_name(name, f"tools[{number}].function.name")
    if isinstance(choice, dict) and "function" in choice and choice["function"]["name"] not in names.values():
        raise Rejected(400, "Invalid value for 'tool_choice': that function is not in 'tools'.", "tool_choice")
    if names and openai_rules.is_reasoning(request, body.get("reasoning_effort")):
        message = (
            f"Function tools with reasoning_effort are not supported for {body['model']} in /v1/chat/completions."
            " To use function tools, use /v1/responses or set reasoning_effort to 'none'."
        )
        raise Rejected(400, message, "reasoning_effort")


def _conversation(messages: list[Json]) -> Conversation:
    if not messages:
        raise openai_rules.empty_array("messages")
    conversation = Conversation()
    for number, message in enumerate(messages):
        if message["role"] == "tool":
            if message["tool_call_id"] not in conversation.open_calls:
                words = "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'."
                raise Rejected(400, words, f"messages.[{number}].role")
            conversation.add_result(message["tool_call_id"])
            continue
        _check_calls_have_results(conversation)
        if message["role"] == "user":
            conversation.add_user(message["content"])
        elif message["role"] == "assistant":
            conversation.add_assistant()
            conversation.open_calls = _call_ids(message, f"messages[{number}]")
    _check_calls_have_results(conversation)
    return conversation


def _call_ids(message: Json, param: str) -> set[str]:
    calls = message.get("tool_calls")
    if calls == []:
        raise openai_rules.empty_array(f"{param}.tool_calls")
    if not calls and message.get("content") is None and not message.keys() & {"function_call", "audio"}:
        raise Rejected(400, "Invalid value for 'content': expected a string, got null.", f"{param}.content")
    for number, call in enumerate(calls or ()):
        if "function" in call:
            openai_rules.check_function_name(call["function"]["name"], f"{param}.tool_calls[{number}].function.name")
    return {call["id"] for call in calls or ()}


def _check_calls_have_results(conversation: Conversation) -> None:
    if conversation.open_calls:
        message = (
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each"
            f" 'tool_call_id'. These did not have response messages: {', '.join(sorted(conversation.open_calls))}"
        )
        raise Rejected(400, message, "messages")


def _next_tool(body: Json, conversation: Conversation, script: Script) -> ToolCall | None:
    """The arguments go as they are, so that a script can get them wrong as a model would."""
    if not body.get("tools") or body.get("tool_choice") == "none":
        return None
    return conversation.next_call(script.function_steps)


def _tool_call(tool: ToolCall, arguments: str) -> Json:
    return {"id": f"call_{tool.id}", "type": "function", "function": {"name": tool.name, "arguments": arguments}}


def _head(call: Call, reply: Reply, kind: str) -> Json:
    return {
        "id": f"chatcmpl-standin-{reply.id}",
        "object": kind,
        "created": int(time.time()),
        "model": call.body["model"],
        "service_tier": reply.tier,
    }


def _usage(reply: Reply) -> Json:
    cache = {"cached_tokens": reply.script.cached, "cache_write_tokens": reply.script.cache_write}
    return reply.usage(
        {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
            "prompt_tokens_details": cache,
            "completion_tokens_details": {"reasoning_tokens": reply.reasoning_tokens},
        }
    )


def _finish(reply: Reply) -> str | None:
    return reply.finish_reason(capped="length", tool="tool_calls", words="stop")


def _reply_body(call: Call, reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text, "refusal": None}
    if reply.tool:
        message |= {"content": None, "tool_calls": [_tool_call(reply.tool, reply.tool.arguments)]}
    choices = [{"index": n, "message": message, "finish_reason": _finish(reply)} for n in range(call.choices)]
    return _head(call, reply, "chat.completion") | {"choices": choices} | _usage(reply)


def _events(call: Call, reply: Reply) -> Iterator[bytes]:
    head = _head(call, reply, "chat.completion.chunk")
    said: list[Json] = [{"content": piece} for piece in reply.pieces(reply.text)]
    if reply.tool:
        opening = _tool_call(reply.tool, "")
        pieces = ({"function": {"arguments": piece}} for piece in reply.pieces(reply.tool.arguments))
        said = [{"tool_calls": [{"index": 0} | part]} for part in (opening, *pieces)]
    deltas = [{"role": "assistant", "content": ""}, *said, {}]
    for delta in deltas:
        finish = None if delta else _finish(reply)
        output = bool(delta) and "role" not in delta
        for n in range(call.choices):
            yield event(head | {"choices": [{"index": n, "delta": delta, "finish_reason": finish}]}, output=output)
    if (call.body.get("stream_options") or {}).get("include_usage") and (usage := _usage(reply)):
        yield event(head | {"choices": []} | usage)
    yield b"data: [DONE]\n\n"


def _error_events(_call: Call, _reply: Reply, error: Rejected) -> Iterator[bytes]:
    yield event(error.body("openai"))


CHAT = Endpoint(_SCHEMA, _read, _reply_body, _events, _error_events)
