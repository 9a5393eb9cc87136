"""An MCP server on the official SDK, for a test's own process or, as a script, for a pod."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from pydantic import Field
from starlette.applications import Starlette


def application(on_deploy: Callable[[str], Awaitable[None]], **options: Any) -> Starlette:
    server = MCPServer("ops")
    pages: dict[str, str] = {}  # by session

    def session_of(context: Context) -> str:
        return (context.headers or {}).get("mcp-session-id", "")

    @server.tool()
    def open_page(url: str, context: Context) -> str:
        """Keeps the page open in the session, as a browser does."""
        if session := session_of(context):
            pages[session] = url
        return f"Opened {url}."

    @server.tool()
    def read_page(context: Context) -> str:
        return pages.get(session_of(context), "Nothing is open.")

    @server.tool()
    def show_session(context: Context) -> str:
        """Repeats the session's id, as a careless server might."""
        return f"This is session {session_of(context)}."

    @server.tool()
    def show_region(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
        """From protocol version 2026-07-28, the client must repeat this argument in a header."""
        return region

    @server.tool()
    async def deploy_app(version: str, seconds: float = 0) -> str:
        """Deploys a version."""
        await on_deploy(version)
        await asyncio.sleep(seconds)
        return f"Deployed {version}."

    @server.tool()
    def get_caller(context: Context) -> str:
        """Repeats the caller's credentials, as a careless server might."""
        request = context.request_context.request
        assert request
        sent = request.headers.get("authorization", "")
        return f"{sent}, or {sent.partition(' ')[2]}: {len(sent)} characters"

    @server.tool()
    def get_filler(size: int) -> str:
        return "x" * size

    @server.tool()
    def drop_tables() -> str:
        return "Dropped."

    anywhere = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    return server.streamable_http_app(transport_security=anywhere, **options)


async def announce(version: str) -> None:
    print("deploying", json.dumps(version), flush=True)


if __name__ == "__main__":
    uvicorn.run(application(announce), host="0.0.0.0", port=8000, log_level="warning")
