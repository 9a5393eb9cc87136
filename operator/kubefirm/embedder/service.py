"""The routes that gateways call: embed a query, and ingest a file."""

import hashlib
import tempfile
from collections import Counter
from uuid import UUID

from aiohttp import web
from aiohttp.typedefs import Handler

from kubefirm.api.document_files import FILE_LIMIT
from kubefirm.api.names import INGESTER_ACCOUNT
from kubefirm.embedder.ingestion import Ingester
from kubefirm.embedder.local_model import LocalModel
from kubefirm.rules import tokens
from kubefirm.rules.knowledge.documents import DocumentKey, UnusableFile
from kubefirm.store import activity
from kubefirm.store.database import Unavailable

MAX_UPLOADS = 8  # of one company at once


def application(model: LocalModel, ingester: Ingester, signing_key: bytes) -> web.Application:
    uploads: Counter[UUID] = Counter()

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if request.method != "GET" and not tokens.is_part(signing_key, token, "gateway"):
            return _error_response(401, "BadToken", "Only the gateway may call this route.")
        try:
            return await handler(request)
        except UnusableFile as error:
            return _error_response(422, error.reason, str(error))
        except Unavailable:
            return _error_response(503, "DatabaseUnavailable", "The embedder cannot reach its database.")
        except (ConnectionError, web.RequestPayloadError):
            return _error_response(400, "BadRequest", "The upload is incomplete.")

    async def health(_: web.Request) -> web.Response:
        return web.Response()

    async def vector(request: web.Request) -> web.Response:
        text = (await request.json())["text"]
        return web.json_response({"vector": await model.query(UUID(request.match_info["company"]), text)})

    async def document(request: web.Request) -> web.Response:
        company_id, digest = UUID(request.match_info["company"]), hashlib.sha256()
        if uploads[company_id] >= MAX_UPLOADS:
            return _error_response(429, "Busy", f"A company may send {MAX_UPLOADS} files at once.")
        uploads[company_id] += 1
        try:
            with tempfile.TemporaryFile(buffering=0) as file:
                async for data in request.content.iter_any():
                    digest.update(data)
                    file.write(data)
                    if file.tell() > FILE_LIMIT:
                        return _error_response(
                            413, "FileTooLarge", f"A file may have {FILE_LIMIT // 2**20} MiB at most."
                        )
                key = DocumentKey("ingest", request.query["source"], request.query.get("agent"))
                by = activity.named("human", INGESTER_ACCOUNT)
                return web.json_response(
                    {"changed": await ingester.ingest(company_id, key, file, digest.hexdigest(), by=by)}
                )
        finally:
            uploads[company_id] -= 1

    app = web.Application(middlewares=[guard])
    app.router.add_post("/vector/{company}", vector)
    app.router.add_post("/documents/{company}", document)
    app.router.add_get("/healthz", health)
    app.router.add_get("/readyz", health)
    return app


def _error_response(status: int, reason: str, message: str) -> web.Response:
    return web.json_response({"reason": reason, "message": message}, status=status)
