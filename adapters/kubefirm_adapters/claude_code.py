"""The claude_code adapter: the Claude Code CLI, with the gateway as its provider."""

from __future__ import annotations

import json

from kubefirm_adapters import client, process, prompt, status_question, wire
from kubefirm_adapters.claude_events import GATEWAY_TOOLS, EventParser, PromptResult
from kubefirm_adapters.heartbeat import Heartbeat
from kubefirm_adapters.log import STDERR, LogTee
from kubefirm_adapters.results import RunFailure, model_failure
from kubefirm_adapters.tools import ToolClient

_DEFAULT_TOOLS = ("Bash", "Edit", "Read", GATEWAY_TOOLS)
_FLAGS = (
    "--print",
    "--input-format=stream-json",  # so that the status question can follow the first answer
    "--output-format=stream-json",
    "--verbose",
    "--bare",  # 4 KB a request instead of 50 or more, and none of a repository's hooks
    "--setting-sources=user",  # a repository's settings could name another model or provider
    "--strict-mcp-config",
    "--no-session-persistence",
    "--permission-mode=dontAsk",
    "--disallowedTools=WebSearch",  # it runs at the provider, where no hold can bound its cost
)
_DISABLED_FEATURES = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
)
_OUTPUT_CAP = 32_000  # the CLI would ask for 128,000, and each call would hold the price of that
# The CLI's levels start at low. It would ignore these two, and use its default, which is high.
_NEAREST_EFFORT = {"none": "low", "minimal": "low"}
# Any other model might have no price, or be outside the Agent's usage plan.
_MODEL_VARIABLES = (
    "ANTHROPIC_MODEL",
    "ANTHROPIC_SMALL_FAST_MODEL",
    "CLAUDE_CODE_SUBAGENT_MODEL",
    *(f"ANTHROPIC_DEFAULT_{alias}_MODEL" for alias in ("FABLE", "OPUS", "SONNET", "HAIKU")),
)


def work(heartbeat: Heartbeat) -> wire.Result:
    process.require("claude", "build one with `docker build --target claude-code`, and set spec.pod.image")
    dialogue, stderr = Dialogue(heartbeat), LogTee(heartbeat.log, STDERR)
    try:
        code = process.execute(
            _command(heartbeat),
            cwd=heartbeat.paths.workspace,
            env={
                "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(_OUTPUT_CAP),
                **heartbeat.env,
                **dict.fromkeys(_DISABLED_FEATURES, "1"),
                **dict.fromkeys(_MODEL_VARIABLES, heartbeat.adapter["model"]),
                status_question.MARKER_VARIABLE: str(dialogue.marker),
            },
            stdin=dialogue.stdin,
            stdout=dialogue.events,
            stderr=stderr,
        )
        if (result := dialogue.result) is None:
            raise RunFailure("ClaudeCodeFailed", f"claude {process.describe_exit(code)} and gave no result")
        if result.failure:
            failure = (result.http_status == 404 and _explain_404(heartbeat)) or result.failure
            return failure.result(summary=dialogue.summary())
        if code and not result.exits_with_error:
            raise RunFailure("ClaudeCodeFailed", f"claude {process.describe_exit(code)} after its result")
        if not result.text and not dialogue.answer and not dialogue.status_is_set():
            raise RunFailure("EmptyAnswer", "the model ended without a message")
        dialogue.keep_answer()
    except RunFailure as failure:  # including the timeout
        return failure.result(summary=dialogue.summary(), detail=stderr.tail())
    return {"outcome": "completed", "summary": dialogue.summary()}


def _explain_404(heartbeat: Heartbeat) -> RunFailure | None:
    """The CLI blames the model for every 404, and drops the gateway's message. A tiny call fetches it again."""
    request = {"model": heartbeat.adapter["model"], "max_tokens": 1, "messages": [{"role": "user", "content": "Hi"}]}
    headers = {"x-api-key": heartbeat.token, "anthropic-version": "2023-06-01"}
    try:
        response = client.post(f"{heartbeat.anthropic_url}/v1/messages", request, headers, timeout=30)
    except client.NoResponse:
        return None
    return model_failure(404, response.error_message(), reason=response.reason) if response.status == 404 else None


def _command(heartbeat: Heartbeat) -> list[str]:
    adapter = heartbeat.adapter
    rules = [_permission_rule(tool) for tool in adapter.get("allowedTools", _DEFAULT_TOOLS)]
    if rules:
        rules.append(_permission_rule("finish"))  # for the status question
    text = prompt.system(heartbeat.brief, branch=heartbeat.branch, has_finish=bool(rules))
    system = heartbeat.write("system-prompt", text)
    effort = adapter.get("reasoningEffort")
    server = {"type": "http", "url": heartbeat.mcp_url, "headers": client.bearer(heartbeat.token)}
    servers = heartbeat.write("mcp.json", json.dumps({"mcpServers": {wire.MCP_NAME: server}}))
    return [
        "claude",
        *_FLAGS,
        f"--model={adapter['model']}",
        f"--append-system-prompt-file={system}",
        f"--mcp-config={servers}",
        *(f"--allowedTools={rule}" for rule in rules),
        *([f"--effort={_NEAREST_EFFORT.get(effort, effort)}"] if effort else []),
        *([f"--max-turns={adapter['maxTurns']}"] if "maxTurns" in adapter else []),
    ]


def _permission_rule(tool: str) -> str:
    """The CLI's own tools start with a capital, so the gateway's can go by their plain names."""
    return tool if tool[0].isupper() or tool.startswith("mcp__") else f"{GATEWAY_TOOLS}__{tool}"


class Dialogue:
    """Sends Claude Code the Issue, and then the status question if it stops without a status."""

    def __init__(self, heartbeat: Heartbeat) -> None:
        self._heartbeat = heartbeat
        self.stdin, self.events = process.StdinBuffer(), EventParser(heartbeat.log, self._on_result)
        self.marker = heartbeat.paths.scratch / "kubefirm-status-is-set"
        self.marker.unlink(missing_ok=True)  # the folder may be a volume that an earlier run has used
        self.result: PromptResult | None = None  # of the last prompt
        self.answer = ""  # what the model said before the status question, if it was asked
        self._calls_before_question = 0
        self._send(prompt.user(heartbeat.brief))

    def status_is_set(self) -> bool:
        return self.events.status_is_set or self.marker.exists()

    def summary(self) -> str:
        if self.answer:
            return self.answer
        last = (self.result and self.result.text) or self.events.last_text
        # The CLI has the model speak once more after finish. That may be the work, or only "Done."
        return max(last, self.events.finish.text_before, key=len) if self.events.finish else last

    def keep_answer(self) -> None:
        """Calls finish again if the model's reply to the question would replace its work. The last call counts."""
        finish = self.events.finish
        if not self.answer or not finish or self.events.other_tool_calls > self._calls_before_question:
            return  # a model that went back to work has a newer result than its first answer
        arguments = status_question.finish_arguments(finish.arguments, self.answer)
        if arguments.get("summary", "") != finish.arguments.get("summary", ""):
            tools = ToolClient(self._heartbeat.gateway, self._heartbeat.token)
            text, failed = tools.call("finish", json.dumps(arguments))
            if failed:
                self._heartbeat.log.info(f"the summary is the one that the model gave to finish: {text}")

    def _on_result(self, result: PromptResult) -> None:
        has_tools = self._heartbeat.adapter.get("allowedTools") != []
        if has_tools and result.text and not (self.answer or result.failure or self.status_is_set()):
            self.answer, self._calls_before_question = result.text, self.events.other_tool_calls
            self.events.finish_error = ""
            self._send(status_question.QUESTION)
            return
        if self.answer and self.events.finish_error and not (result.failure or self.status_is_set()):
            result = result._replace(failure=status_question.invalid(self.events.finish_error))
        self.result = result
        self.stdin.close()

    def _send(self, text: str) -> None:
        message = {"type": "user", "message": {"role": "user", "content": text}}
        self.stdin.write(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")
