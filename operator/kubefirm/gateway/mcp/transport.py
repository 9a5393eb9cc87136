"""Carries the MCP SDK's HTTP requests, within the gateway's rules for addresses and memory."""

from collections.abc import AsyncIterator

import aiohttp
import httpx2
from mcp.client.streamable_http import MCP_SESSION_ID

from kubefirm.gateway.http import memory_limiter
from kubefirm.gateway.http.errors import HttpError

REPLY_LIMIT = 8 * 2**20
_BODY_HEADERS = {b"content-encoding", b"content-length", b"transfer-encoding"}  # aiohttp has decoded the body


class Transport(httpx2.AsyncBaseTransport):
    """Sends the SDK's requests over the gateway's own session, so that its address guard applies."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self.fault: str | None = None  # why the latest message failed, which the SDK does not always pass on
        self.statuses: list[int] = []  # of the replies to its messages
        self.session_id: str | None = None  # the one that the server has given out

    @property
    def all_refused(self) -> bool:
        """Whether the server has answered every message so far as it would an unknown session or protocol version."""
        return bool(self.statuses) and all(status in (400, 404) for status in self.statuses)

    def fail(self, fault: str) -> httpx2.TransportError:
        self.fault = fault
        return httpx2.TransportError(fault)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET" and "last-event-id" not in request.headers:
            return httpx2.Response(405)  # the gateway takes no unsolicited messages
        try:
            reply = await self._session.request(
                request.method,
                str(request.url),
                headers=request.headers.multi_items(),
                skip_auto_headers=["Content-Type"],
                data=await request.aread() or None,
                allow_redirects=False,
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self.fail(str(error) or type(error).__name__) from error
        if 300 <= reply.status < 400:
            reply.close()
            raise self.fail(f"it redirects to {reply.headers.get('Location')}, and the gateway follows no redirects")
        if request.method == "POST":
            self.fault = None if reply.ok else f"it answered HTTP {reply.status}"
            self.statuses.append(reply.status)
            self.session_id = self.session_id or reply.headers.get(MCP_SESSION_ID)
        headers = [(name, value) for name, value in reply.raw_headers if name.lower() not in _BODY_HEADERS]
        return httpx2.Response(reply.status, headers=headers, stream=_Body(reply, self))


class _Body(httpx2.AsyncByteStream):
    def __init__(self, reply: aiohttp.ClientResponse, transport: Transport) -> None:
        self._reply, self._transport = reply, transport

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        try:
            async for chunk in self._reply.content.iter_any():
                if (size := size + len(chunk)) > REPLY_LIMIT:
                    raise self._transport.fail(f"its reply is larger than {REPLY_LIMIT // 2**20} MiB")
                await memory_limiter.reserve_for_reply(memory_limiter.footprint(chunk))
                yield chunk
        except HttpError as error:
            raise self._transport.fail(str(error)) from error
        except aiohttp.ClientError as error:
            raise self._transport.fail("its reply was cut short") from error

    async def aclose(self) -> None:
        self._reply.release()
