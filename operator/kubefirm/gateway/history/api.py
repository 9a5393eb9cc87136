"""What every route of the read API shares: authorization, a limit on concurrent queries, and JSON encoding."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

import orjson
from aiohttp import web
from pydantic import BaseModel, ValidationError

from kubefirm import locks
from kubefirm.api.names import READ_HEADER, READ_ROOT, READER_ACCOUNT
from kubefirm.gateway.auth.service_accounts import ServiceAccountAuthenticator
from kubefirm.gateway.http import memory_limiter
from kubefirm.gateway.http.errors import HttpError
from kubefirm.kube.client import Kube
from kubefirm.rules.text import decimal
from kubefirm.store import bindings
from kubefirm.store.database import Database, Transaction
from kubefirm.store.history import company, pages
from kubefirm.store.work import companies

Parameters = TypeVar("Parameters", bound=BaseModel)

CONNECTIONS = 3  # of the pool's ten; the others are always there for model calls
SLOT_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class RequestContext:
    """A request that is allowed, and the company that it is about."""

    request: web.Request
    company_id: UUID
    database: Database
    slots: asyncio.Semaphore

    @asynccontextmanager
    async def read_only(self) -> AsyncIterator[Transaction]:
        """Read-only, under row-level security and a statement timeout, and without the company's lock."""
        async with _connection_slot(self.slots), pages.read_only(self.database, self.company_id) as tx:
            yield tx


class Endpoint(NamedTuple):
    handler: Callable[[RequestContext, Any], Awaitable[object]]  # takes the parsed `parameters`
    parameters: type[BaseModel]
    method: str = "GET"
    account: str = READER_ACCOUNT


def view(query: Callable[[Transaction, Parameters], Awaitable[object]], model: type[Parameters]) -> Endpoint:
    async def handler(context: RequestContext, parameters: Parameters) -> object:
        async with context.read_only() as tx:
            return await query(tx, parameters)

    return Endpoint(handler, model)


class HistoryApi:
    def __init__(self, database: Database, kube: Kube, *, release_namespace: str) -> None:
        self._database = database
        self._accounts = ServiceAccountAuthenticator(kube)
        self._slots = asyncio.Semaphore(CONNECTIONS)
        self._release_namespace = release_namespace

    def routes(self, routes: Mapping[str, Endpoint]) -> list[web.RouteDef]:
        return [
            web.get(f"{READ_ROOT}/namespaces", self._namespaces),
            *(
                web.route(route.method, f"{READ_ROOT}/{{namespace}}/{name}", partial(self._serve, route))
                for name, route in routes.items()
            ),
        ]

    async def _authorize(self, request: web.Request, namespace: str, name: str) -> None:
        account = await self._accounts.authenticate(request.headers.get(READ_HEADER, ""))
        if account.name == name == READER_ACCOUNT and account.namespace == self._release_namespace:
            return
        if (account.namespace, account.name) != (namespace, name):
            raise HttpError(403, "Forbidden", f"This route needs a token of {name} in {namespace}.")
        async with _connection_slot(self._slots):
            if await bindings.belongs_to_other_namespace(self._database, namespace, account.namespace_uid):
                message = f"This history belongs to an earlier namespace {namespace}. A platform admin can adopt it."
                raise HttpError(403, "NeedsAdoption", message)

    async def _namespaces(self, request: web.Request) -> web.Response:
        await self._authorize(request, self._release_namespace, READER_ACCOUNT)
        async with _connection_slot(self._slots):
            return _json(_encoded({"items": await company.namespaces(self._database)}))

    async def _serve(self, route: Endpoint, request: web.Request) -> web.StreamResponse:
        namespace = request.match_info["namespace"]
        await self._authorize(request, namespace, route.account)
        async with _connection_slot(self._slots):
            company_id = await companies.id_in(self._database, namespace)
        if company_id is None:
            raise HttpError(404, "NoCompany", f"There has been no Company in the namespace {namespace}.")
        context = RequestContext(request, company_id, self._database, self._slots)
        try:
            data = _encoded(await route.handler(context, _parse_query(request, route.parameters)))
        except pages.NoSuchObject as error:
            raise HttpError(404, "NotFound", str(error)) from error
        except pages.BadQuery as error:
            raise HttpError(400, "BadQuery", str(error)) from error
        except pages.QueryTooSlow as error:
            raise HttpError(504, "QueryTooSlow", str(error)) from error
        # A slow client keeps the response in memory.
        await memory_limiter.Reservation(request, company_id).reserve(2 * len(data), reply=True)
        return memory_limiter.set_write_deadline(request, _json(data))


def _parse_query(request: web.Request, model: type[BaseModel]) -> BaseModel:
    try:
        return model.model_validate(dict(request.query))
    except ValidationError as error:
        problem = error.errors()[0]
        raise HttpError(400, "BadQuery", f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from error


def _connection_slot(slots: asyncio.Semaphore) -> AbstractAsyncContextManager[None]:
    busy = partial(HttpError, 429, "Busy", "The gateway has too many readers at once. Try again.", retry_after=2)
    return locks.acquired(slots, seconds=SLOT_TIMEOUT_SECONDS, error=busy)


def _encoded(body: object) -> bytes:
    return orjson.dumps(body, default=_money, option=orjson.OPT_UTC_Z)


def _json(data: bytes) -> web.Response:
    return web.Response(body=data, content_type="application/json", headers={"Cache-Control": "no-store"})


def _money(value: object) -> str:
    if isinstance(value, Decimal):
        return decimal(value)
    raise TypeError(type(value))
