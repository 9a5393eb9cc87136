"""The gateway's tools, as the functions that a model is offered."""

from __future__ import annotations

import re
import zlib
from fnmatch import fnmatchcase
from typing import Any

from kubefirm_adapters import status_question
from kubefirm_adapters.heartbeat import Heartbeat
from kubefirm_adapters.openai.wire_format import FunctionCall, Json
from kubefirm_adapters.tools import ToolClient

_LARGE_BOUND = 1000


class FunctionSet:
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
