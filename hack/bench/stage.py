"""The cluster as a benchmark borrows it: whatever it sets up here is undone, however it ends."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from prometheus_client.parser import text_string_to_metric_families

from hack.bench.bulk import Request, timed
from tests.e2e.cluster import RELEASE, Cluster, eventually
from tests.e2e.firm import PATHS, Firm

# As the chart's servers have. A pod that asks for no CPU is starved when the node is busy.
SERVER_RESOURCES = {"requests": {"cpu": "100m"}}
NEW_YEAR = "0 0 1 1 *"  # the schedule of an agent whose Issues are to wait
ROUNDS = 3
SWEEP_INTERVAL = 300
_NAMESPACES = "/api/v1/namespaces"
_NAMES_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


@dataclass(frozen=True)
class Stage:
    cluster: Cluster
    scale: float

    def sized(self, full: int, least: int = 1) -> int:
        return max(least, round(full * self.scale))

    def medians(self, one_round: Callable[[], Sequence[float]]) -> Iterator[float]:
        """Of ours and its baselines. They take turns, so that a slow spell of the machine's does not fall on one."""
        return map(median, zip(*(one_round() for _ in range(self.sized(ROUNDS))), strict=True))

    @contextmanager
    def firm(self) -> Iterator[Firm]:
        with self.firms(1) as (firm,):
            yield firm

    @contextmanager
    def firms(self, count: int) -> Iterator[list[Firm]]:
        prefix = f"bench-{secrets.token_hex(4)}"
        firms = [Firm(self.cluster, f"{prefix}-{n}") for n in range(count)]
        try:
            with ThreadPoolExecutor(4) as pool:
                yield list(pool.map(Firm.create_namespace, firms))
        finally:
            self._clear(firms)

    def _clear(self, firms: list[Firm]) -> None:
        by_namespace = {firm.namespace: firm for firm in firms}

        def left(kind: str) -> list[str]:
            listed = self.cluster.request("GET", everywhere(kind), Accept=_NAMES_ONLY)["items"] or ()
            ours = (item["metadata"] for item in listed if item["metadata"]["namespace"] in by_namespace)
            return [by_namespace[found["namespace"]].path(f"{kind}/{found['name']}") for found in ours]

        timed(Request("DELETE", f"{_NAMESPACES}/{name}") for name in by_namespace)
        # Kubernetes would delete them one at a time.
        for kind in ("company", "job", "issue", "agent", "pod", "event"):
            timed(Request("DELETE", path, {"propagationPolicy": "Background"}) for path in left(kind))
        eventually(lambda: not left("pod"), timeout=180, what="the pods to go")
        if len(firms) > 1:  # so many take the control plane a while, which the next benchmark must not pay for
            for name in by_namespace:
                eventually(partial(self._is_gone, name), timeout=600, what=f"namespace {name} to go")
        self.calm()

    def _is_gone(self, namespace: str) -> bool:
        return self.cluster.request("GET", f"{_NAMESPACES}/{namespace}") is None

    @contextmanager
    def cordoned(self) -> Iterator[None]:
        nodes = self.cluster.request("GET", "/api/v1/nodes")["items"]
        names = [node["metadata"]["name"] for node in nodes if not node["spec"].get("unschedulable")]
        try:
            self.cluster.kubectl("cordon", *names)
            yield
        finally:
            self.cluster.kubectl("uncordon", *names)

    def metrics(self, server: str) -> Iterator[Counter[str]]:
        """Of each replica, each summed over its labels."""
        for pod in self.cluster.pods_of(server):
            path = f"/api/v1/namespaces/{RELEASE}/pods/{pod['metadata']['name']}:9090/proxy/metrics"
            sums: Counter[str] = Counter()
            for family in text_string_to_metric_families(self.cluster.kubectl("get", "--raw", path)):
                for sample in family.samples:
                    sums.update({sample.name: sample.value})
            yield sums

    def controller(self) -> Counter[str]:
        """The leader's metrics."""
        return next(sums for sums in self.metrics("controller") if sums["kubefirm_leader"])

    def memory(self, server: str) -> float:
        """Resident, in MiB, of the largest replica."""
        return max(sums["process_resident_memory_bytes"] for sums in self.metrics(server)) / 2**20

    def controller_cpu(self, seconds: float) -> float:
        """The share of a core that it uses in the time to come."""
        before, began = self.controller(), time.monotonic()
        time.sleep(seconds)
        used = self.controller()["process_cpu_seconds_total"] - before["process_cpu_seconds_total"]
        return used / (time.monotonic() - began)

    def cpu_over_a_sweep(self) -> float:
        """Any span as long as the interval has one sweep in it."""
        return self.controller_cpu(self.sized(SWEEP_INTERVAL, least=3))

    def calm(self) -> None:
        eventually(
            lambda: self.controller_cpu(0.4) < 0.1 and not self.controller()["kubefirm_queue_depth"],
            timeout=180,
            what="the controller to be idle",
        )


def everywhere(kind: str) -> str:
    """The path of a kind in all namespaces."""
    return PATHS[kind].replace("/namespaces/{}", "")


def await_jobs(firm: Firm) -> None:
    """A run ends before its pod does, and the next measurement must not pay for the rest."""
    eventually(lambda: not any(job["status"].get("active") for job in firm.get("job")), what="the Jobs to end")


def script(name: str) -> str:
    """A shell command that runs one of the programs in pods/."""
    return f"exec python - <<'PYTHON'\n{(Path(__file__).parent / 'pods' / name).read_text()}PYTHON"


def verify(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise RuntimeError(f"the work was not done: {what} is {found}, not {expected}")
