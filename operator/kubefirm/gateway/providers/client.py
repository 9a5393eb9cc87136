"""The only code that sends to a provider. It adds the API key, and filters headers in both directions."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from functools import lru_cache
from typing import NamedTuple

import aiohttp
import orjson

from kubefirm.api.fields import span
from kubefirm.api.providers import Api, Provider
from kubefirm.gateway.auth.secrets import SecretReader
from kubefirm.gateway.http import memory_limiter
from kubefirm.gateway.http.errors import HttpError
from kubefirm.gateway.providers import errors
from kubefirm.gateway.providers.json_values import Json
from kubefirm.rules.billing import prices
from kubefirm.rules.billing.routing import Route

REPLY_LIMIT = 64 * 2**20
CONNECT_TIMEOUT_SECONDS = 5
HOSTED_RESPONSE_TIMEOUT = "15m"  # a server of one's own may well be slower
NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL)
_FORWARDED_REPLY_HEADERS = (
    "Content-Type",
    "Retry-After",
    "Retry-After-Ms",
    "X-Should-Retry",
    "Request-Id",
    "X-Request-Id",
)
# Never credentials, nor what picks the organization, project or workspace that pays.
_FORWARDED_REQUEST_HEADERS: dict[Api, tuple[str, ...]] = {
    "openai": ("openai-beta", "user-agent"),
    "anthropic": ("anthropic-beta", "anthropic-version", "user-agent"),
}
_KEY_HEADERS: dict[Api, str] = {"openai": "authorization", "anthropic": "x-api-key"}


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    data: bytes


def encode(body: Json) -> bytes:
    try:
        return orjson.dumps(body)
    except orjson.JSONEncodeError as error:
        raise HttpError(400, "BadRequest", "The request is nested more than 254 deep.") from error


@lru_cache(maxsize=256)
def _timeout(seconds: float | None, silence: str | None) -> aiohttp.ClientTimeout:
    sock_read = span(silence).total_seconds() if silence else None
    return aiohttp.ClientTimeout(total=seconds, connect=CONNECT_TIMEOUT_SECONDS, sock_read=sock_read)


def request_headers(provider: Provider, key: str | None, client_headers: Mapping[str, str]) -> dict[str, str]:
    headers = {"content-type": "application/json"}
    for spelled, value in client_headers.items():
        name = spelled.lower()
        if name in _FORWARDED_REQUEST_HEADERS[provider.api] and value.isascii() and value.isprintable():
            headers[name] = f"{headers[name]},{value}" if name in headers else value
    if provider.api == "anthropic":
        headers.setdefault("anthropic-version", "2023-06-01")
    if key := (key or "").strip():  # a Secret made from a file ends in a newline
        name = (provider.api_key_header or _KEY_HEADERS[provider.api]).lower()
        headers[name] = f"Bearer {key}" if name == "authorization" else key
    return headers


def reply_headers(response: aiohttp.ClientResponse) -> dict[str, str]:
    return {name: response.headers[name] for name in _FORWARDED_REPLY_HEADERS if name in response.headers}


class ProviderClient:
    """For one route and one caller."""

    def __init__(self, session: aiohttp.ClientSession, route: Route, key: str | None, headers: Mapping[str, str]):
        self.route = route
        self._session, self._key, self._client_headers = session, key, headers
        hosted = prices.vendor_of(route).catalogue is not None
        self._response_timeout = route.response_timeout or (HOSTED_RESPONSE_TIMEOUT if hosted else None)

    def send(
        self, path: str, data: bytes | None, *, seconds: float | None = None
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        """Credentials are added last, when the bytes are final. Without `data` it is a GET."""
        return self._session.request(
            "GET" if data is None else "POST",
            self.route.url + path,
            data=data,
            headers=request_headers(self.route, self._key, self._client_headers),
            allow_redirects=False,
            timeout=_timeout(seconds, self._response_timeout),
        )

    async def fetch(self, path: str, body: Json | None = None, *, seconds: float) -> Reply:
        """For a request that costs nothing, and so takes no hold."""
        try:
            async with self.send(path, None if body is None else encode(body), seconds=seconds) as response:
                return await self.read(response, self.chunks(response))
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self.to_http_error(error) from error

    async def chunks(self, response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        if 300 <= response.status < 400:
            message = f"Provider {self.route.name} answered with a redirect, which the gateway does not follow."
            raise HttpError(400, "ProviderRedirected", f"{message} {errors.url_advice(self.route)}")
        size = 0
        while chunk := await response.content.readany():
            if (size := size + len(chunk)) > REPLY_LIMIT:
                message = f"Provider {self.route.name} sent more than {REPLY_LIMIT // 2**20} MiB."
                raise HttpError(502, "ReplyTooLarge", message)
            yield chunk

    async def read(self, response: aiohttp.ClientResponse, chunks: AsyncIterator[bytes], first: bytes = b"") -> Reply:
        """The rest of a reply, with memory reserved for parsing it."""
        parts, size = [first], len(first)
        reserved = max(min(response.content_length or 0, REPLY_LIMIT), size)
        await memory_limiter.reserve_for_reply(memory_limiter.ASCII_FACTOR * reserved)
        async for chunk in chunks:
            parts.append(chunk)
            if (size := size + len(chunk)) > reserved:
                await memory_limiter.reserve_for_reply(memory_limiter.ASCII_FACTOR * (size - reserved))
                reserved = size
        data = b"".join(parts)
        await memory_limiter.reserve_for_reply(memory_limiter.footprint(data) - memory_limiter.ASCII_FACTOR * reserved)
        return Reply(response.status, reply_headers(response), self.redact(data) if response.status >= 400 else data)

    def redact(self, data: bytes) -> bytes:
        """Some providers quote the key that they refuse."""
        return data.replace(self._key.encode(), b"[redacted]") if self._key and len(self._key) > 5 else data

    def to_http_error(self, error: aiohttp.ClientError | TimeoutError) -> HttpError:
        name = self.route.name
        if isinstance(error, NEVER_SENT):
            cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
            return HttpError(502, "ProviderUnreachable", f"Cannot reach provider {name} at {self.route.url}: {cause}")
        if isinstance(error, aiohttp.SocketTimeoutError):
            message = f"Provider {name} sent nothing for {self._response_timeout}, which is its responseTimeout."
            return HttpError(504, "ProviderSilent", message)
        if isinstance(error, TimeoutError):
            return HttpError(504, "CallTimeout", f"Provider {name} did not finish its answer in the time allowed.")
        # Not the error's own text: some of aiohttp's quote the request's headers.
        return HttpError(502, "ProviderFailed", f"The connection to provider {name} broke ({type(error).__name__}).")


class ProviderClients:
    def __init__(self, session: aiohttp.ClientSession, secrets: SecretReader) -> None:
        self._session, self._secrets = session, secrets

    async def for_route(self, route: Route, client_headers: Mapping[str, str] | None = None) -> ProviderClient:
        return ProviderClient(self._session, route, await self._secrets.provider_key(route), client_headers or {})
