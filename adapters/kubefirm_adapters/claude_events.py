"""Turns Claude Code's stream of JSON events into log lines, and records how each prompt ended."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from kubefirm_adapters import status_question, wire
from kubefirm_adapters.log import Log
from kubefirm_adapters.results import RunFailure, model_failure

LINE_LIMIT = 8 << 20  # bytes; a longer event is a tool's output, which is only logged
GATEWAY_TOOLS = f"mcp__{wire.MCP_NAME}"

_GOOD_STOP_REASONS = ("end_turn", "stop_sequence")


class PromptResult(NamedTuple):
    """How the CLI's work on one prompt ended."""

    text: str
    failure: RunFailure | None  # unless it ended in a way that is known to be good
    http_status: int | None  # of the model call that failed
    exits_with_error: bool  # whether the CLI itself reports an error


class FinishCall(NamedTuple):
    """A call of the finish tool that succeeded."""

    arguments: dict[str, Any]
    text_before: str


class EventParser:
    """Takes the CLI's standard output, in chunks of any size."""

    def __init__(self, log: Log, on_result: Callable[[PromptResult], None]) -> None:
        self.last_text = ""
        self.finish: FinishCall | None = None
        self.finish_error = ""  # of the last call of finish that failed
        self.status_is_set = False
        self.other_tool_calls = 0  # of any tool but finish
        self._log, self._on_result = log, on_result
        self._line = bytearray()
        self._calls: dict[str, dict[str, Any]] = {}  # those that have no result yet, by id
        self._just_finished = self._out_of_credit = False

    def __call__(self, chunk: bytes) -> None:
        for piece in (chunk or b"\n").splitlines(keepends=True):
            self._line += piece[: LINE_LIMIT - len(self._line)]
            if piece.endswith(b"\n"):
                line, self._line = self._line, bytearray()
                self._read_line(line.decode(errors="replace").strip())

    def _read_line(self, line: str) -> None:
        try:
            lines = list(self._handle(json.loads(line)))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            lines = [line] if line else []  # not a known event, so it is logged unchanged
        for text in lines:
            self._log.write_short_line(text)

    def _handle(self, event: dict[str, Any]) -> Iterator[str]:
        kind, subtype = event["type"], event.get("subtype")
        if kind == "result":
            is_error = bool(event.get("is_error"))
            text = "" if is_error else (event.get("result") or "").strip()
            self._on_result(PromptResult(text, self._failure(event), event.get("api_error_status"), is_error))
            yield f"ended after {event.get('num_turns')} turns"
        elif subtype == "init":
            yield f"started {event['model']} with {', '.join(event['tools']) or 'no tools'}"
            # The CLI would carry on without the gateway's tools, spend, and report success.
            states = {server["name"]: server["status"] for server in event.get("mcp_servers", ())}
            if (state := states.get(wire.MCP_NAME, "missing")) != "connected":
                raise RunFailure("ToolsUnavailable", f"Claude Code's connection to the gateway's tools is {state}")
        elif subtype == "api_retry":
            yield f"retry {event['attempt']} after {event['error_status'] or 'no reply'}: {event['error']}"
        elif kind in ("assistant", "user"):
            self._out_of_credit = event.get("error") == "billing_error"
            for block in event["message"]["content"]:
                if block["type"] == "tool_use":
                    self._calls[block.get("id", "")] = block
                    yield f"{block['name']}: {_text(block['input'].get('command') or block['input'])}"
                elif block["type"] == "tool_result":
                    self._record_tool_result(block)
                    yield f"{'error' if block.get('is_error') else 'output'}: {_text(block.get('content'))}"
                elif block["type"] == "text":
                    if kind == "assistant" and not event.get("error"):  # the CLI reports API errors as the model's text
                        self.last_text = block["text"]
                    yield f"{kind}: {block['text']}"

    def _record_tool_result(self, result: dict[str, Any]) -> None:
        call = self._calls.pop(result.get("tool_use_id", ""), {})
        server, _, tool = call.get("name", "").partition(f"{GATEWAY_TOOLS}__")
        succeeded = bool(tool) and not server and not result.get("is_error")
        self._just_finished = succeeded and tool == "finish"
        self.other_tool_calls += tool != "finish"
        if self._just_finished:
            self.finish = FinishCall(call["input"], self.last_text)
        elif tool == "finish":
            self.finish_error = _first_text(result.get("content"))
        if succeeded and status_question.is_set_by(tool, json.dumps(call["input"]), _first_text(result.get("content"))):
            self.status_is_set = True

    def _failure(self, event: dict[str, Any]) -> RunFailure | None:
        subtype, stop_reason = event.get("subtype"), event.get("stop_reason")
        message = event.get("result") or "; ".join(event.get("errors") or []) or str(subtype)
        if event.get("terminal_reason") == "prompt_too_long":
            return RunFailure(wire.CONTEXT_WINDOW_EXCEEDED, message, permanent=True)
        if code := event.get("api_error_status"):
            reason = wire.OUT_OF_CREDIT if self._out_of_credit else None
            return model_failure(code, message.replace(f"API Error: {code} ", ""), reason=reason)
        if subtype == "error_max_turns":  # after finish, only a closing message was left to write
            return None if self._just_finished else RunFailure("MaxTurnsReached", message)
        if event.get("api_error") == "max_output_tokens" or stop_reason == "max_tokens":
            return RunFailure("AnswerTruncated", message)
        if stop_reason == "refusal":
            return RunFailure("ModelRefused", message)
        # `subtype` says success even after an API error.
        if event.get("is_error") is not False or subtype != "success":
            return RunFailure("ClaudeCodeFailed", message)
        if (cause := event.get("terminal_reason", "completed")) != "completed":
            return RunFailure("ClaudeCodeFailed", f"claude stopped early ({cause})")
        if stop_reason not in _GOOD_STOP_REASONS:
            message = f"the provider did not report a complete answer (stop_reason: {json.dumps(stop_reason)})"
            return RunFailure("AnswerIncomplete", message)
        return None


def _first_text(content: Any) -> str:
    """The gateway's own tools answer with one block, after which the CLI may add its own."""
    return str(content[0].get("text", "") if content and isinstance(content, list) else content)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
