"""`kubefirm-server`: the controller, the gateway, the embedder, their migrations, and an admin's commands."""

import argparse
import asyncio
import gc
import logging
import socket
import sys
from functools import partial

import prometheus_client
import uvloop
from pydantic import ValidationError

from kubefirm import admin, logs
from kubefirm.settings import METRICS_PORT, ControllerSettings, EmbedderSettings, GatewaySettings, ServerSettings
from kubefirm.store.database import Unavailable
from kubefirm.store.migrate import UnusableDatabase, migrate

logger = logging.getLogger("kubefirm")

_SETTINGS: dict[str, type[ServerSettings]] = {
    "controller": ControllerSettings,
    "gateway": GatewaySettings,
    "embedder": EmbedderSettings,
}


async def _prepare(uri: str) -> bytes:
    """Call it once the server's modules are imported. Returns the signing key."""
    # What is loaded by now lives for good. The collector would otherwise walk it again and again.
    gc.freeze()
    gc.set_threshold(10_000)
    while True:
        try:
            return await migrate(uri)
        except Unavailable as error:
            logger.warning("waiting for the database: %s", " ".join(str(error).split()))
            await asyncio.sleep(1)


async def _run(settings: ServerSettings, arguments: argparse.Namespace) -> None:
    # Each imports only its own part: the gateway has no use for Kopf.
    if isinstance(settings, ControllerSettings):
        from kubefirm.controller import main as controller

        await controller.serve(settings, prepare=partial(_prepare, settings.database_uri))
    elif isinstance(settings, GatewaySettings):
        from kubefirm.gateway import main as gateway

        await gateway.serve(settings, signing_key=await _prepare(settings.database_uri))
    elif isinstance(settings, EmbedderSettings):
        from kubefirm.embedder import main as embedder

        await embedder.serve(settings, signing_key=await _prepare(settings.database_uri))
    elif "command" in arguments:
        await arguments.command(settings.database_uri, arguments)
    else:
        await migrate(settings.database_uri)


def main() -> None:
    parser = argparse.ArgumentParser(prog="kubefirm-server", epilog="KUBEFIRM_DATABASE_URI names the database.")
    roles = parser.add_subparsers(dest="role", required=True)
    for role in (*_SETTINGS, "migrate"):
        roles.add_parser(role)
    admin.add_commands(roles)
    arguments = parser.parse_args()
    try:
        settings = _SETTINGS.get(arguments.role, ServerSettings)()
    except ValidationError as error:
        problems = (f"KUBEFIRM_{'.'.join(map(str, each['loc'])).upper()}: {each['msg']}" for each in error.errors())
        sys.exit("\n".join(problems))
    logs.configure(settings.log_level, as_json=settings.log_format == "json")
    if arguments.role in _SETTINGS:
        # Metrics have a port of their own, which a NetworkPolicy can keep from tenants.
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        prometheus_client.start_http_server(METRICS_PORT, "::" if socket.has_dualstack_ipv6() else "0.0.0.0")
    try:
        uvloop.run(_run(settings, arguments))
    except admin.CommandFailed as error:
        sys.exit(str(error))
    except (UnusableDatabase, Unavailable) as error:
        sys.exit(f"Cannot use the database: {error}")
    except Exception:
        logger.exception("exiting, because a part has failed")
        sys.exit(1)
