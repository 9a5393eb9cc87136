"""A run's output: from its pod while there is one that the user may read, and else from its record."""

import io
import time
from collections.abc import Iterator
from typing import Any

from kubefirm.api.names import RUN_LABEL
from kubefirm.cli import output
from kubefirm.cli.apiserver import Json, url
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.figures import usd, why
from kubefirm.cli.output import Styled
from kubefirm.cli.problems import Problem, Refusal

POLL_SECONDS = 0.4
LONGEST_LINE = 2**16


def remark(text: str) -> None:
    output.note(Styled(text, "dim"))


def lines(cluster: Cluster, run: Json, *, follow: bool) -> Iterator[str]:
    """`run` is as the route `log` gives it."""
    may_read, said, step = True, "", None
    while True:
        try:
            if may_read and (stream := _pod_log(cluster, run, follow=follow)):
                yield from _streamed(stream)
                return
        except Refusal as error:
            if error.status == 403:
                may_read = False
            elif error.status not in (400, 404, 500):  # it has not started, has gone, or its node has
                raise
        if run["completedAt"] or (run["log"] and not follow):
            if run["log"] is None:
                remark("No output was kept of this run.")
            yield from (run["log"] or "").splitlines(keepends=True)
            return
        news = why(run["wait"]) or "Its pod has not started yet."
        if not may_read and run["startedAt"]:
            news = "You may not read pods/log here, so its output comes when it ends."
        if news != said and (run["wait"] or run["startedAt"] or not follow):
            remark(said := news)
        if not follow:
            return
        time.sleep(POLL_SECONDS)
        run = cluster.read("log", run=f"run/{run['id']}")
        for done in () if may_read else cluster.items("steps", run=run["id"], since=step):
            step, cost = done["sequence"], f", {usd(done['costUSD'])}" if done["costUSD"] else ""
            remark(f"{done['type']} {done['model'] or done['name']}{cost}" + ("" if done["success"] else ", failed"))


def _pod_log(cluster: Cluster, run: Json, *, follow: bool) -> Any:
    pods = url("api", "v1", "namespaces", cluster.namespace, "pods")
    found = list(cluster.objects(pods, labelSelector=f"{RUN_LABEL}={run['id']}"))
    if not found or not (run["startedAt"] or run["completedAt"]):
        return None
    name = min(found, key=lambda pod: pod["metadata"]["creationTimestamp"])["metadata"]["name"]
    return cluster.open("GET", pods + url(name, "log", container="agent", follow=follow), timeout=None)


def _streamed(stream: Any) -> Iterator[str]:
    from http.client import HTTPException

    with io.TextIOWrapper(stream, encoding="utf-8", errors="replace", newline="\n") as text:
        try:
            while line := text.readline(LONGEST_LINE):
                yield line
        except HTTPException as error:
            raise Problem("The connection to the pod's log broke. The run goes on.") from error
