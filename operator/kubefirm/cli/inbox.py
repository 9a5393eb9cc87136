"""Comments, wakes, retries and notes: items that people add to an object's status.inbox."""

import os
import time
from collections.abc import Callable

from kubefirm.cli import output
from kubefirm.cli.apiserver import Json
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.problems import Problem, Refusal

PATIENCE_SECONDS = 10
TRIES = 20


def item(cluster: Cluster, verb: str, **fields: str) -> Json:
    return {"id": os.urandom(12).hex(), "by": cluster.user, "verb": verb, **fields}


def addition(found: Json, new: Json) -> list[Json]:
    """The JSON patch that adds an item. Making the list must not replace one that someone else has just made."""
    if "inbox" in found.get("status", {}):
        return [{"op": "add", "path": "/status/inbox/-", "value": new}]
    return [
        {"op": "test", "path": "/metadata/resourceVersion", "value": found["metadata"]["resourceVersion"]},
        {"op": "add", "path": "/status/inbox", "value": [new]},
    ]


def amend(cluster: Cluster, kind: str, name: str, patch_for: Callable[[Json], list[Json]]) -> Json:
    """Patches status, and starts over if the patch was refused because the object had moved on."""
    path, refusal, version = cluster.path(kind, name), None, None
    for _ in range(TRIES):
        found = cluster.request("GET", path)
        if refusal and version == found["metadata"]["resourceVersion"]:
            break
        version = found["metadata"]["resourceVersion"]
        try:
            return cluster.request("PATCH", f"{path}/status?fieldManager=kubectl-firm", patch_for(found))
        except Refusal as error:
            refusal = Refusal(error.status, str(error).rpartition("denied request: ")[2], error.reason)
            if error.status not in (409, 422):
                break
    raise refusal or Problem(f"{kind} {name} keeps changing.")


def send(cluster: Cluster, kind: str, name: str, verb: str, **fields: str) -> bool:
    """True once the controller has taken the item. If it is away, the item waits for it, and the user is told."""
    new = item(cluster, verb, **fields)
    amend(cluster, kind, name, lambda found: addition(found, new))
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.02
    while time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 2, 0.5)
        status = cluster.request("GET", cluster.path(kind, name))["status"]
        if all(waiting["id"] != new["id"] for waiting in status.get("inbox", ())):
            return True
    output.note(f"{kind.lower()}/{name}: the controller has not answered, and will act on it once it is back")
    return False
