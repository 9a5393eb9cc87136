"""The gateway's tools, for adapters and as the command `kubefirm-tool`. The gateway's MCP needs no handshake."""

from __future__ import annotations

import json
import os
import socket
import sys
from pathlib import Path
from typing import Any

from kubefirm_adapters import client, status_question, wire
from kubefirm_adapters.results import RunFailure

_RETRY_SECONDS = 60
_USAGE = """usage: kubefirm-tool                  lists the tools
       kubefirm-tool --help NAME      shows one tool's arguments
       kubefirm-tool NAME ['JSON']    calls it; - reads the JSON from standard input
It works inside a run, where KUBEFIRM_URL and KUBEFIRM_TOKEN are set."""


class ToolClient:
    def __init__(self, gateway: str, token: str) -> None:
        self._url = gateway + wire.MCP
        self._headers = {**client.bearer(token), "Accept": "application/json, text/event-stream"}

    def list_tools(self) -> list[dict[str, Any]]:
        response = self._send("tools/list", {}, idempotent=True)
        if not (result := (response.json() or {}).get("result")):
            message = f"the gateway lists no tools: {response.error_message()}"
            raise RunFailure(response.reason or "ToolsUnavailable", message)
        return list(result["tools"])

    def call(self, name: str, arguments: str) -> tuple[str, bool]:
        """The answer, and whether it is an error."""
        try:
            given = json.loads(arguments.removeprefix("\ufeff").strip() or "{}", parse_constant=_reject_constant)
        except (ValueError, RecursionError) as error:
            return f"The arguments are not JSON: {error}.", True
        if not isinstance(given, dict):
            return 'The arguments must be a JSON object, such as {"name": "value"}.', True
        response = self._send("tools/call", {"name": name, "arguments": given}, idempotent=False)
        if not (result := (response.json() or {}).get("result")):
            return response.error_message(), True
        return "\n".join(block["text"] for block in result["content"]), bool(result.get("isError"))

    def _send(self, method: str, params: dict[str, Any], *, idempotent: bool) -> client.HttpResponse:
        """Retries a call only if it cannot have been made. The gateway sends its own 503 before it calls a tool."""
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}

        def send() -> client.HttpResponse:
            try:
                return client.post(self._url, message, self._headers)
            except client.NoResponse as error:
                if idempotent or isinstance(error.__cause__, (ConnectionRefusedError, socket.gaierror)):
                    raise
                raise RunFailure("GatewayUnreachable", f"{error}. The call may have been made") from error

        return client.retry(send, seconds=_RETRY_SECONDS, is_transient=_gateway_is_unavailable)


def _gateway_is_unavailable(response: client.HttpResponse) -> bool:
    return response.status == 503 and bool(response.reason)


def _reject_constant(word: str) -> None:
    raise ValueError(f"{word} is not a valid number")


def main() -> int:
    arguments, gateway, token = sys.argv[1:], os.environ.get("KUBEFIRM_URL"), os.environ.get("KUBEFIRM_TOKEN")
    if not gateway or not token or len(arguments) > 2 or arguments in (["-h"], ["--help"]):
        sys.exit(_USAGE)
    tools = ToolClient(gateway.rstrip("/"), token)
    try:
        text, failed = _run_command(tools, *arguments)
    except RunFailure as failure:
        text, failed = failure.message, True
    (sys.stderr if failed else sys.stdout).buffer.write(f"{text}\n".encode(errors="replace"))
    return int(failed)


def _run_command(tools: ToolClient, first: str | None = None, second: str = "") -> tuple[str, bool]:
    if first is None:
        lines = (f"{tool['name']}\t{' '.join(tool.get('description', '').split())}" for tool in tools.list_tools())
        return "\n".join(lines), False
    if first in ("-h", "--help"):
        found = next((tool for tool in tools.list_tools() if tool["name"] == second), None)
        return (json.dumps(found, indent=2), False) if found else (f"There is no tool {second}.", True)
    try:
        arguments = (sys.stdin.buffer.read() if second == "-" else os.fsencode(second)).decode()
    except UnicodeDecodeError as error:
        return f"The arguments are not UTF-8: {error}.", True
    text, failed = tools.call(first, arguments)
    marker = os.environ.get(status_question.MARKER_VARIABLE)
    if not failed and marker and status_question.is_set_by(first, arguments, text):
        Path(marker).touch()
    return text, failed
