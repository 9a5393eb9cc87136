"""Puts the gateway together and runs it."""

import asyncio
import signal
import socket
from collections.abc import AsyncIterator
from uuid import uuid4

from aiohttp import web

from kubefirm import tls
from kubefirm.gateway.auth.secrets import SecretReader
from kubefirm.gateway.background import BackgroundTasks
from kubefirm.gateway.history import ROUTES
from kubefirm.gateway.history.api import HistoryApi
from kubefirm.gateway.http import outgoing
from kubefirm.gateway.http.errors import HttpError, error_middleware
from kubefirm.gateway.http.memory_limiter import MEMORY_LIMITER, MemoryLimiter
from kubefirm.gateway.mcp.endpoint import McpEndpoint
from kubefirm.gateway.mcp.executor import ToolExecutor
from kubefirm.gateway.mcp.servers import McpServers
from kubefirm.gateway.mcp.sessions import RunSessions
from kubefirm.gateway.metering.call import Meter
from kubefirm.gateway.metering.ledger_client import LedgerClient
from kubefirm.gateway.providers.client import ProviderClients
from kubefirm.gateway.proxy.routes import ModelRoutes
from kubefirm.gateway.retrieval.embeddings import ProviderEmbeddings
from kubefirm.gateway.retrieval.search import RETRIEVAL, Retrieval
from kubefirm.gateway.runs import RunRoutes
from kubefirm.gateway.triggers import TriggerRoutes
from kubefirm.gateway.workers.approved_calls import ApprovedCalls
from kubefirm.gateway.workers.model_checks import ModelChecker
from kubefirm.gateway.workers.notifications import Notifier
from kubefirm.gateway.workers.outbox import OutboxWorker
from kubefirm.gateway.workers.unused_sessions import UnusedSessions
from kubefirm.kube.client import Kube
from kubefirm.rules.billing import prices
from kubefirm.settings import PORT, GatewaySettings
from kubefirm.store.database import Database

SHUTDOWN_TIMEOUT_SECONDS = 3600
_OUTBOX_WORKER = web.AppKey("outbox worker", asyncio.Task[None])


def application(database: Database, kube: Kube, settings: GatewaySettings, *, signing_key: bytes) -> web.Application:
    background, session, secrets = BackgroundTasks(), outgoing.session(), SecretReader(kube, signing_key)
    providers = ProviderClients(session, secrets)
    meter = Meter(LedgerClient(database, background), providers, hold_wait_seconds=settings.hold_wait)
    embeddings = ProviderEmbeddings(database, meter, background, signing_key)
    retrieval = Retrieval(database, embeddings, settings, signing_key)

    servers = McpServers(secrets, session)
    mcp_sessions = RunSessions(servers)
    executor = ToolExecutor(database, servers, mcp_sessions, retrieval)
    handlers = {
        "call": ApprovedCalls(database, executor, servers, mcp_sessions, background).run_due,
        "sessions": UnusedSessions(database, servers).run_due,
        "notify": Notifier(database, secrets, session, background).run_due,
        "models": ModelChecker(database, providers).run_due,
    }
    outbox = OutboxWorker(database, background, handlers)

    async def health(_: web.Request) -> web.Response:
        # Stays healthy without Postgres: a 503 that names the cause helps an agent more than a refused connection.
        if app[_OUTBOX_WORKER].done():
            raise HttpError(503, "WorkerStopped", "This gateway sends no notifications and makes no approved calls.")
        return web.Response()

    async def lifespan(_: web.Application) -> AsyncIterator[None]:
        async with session, retrieval.service:
            app[_OUTBOX_WORKER] = asyncio.create_task(outbox.run())
            yield
            app[_OUTBOX_WORKER].cancel()
            await background.finish()
            secrets.close()

    app = web.Application(middlewares=[error_middleware])
    app[RETRIEVAL], app[MEMORY_LIMITER] = retrieval, MemoryLimiter(settings.memory_limit_mib)
    app.cleanup_ctx.append(lifespan)
    app.add_routes(
        [
            *ModelRoutes(database, meter, providers, background, signing_key).routes(),
            *McpEndpoint(executor, signing_key).routes(),
            *RunRoutes(database, kube, signing_key).routes(),
            *TriggerRoutes(database, secrets).routes(),
            *HistoryApi(database, kube, release_namespace=settings.namespace).routes(ROUTES),
            web.get("/internal/secrets/{namespace}/{name}", secrets.serve_key_names),
            web.post("/internal/embeddings/{company}", embeddings.serve),
            web.get("/healthz", health),
            web.get("/readyz", health),
        ]
    )
    return app


async def serve(settings: GatewaySettings, *, signing_key: bytes) -> None:
    stop = asyncio.Event()
    for signum in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(signum, stop.set)
    prices.load()
    # Each hold records this name, so that the controller can end the holds of a process that has died.
    name = f"{socket.gethostname()}/{uuid4().hex[:8]}"
    async with (
        Database(settings.database_uri, confined=True, name=name) as database,
        Kube.in_cluster() as kube,
        tls.renewed(settings.tls, server=True) as certificate,
    ):
        app = application(database, kube, settings, signing_key=signing_key)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=SHUTDOWN_TIMEOUT_SECONDS)
        await runner.setup()
        await web.TCPSite(runner, port=PORT, backlog=1024, ssl_context=certificate.ssl if certificate else None).start()
        await stop.wait()
        await runner.cleanup()
