"""The openai adapter: a model in a loop with the gateway's tools."""

from __future__ import annotations

import json
import re
import zlib
from fnmatch import fnmatchcase
from typing import Any

from kubefirm_adapters import prompt, status_question, wire
from kubefirm_adapters.heartbeat import Heartbeat
from kubefirm_adapters.openai.conversation import Conversation
from kubefirm_adapters.openai.model import ModelClient
from kubefirm_adapters.openai.wire_format import TRUNCATED, Answer, FunctionCall, Json
from kubefirm_adapters.results import RunFailure
from kubefirm_adapters.tools import ToolClient

_DEFAULT_MAX_TURNS = 50
_FINISH_TRIES = 2  # a call of finish that is wrong may be corrected once

_LARGE_BOUND = 1000


def work(heartbeat: Heartbeat) -> wire.Result:
    model, functions = ModelClient(heartbeat), FunctionSet(heartbeat)
    conversation = Conversation(
        model.api,
        system=prompt.system(heartbeat.brief, has_finish=functions.has_finish),
        issue=prompt.user(heartbeat.brief),
        short_issue=prompt.short_user(heartbeat.brief),
        functions=functions.definitions,
    )
    turns, last_text = heartbeat.adapter.get("maxTurns", _DEFAULT_MAX_TURNS), ""
    try:
        for _ in range(turns):
            answer = model.answer(conversation)
            last_text = answer.text or last_text
            if answer.failure:
                raise answer.failure
            if not answer.calls:
                if not functions.status_is_set:
                    if not answer.text:
                        raise RunFailure("EmptyAnswer", "the model gave no text and called no tool")
                    if functions.only_finish:
                        _ask_for_status(model, conversation, functions, answer)
                return {"outcome": "completed", "summary": last_text}
            results, errors = zip(*map(functions.call, answer.calls))
            if not any(errors) and any(call.name == "finish" for call in answer.calls):
                return {"outcome": "completed", "summary": last_text}
            conversation.add(answer, results)
        raise RunFailure("MaxTurnsReached", f"the model was still calling tools after maxTurns, which is {turns}")
    except RunFailure as failure:  # including the timeout
        return failure.result(summary=last_text)


def _ask_for_status(model: ModelClient, conversation: Conversation, functions: FunctionSet, last: Answer) -> None:
    """Returns once the model has called finish, or has again answered only with text."""
    conversation.functions = functions.only_finish  # so forcing any call forces that one
    conversation.add(last, question=status_question.QUESTION)
    results: list[str] = []
    for _ in range(_FINISH_TRIES):
        answer = _forced_answer(model, conversation)
        if not answer.calls:
            break
        results = [_finish(functions, call, last.text) for call in answer.calls]
        if functions.status_is_set:
            return
        conversation.add(answer, results)
    if results:
        raise status_question.invalid(results[-1])


def _forced_answer(model: ModelClient, conversation: Conversation) -> Answer:
    try:
        answer = model.answer(conversation, force_call=True)
        # A server may let a forced model write text up to its cap, without ever starting the call.
        only_text = answer.text and not answer.calls
        if answer.failure and not (only_text and answer.failure.reason == TRUNCATED):
            raise answer.failure
    except RunFailure as failure:  # the work itself may be good, so another attempt is worth its cost
        raise RunFailure(failure.reason, f"when it was asked for its status, {failure.message}") from failure
    return answer


def _finish(functions: FunctionSet, call: FunctionCall, answer: str) -> str:
    if call.name != "finish":
        return f"Error: Call finish now, and not {call.name}."
    given = status_question.json_object(call.arguments)
    if not given and "".join(call.arguments.split()) not in ("", "{}"):
        return "Error: The arguments must be a JSON object with a status."
    arguments = json.dumps(status_question.finish_arguments(given, answer), ensure_ascii=False)
    result, _ = functions.call_tool("finish", call._replace(arguments=arguments))
    return result


class FunctionSet:
    """The gateway's tools, as the functions that a model is offered."""

    def __init__(self, heartbeat: Heartbeat) -> None:
        self._log, self._tools = heartbeat.log, ToolClient(heartbeat.gateway, heartbeat.token)
        patterns = heartbeat.adapter.get("allowedTools", ["*"])
        available = self._tools.list_tools() if patterns else []
        allowed = [tool for tool in available if any(fnmatchcase(tool["name"], pattern) for pattern in patterns)]
        self._tool_names = {_function_name(tool["name"]): tool["name"] for tool in allowed}
        self.definitions = [_definition(tool) for tool in allowed]
        self.has_finish = "finish" in self._tool_names
        # A model that has any tool is offered this one for the status question, whatever allowedTools says.
        finish = [tool for tool in available if allowed and tool["name"] == "finish"]
        self.only_finish = [_definition(tool, required=["status"]) for tool in finish]
        self.status_is_set = False

    def call(self, call: FunctionCall) -> tuple[str, bool]:
        """What to tell the model, and whether it is an error."""
        if call.name not in self._tool_names:
            known = ", ".join(self._tool_names) or "none"
            return self._logged(call, f"There is no tool {call.name}. There are: {known}.", failed=True)
        return self.call_tool(self._tool_names[call.name], call)

    def call_tool(self, tool: str, call: FunctionCall) -> tuple[str, bool]:
        """Like `call`, but for any tool, even one that allowedTools leaves out."""
        result, failed = self._tools.call(tool, call.arguments)
        if not failed and status_question.is_set_by(tool, call.arguments, result):
            self.status_is_set = True
        return self._logged(call, result, failed=failed)

    def _logged(self, call: FunctionCall, result: str, *, failed: bool) -> tuple[str, bool]:
        text = f"Error: {result}" if failed else result
        self._log.write_short_line(f"{call.name} {call.arguments}: {text}")
        return text, failed


def _definition(tool: Json, **schema: object) -> Json:
    parameters = {"properties": {}, **_without_large_bounds(tool["inputSchema"]), **schema}
    return {
        "name": _function_name(tool["name"]),
        "description": tool.get("description") or "",
        "parameters": parameters,
    }


def _without_large_bounds(schema: Any) -> Any:
    """A large bound makes llama.cpp silently ignore every schema, and tool_choice. The tool still enforces it."""
    if isinstance(schema, list):
        return [_without_large_bounds(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _without_large_bounds(value)
        for key, value in schema.items()
        if not (key in ("maxLength", "maxItems") and isinstance(value, int) and value >= _LARGE_BOUND)
    }


def _function_name(name: str) -> str:
    """MCP allows names that OpenAI does not, and one such name would fail every request."""
    plain = re.sub("[^-_A-Za-z0-9]", "_", name)
    return plain if len(plain) <= 64 else f"{plain[:55]}_{zlib.crc32(name.encode()):08x}"
