"""A run's output: from its pod if that exists and the user may read it, and otherwise from the stored copy."""

import io
import time
from collections.abc import Callable, Iterator
from typing import Any

from kubefirm.api.names import RUN_LABEL
from kubefirm.client import Client, Json, StatusError, UserError, url
from kubefirm.client.formatting import describe_cause, usd

POLL_SECONDS = 0.4
MAX_LINE_LENGTH = 2**16


def lines(client: Client, run: Json, *, follow: bool, on_progress: Callable[[str], None]) -> Iterator[str]:
    """`run` is a response of the route `log`. `on_progress` is told what happens while there is no output."""
    may_read_pod, last_message, last_step = True, "", None
    while True:
        try:
            if may_read_pod and (stream := _open_pod_log(client, run, follow=follow)):
                yield from _read_lines(stream)
                return
        except StatusError as error:
            if error.status == 403:
                may_read_pod = False
            elif error.status not in (400, 404, 500):  # the pod has not started, or it or its node is gone
                raise
        if run["completedAt"] or (run["log"] and not follow):
            if run["log"] is None:
                on_progress("No output was kept of this run.")
            yield from (run["log"] or "").splitlines(keepends=True)
            return
        message = describe_cause(run["wait"]) or "Its pod has not started yet."
        if not may_read_pod and run["startedAt"]:
            message = "You may not read pods/log here, so the output is printed when the run ends."
        if message != last_message and (run["wait"] or run["startedAt"] or not follow):
            on_progress(last_message := message)
        if not follow:
            return
        time.sleep(POLL_SECONDS)
        run = client.read("log", run=f"run/{run['id']}")
        if not may_read_pod:
            for step in client.read_items("steps", run=run["id"], since=last_step):
                if step["sequence"] is None:  # it is printed once it has ended
                    continue
                last_step = step["sequence"]
                cost = f", {usd(step['costUSD'])}" if step["costUSD"] else ""
                failed = "" if step["success"] else f", {step['state']}"
                on_progress(f"{step['type']} {step['model'] or step['name']}{cost}{failed}")


def _open_pod_log(client: Client, run: Json, *, follow: bool) -> Any:
    path = url("api", "v1", "namespaces", client.namespace, "pods")
    pods = list(client.list_objects(path, labelSelector=f"{RUN_LABEL}={run['id']}"))
    if not pods or not (run["startedAt"] or run["completedAt"]):
        return None
    name = min(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])["metadata"]["name"]
    return client.open("GET", path + url(name, "log", container="agent", follow=follow), timeout=None)


def _read_lines(stream: Any) -> Iterator[str]:
    from http.client import HTTPException

    with io.TextIOWrapper(stream, encoding="utf-8", errors="replace", newline="\n") as text:
        try:
            while line := text.readline(MAX_LINE_LENGTH):
                yield line
        except HTTPException as error:
            raise UserError("The connection to the pod's log was lost. The run continues.") from error
