"""Puts the gateway together and runs it."""

import asyncio
import signal
from collections.abc import AsyncIterator

from aiohttp import web

from kubefirm import tls
from kubefirm.gateway import upstream
from kubefirm.gateway.books import Books
from kubefirm.gateway.callers import Callers
from kubefirm.gateway.chores import Chores
from kubefirm.gateway.errands import Errands
from kubefirm.gateway.hooks import Hooks
from kubefirm.gateway.keys import Keys
from kubefirm.gateway.mcp.approved_calls import ApprovedCalls
from kubefirm.gateway.mcp.endpoint import McpEndpoint
from kubefirm.gateway.mcp.servers import McpServers
from kubefirm.gateway.mcp.toolbox import Toolbox
from kubefirm.gateway.metered_embedding import MeteredEmbedding
from kubefirm.gateway.models import Models
from kubefirm.gateway.notifier import Notifier
from kubefirm.gateway.reading import ROUTES
from kubefirm.gateway.reading.desk import Desk
from kubefirm.gateway.recollection import RECOLLECTION, Recollection
from kubefirm.gateway.refusals import Refused, in_words
from kubefirm.gateway.room import ROOM, Room
from kubefirm.gateway.runs import Runs
from kubefirm.kube.client import Kube
from kubefirm.rules import prices
from kubefirm.settings import PORT, GatewaySettings
from kubefirm.store.database import Database

LONGEST_CALL = 3600
_ERRAND_LOOP = web.AppKey("errand loop", asyncio.Task[None])


def application(database: Database, kube: Kube, settings: GatewaySettings, *, signing_key: bytes) -> web.Application:
    chores, session = Chores(), upstream.session()
    callers, keys = Callers(database, signing_key), Keys(kube, signing_key)
    books = Books(database, chores)
    metered = MeteredEmbedding(database, keys, books, session, chores, signing_key)
    recollection = Recollection(database, metered, settings, signing_key)

    servers = McpServers(keys, session)
    toolbox = Toolbox(database, servers, recollection)
    calls = ApprovedCalls(database, toolbox, servers, chores)
    notifier = Notifier(database, keys, session, chores)
    errands = Errands(database, chores, {"call": calls.errand, "notify": notifier.errand})

    async def alive(_: web.Request) -> web.Response:
        # Also without Postgres: an agent is better served by a 503 that says so than by a dead address.
        if app[_ERRAND_LOOP].done():
            raise Refused(503, "ErrandsStopped", "This gateway sends no notifications and makes no approved calls.")
        return web.Response()

    async def finish_calls(_: web.Application) -> AsyncIterator[None]:
        async with session, recollection.service:
            app[_ERRAND_LOOP] = asyncio.create_task(errands.run())
            yield
            app[_ERRAND_LOOP].cancel()
            await chores.finish()

    app = web.Application(middlewares=[in_words])
    app[RECOLLECTION], app[ROOM] = recollection, Room(settings.memory_limit_mib)
    app.cleanup_ctx.append(finish_calls)
    app.add_routes(
        [
            *Models(database, callers, keys, books, session, chores, patience=settings.hold_wait).routes(),
            *McpEndpoint(callers, toolbox).routes(),
            *Runs(database, kube, callers, signing_key).routes(),
            *Hooks(database, keys).routes(),
            *Desk(database, kube, release_namespace=settings.namespace).routes(ROUTES),
            web.get("/internal/secrets/{namespace}/{name}", keys.names),
            web.post("/internal/embeddings/{company}", metered.serve),
            web.get("/healthz", alive),
            web.get("/readyz", alive),
        ]
    )
    return app


async def serve(settings: GatewaySettings, *, signing_key: bytes) -> None:
    stop = asyncio.Event()
    for signum in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signum, stop.set)
    prices.load()
    async with (
        Database(settings.database_uri, confined=True) as database,
        Kube.in_cluster() as kube,
        tls.renewed(settings.tls, server=True) as certificate,
    ):
        app = application(database, kube, settings, signing_key=signing_key)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=LONGEST_CALL)
        await runner.setup()
        await web.TCPSite(runner, port=PORT, backlog=1024, ssl_context=certificate.ssl if certificate else None).start()
        await stop.wait()
        await runner.cleanup()
