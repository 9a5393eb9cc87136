"""Ends the holds of a gateway that has died, so that their money is free within seconds."""

import asyncio
import logging
from collections.abc import Callable

from kubefirm import tasks
from kubefirm.api.kinds import COMPANY
from kubefirm.kube.client import PODS, Kube
from kubefirm.store.billing import ledger
from kubefirm.store.database import Database

logger = logging.getLogger(__name__)

INTERVAL_SECONDS = 1.0  # each second until it is noticed is booked as output
CONTAINER = "gateway"


async def run(database: Database, kube: Kube, enqueue: Callable[[str, str, str], None], *, namespace: str) -> None:
    while True:
        await asyncio.sleep(INTERVAL_SECONDS)
        try:
            for affected in await end(database, kube, namespace=namespace):
                enqueue(affected, COMPANY.name, "-")
        except tasks.EXPECTED_ERRORS as error:
            logger.debug("cannot look for gateways that have died: %r", error)


async def end(database: Database, kube: Kube, *, namespace: str) -> set[str]:
    """Returns the namespaces whose holds are now due to be booked.

    A gateway that has lost only its database may still be streaming, so Kubernetes must confirm each death.
    """
    affected: set[str] = set()
    for gateway, replaced in (await ledger.disconnected_gateways(database)).items():
        if replaced or not await _is_running(kube, namespace, gateway.partition("/")[0]):
            logger.warning("gateway %s has died, so its calls are booked as estimates", gateway)
            affected |= await ledger.end_holds_of(database, gateway)
    return affected


async def _is_running(kube: Kube, namespace: str, name: str) -> bool:
    if (pod := await kube.get(PODS, namespace, name)) is None:
        return False
    containers = pod["status"].get("containerStatuses", ())
    return not any(each["name"] == CONTAINER and "running" not in each["state"] for each in containers)
