"""Reads Secrets. No other part of Kubefirm does."""

import asyncio
import base64
import logging
import re
import time
from dataclasses import dataclass, field

from aiohttp import web

from kubefirm import tasks
from kubefirm.gateway.auth.run_tokens import require_server
from kubefirm.gateway.http.errors import HttpError, json_response
from kubefirm.kube.client import SECRETS, Kube
from kubefirm.rules.billing.routing import Route
from kubefirm.rules.work import secrets

logger = logging.getLogger(__name__)

REFRESH_SECONDS = 9.0  # so a rotated key is in use within ten
READ_TIMEOUT_SECONDS = 5.0  # of a refresh
IDLE_SECONDS = 60.0  # a Secret that is unused for this long is not refreshed until its next use
IDLE_WAIT_SECONDS = 1.0  # how long that use waits for the API server
_OBJECT_NAME = re.compile(r"[a-z0-9][-.a-z0-9]{0,252}")


@dataclass(slots=True)
class _Cached:
    data: dict[str, str] | None  # None once it is deleted
    used_at: float = 0
    refresher: asyncio.Task[None] | None = None
    # Cleared for a moment after an idle time, when `data` may be old.
    usable: asyncio.Event = field(default_factory=asyncio.Event)


class SecretReader:
    """Secrets that are in use are refreshed in the background. Without the API server, the last value stays in use."""

    def __init__(self, kube: Kube, signing_key: bytes) -> None:
        self._kube, self._signing_key = kube, signing_key
        self._cache: dict[tuple[str, str], _Cached] = {}

    def close(self) -> None:
        for cached in self._cache.values():
            if cached.refresher:
                cached.refresher.cancel()

    async def provider_key(self, route: Route) -> str | None:
        use = next(secrets.of_routes([route]), None)
        return await self.value(use) if use else None

    async def value(self, use: secrets.Use) -> str:
        return _header_value(use, use.key or "", await self._cached(use))

    async def values(self, use: secrets.Use) -> dict[str, str]:
        data = await self._cached(use)
        return {key: _header_value(use, key, data) for key in data}

    async def serve_key_names(self, request: web.Request) -> web.Response:
        """For the controller, which reports missing keys but may not read their values."""
        require_server(request, self._signing_key, "controller")
        secret = request.match_info["namespace"], request.match_info["name"]
        if not all(map(_OBJECT_NAME.fullmatch, secret)):
            raise HttpError(400, "BadRequest", "The namespace and the name must be names of Kubernetes objects.")
        data = await self._read(*secret)
        return json_response({"keys": None if data is None else list(data)})

    async def _cached(self, use: secrets.Use) -> dict[str, str]:
        secret = (use.namespace, use.name)
        if (cached := self._cache.get(secret)) and _has(cached.data, use):
            self._keep_fresh(secret, cached, is_stale=True)
            await cached.usable.wait()
            data = cached.data
        else:  # read at each use, so that a missing Secret works as soon as it is there
            data = await self._read(*secret)
            cached = self._cache.setdefault(secret, _Cached(data))
            cached.data = data
            if data:
                self._keep_fresh(secret, cached, is_stale=False)
        if not _has(data, use) and (
            absent := secrets.first_absent([use], {secret: None if data is None else frozenset(data)})
        ):
            raise HttpError(503, absent.reason, absent.message)
        return data or {}

    def _keep_fresh(self, secret: tuple[str, str], cached: _Cached, *, is_stale: bool) -> None:
        """`is_stale` matters only if the Secret was idle."""
        cached.used_at = time.monotonic()
        if cached.refresher is None or cached.refresher.done():
            (cached.usable.clear if is_stale else cached.usable.set)()
            cached.refresher = tasks.start(self._refresh_while_used(secret, cached))

    async def _refresh_while_used(self, secret: tuple[str, str], cached: _Cached) -> None:
        if not cached.usable.is_set():
            timer = asyncio.get_running_loop().call_later(IDLE_WAIT_SECONDS, cached.usable.set)
            await self._refresh(secret, cached)
            timer.cancel()
            cached.usable.set()
        while True:
            await asyncio.sleep(REFRESH_SECONDS)
            if time.monotonic() - cached.used_at > IDLE_SECONDS:
                return
            await self._refresh(secret, cached)

    async def _refresh(self, secret: tuple[str, str], cached: _Cached) -> None:
        try:
            async with asyncio.timeout(READ_TIMEOUT_SECONDS):
                cached.data = await self._read(*secret)
        except Exception as error:
            tasks.log_retry(logger, "reading Secret {}/{}".format(*secret), error)

    async def _read(self, namespace: str, name: str) -> dict[str, str] | None:
        if (secret := await self._kube.get(SECRETS, namespace, name)) is None:
            return None
        # A value saved from an editor or by `echo` has a line end, and perhaps a BOM.
        return {
            key: base64.b64decode(encoded or "").decode("utf-8-sig", errors="replace").strip()
            for key, encoded in secret.get("data", {}).items()
        }


def _has(data: dict[str, str] | None, use: secrets.Use) -> bool:
    return bool(data and (use.key is None or use.key in data))


def _header_value(use: secrets.Use, key: str, data: dict[str, str]) -> str:
    if not (data[key].isascii() and data[key].isprintable()):
        raise HttpError(400, "BadKey", f"Key {key} of Secret {use.name} must be one line of ASCII text.")
    return data[key]
