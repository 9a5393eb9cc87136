"""Serves the toolbox over MCP. No session is kept, so any replica can answer any request."""

import logging
from typing import Any, cast

from aiohttp import web
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from kubefirm.gateway import room
from kubefirm.gateway.bodies import read_body
from kubefirm.gateway.callers import Callers
from kubefirm.gateway.mcp import asgi
from kubefirm.gateway.mcp.toolbox import Toolbox
from kubefirm.gateway.refusals import Refused
from kubefirm.gateway.tools.tool import Call
from kubefirm_adapters import wire

BODY_LIMIT = 2**20

logging.getLogger("mcp.server").setLevel(logging.WARNING)  # it has several lines to say of each request


class McpEndpoint:
    def __init__(self, callers: Callers, toolbox: Toolbox) -> None:
        self._callers, self._toolbox = callers, toolbox
        self._server: Server[Any] = Server(
            wire.MCP_NAME,
            on_list_tools=self._list,
            on_call_tool=self._call,
            get_tool_input_schema=lambda _: None,  # or each call would list every server's tools
        )

    def routes(self) -> list[web.RouteDef]:
        return [web.post(wire.MCP, self._serve)]

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        call = await self._toolbox.call_of(self._callers.bearer(request))
        if not request.headers.get("Content-Type", "").lower().startswith("application/json"):
            raise Refused(415, "UnknownType", "Content-Type must be application/json.")
        body = await read_body(request, call.company.id, limit=BODY_LIMIT)
        sessions = StreamableHTTPSessionManager(self._server, stateless=True, json_response=True)
        async with sessions.run():
            response = await asgi.respond(sessions.handle_request, request, body, state={"call": call})
        return room.hurry(request, response)

    async def _list(self, context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await self._toolbox.offered(_call(context)))

    async def _call(
        self, context: ServerRequestContext[Any], asked: types.CallToolRequestParams
    ) -> types.CallToolResult:
        text, failed = await self._toolbox.use(_call(context), asked.name, asked.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)


def _call(context: ServerRequestContext[Any, Any]) -> Call:
    return cast(Call, context.request and context.request.state.call)
