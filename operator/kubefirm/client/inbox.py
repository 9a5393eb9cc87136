"""Comments, wakes, stops and the like: items that people add to an object's status.inbox."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from kubefirm.client import Client, Json, StatusError, UserError

CONTROLLER_TIMEOUT_SECONDS = 10
MAX_PATCH_ATTEMPTS = 20
PARALLEL_PATCHES = 16


def new_item(client: Client, verb: str, **fields: object) -> Json:
    return {"id": os.urandom(12).hex(), "by": client.user, "verb": verb, **fields}


def append_patch(resource: Json, item: Json) -> list[Json]:
    """The JSON patch that adds an item. Creating the list must not replace one that someone else has just created."""
    if "inbox" in resource.get("status", {}):
        return [{"op": "add", "path": "/status/inbox/-", "value": item}]
    return [
        {"op": "test", "path": "/metadata/resourceVersion", "value": resource["metadata"]["resourceVersion"]},
        {"op": "add", "path": "/status/inbox", "value": [item]},
    ]


def patch_status(client: Client, kind: str, name: str, patch_for: Callable[[Json], list[Json]]) -> Json:
    """Tries again if the patch was refused because the object had changed."""
    path, last_error, version = client.path(kind, name, "status"), None, None
    for _ in range(MAX_PATCH_ATTEMPTS):
        resource = client.get(kind, name)
        if last_error and version == resource["metadata"]["resourceVersion"]:
            break
        version = resource["metadata"]["resourceVersion"]
        try:
            return client.request("PATCH", f"{path}?fieldManager=kubectl-firm", patch_for(resource))
        except StatusError as error:
            last_error = StatusError(error.status, str(error).rpartition("denied request: ")[2], error.reason)
            if error.status not in (409, 422):
                break
    raise last_error or UserError(f"{kind} {name} keeps changing.")


class Receipt(NamedTuple):
    item: Json
    written: Json  # the object's status when the item was added
    taken: Json | None  # and once the controller had taken it. Until then, the item stays in the inbox.


def _polls() -> Iterator[None]:
    deadline, delay = time.monotonic() + CONTROLLER_TIMEOUT_SECONDS, 0.02
    while time.monotonic() < deadline:
        time.sleep(delay)
        delay = min(delay * 2, 0.5)
        yield


def _holds(resource: Json, item: Json) -> bool:
    return any(waiting["id"] == item["id"] for waiting in resource.get("status", {}).get("inbox", ()))


def send(client: Client, kind: str, name: str, verb: str, **fields: object) -> Receipt:
    item = new_item(client, verb, **fields)
    written = patch_status(client, kind, name, lambda resource: append_patch(resource, item))["status"]
    for _ in _polls():
        if not _holds(resource := client.get(kind, name), item):
            return Receipt(item, written, resource["status"])
    return Receipt(item, written, None)


def answer_to(client: Client, kind: str, name: str, item: Json) -> Json | None:
    """The controller's `message` if the item changed nothing, and whether it was `refused`."""
    entries = client.read_items("activity", limit=64, kind=kind, name=name, action=f"{kind.lower()}.request_answered")
    return next((entry["after"] for entry in entries if entry["after"]["item"] == item["id"]), None)


def retry_failed(client: Client, issues: Sequence[Json]) -> Iterator[tuple[str, UserError | None]]:
    """Adds a retry to each, several at a time, and yields each name with its error. It waits for no controller."""
    from concurrent.futures import ThreadPoolExecutor

    def retry(resource: Json, item: Json) -> tuple[str, UserError | None]:
        name = resource["metadata"]["name"]
        # Or an Issue that someone else has just retried would run twice.
        still_failed = {"op": "test", "path": "/status/phase", "value": "failed"}
        path = f"{client.path('Issue', name, 'status')}?fieldManager=kubectl-firm"
        try:
            client.request("PATCH", path, [still_failed, *append_patch(resource, item)])
        except UserError as error:
            return name, error
        return name, None

    with ThreadPoolExecutor(PARALLEL_PATCHES) as pool:
        for wave in _blockers_first(issues):
            yield from pool.map(retry, wave, [new_item(client, "retry") for _ in wave])


def _blockers_first(issues: Sequence[Json]) -> Iterator[list[Json]]:
    """A subtask that is retried while its blocker is still failed would fail again at once."""
    left = {issue["metadata"]["name"]: issue for issue in issues}
    while left:
        free = [name for name, issue in left.items() if left.keys().isdisjoint(issue["spec"].get("blockedBy", ()))]
        yield [left.pop(name) for name in free or list(left)]  # with none free, the rest wait for a cycle
