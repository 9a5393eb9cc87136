"""Causes the faults, each while a model call is in flight."""

import random
import time
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from functools import partial
from itertools import cycle

import psycopg

from testkit import Json, Row
from testkit.chaos import coder
from testkit.chaos.load import Load
from testkit.chaos.plan import PlannedFault
from testkit.cluster import Cluster, Workload, eventually
from testkit.firm import Firm
from testkit.node import cluster_script, kill
from testkit.records import Fault, ProviderFaultKind

_SLOW_REPLY_SECONDS = 30  # well above the load's responseTimeout
_USERS_WAIT_SECONDS = 30  # the API server gives up on a request after 60


class FaultInjector:
    def __init__(self, cluster: Cluster, load: Load, rng: random.Random) -> None:
        self._cluster, self._load, self._rng = cluster, load, rng
        self._namespaces = [firm.namespace for firm in load.firms]
        self._gateways_at_once = cycle((2, 1))  # killing both is sure to cut a call short

    def inject(self, planned: PlannedFault) -> Fault:
        match planned.kind:
            case "controller":
                return self._controller()
            case "gateway":
                return self._gateway()
            case "postgres":
                return self._postgres()
            case "pod":
                return self._pod()
            case "api-server":
                return self._api_server(planned.seconds)
            case "read-only":
                return self._read_only(planned.seconds)
            case kind:
                return self._provider(kind, planned.seconds)

    def _controller(self) -> Fault:
        pods = self._ready("controller", 2)
        name, session = self._cluster.leader()
        began = datetime.now(UTC)
        kill(self._cluster, next(pod for pod in pods if pod["metadata"]["name"] == name))
        eventually(lambda: self._cluster.leader()[1] != session, what="a new leader")
        seconds = {"killing the controller until another leads": _since(began)}
        self._reconcile_an_edit()
        seconds["killing the controller until an edit is reconciled"] = _since(began)
        return Fault("controller", began, datetime.now(UTC), seconds=seconds)

    def _gateway(self) -> Fault:
        pods = self._rng.sample(self._ready("gateway", 2), next(self._gateways_at_once))
        self._wait_for_coding_call()
        began = datetime.now(UTC)
        for pod in pods:
            kill(self._cluster, pod)
        if len(pods) == 2:
            self._ready("gateway", 2)
        return Fault("gateway", began, datetime.now(UTC))

    def _postgres(self) -> Fault:
        (pod,) = self._ready("postgres", 1)
        self._wait_for_coding_call()
        began = datetime.now(UTC)
        kill(self._cluster, pod)
        self._ready("postgres", 1, replacing=pod)
        seconds = {"killing Postgres until it is ready": _since(began)}
        eventually(self._has_leader, what="a leader")
        seconds["killing Postgres until a controller leads"] = _since(began)
        return Fault("postgres", began, datetime.now(UTC), seconds=seconds)

    def _pod(self) -> Fault:
        call, began = self._wait_for_new_run(), datetime.now(UTC)
        pods = f"/api/v1/namespaces/{call['namespace']}/pods?labelSelector=kubefirm.io/run={call['run_id']}"
        deleted = self._cluster.request("DELETE", pods) or {}
        assert deleted.get("items"), f"run {call['run_id']} has no pod"
        return Fault("pod", began, datetime.now(UTC), run=str(call["run_id"]))

    def _api_server(self, seconds: int) -> Fault:
        self._wait_for_coding_call()
        # A user whose request timed out would not know whether it was accepted.
        with self._load.paused() if seconds > _USERS_WAIT_SECONDS else nullcontext():
            began = datetime.now(UTC)
            cluster_script("freeze", str(seconds))
        thawed = datetime.now(UTC)
        self._reconcile_an_edit()
        recovery = {"thawing the API server until an edit is reconciled": _since(thawed)}
        return Fault("api-server", began, datetime.now(UTC), seconds=recovery)

    def _read_only(self, seconds: int) -> Fault:
        self._wait_for_coding_call()
        began = datetime.now(UTC)
        with self._cluster.read_only_postgres():
            time.sleep(seconds)
        writable = datetime.now(UTC)
        self._reconcile_an_edit()
        recovery = {"making Postgres writable until an edit is reconciled": _since(writable)}
        return Fault("read-only", began, datetime.now(UTC), seconds=recovery)

    def _provider(self, kind: ProviderFaultKind, seconds: int) -> Fault:
        """Every call of one company meets the outage. It lasts until it has failed a coder's run too."""
        firm, began = self._pick_firm(), datetime.now(UTC)
        settings = {"seconds": _SLOW_REPLY_SECONDS, "events": self._rng.randint(1, 8), "retry_after": seconds}
        if kind != "rate_limit":
            del settings["retry_after"]
        failed_coder = """status = 'failed' and completed_at > %s
                          and agent_id in (select id from agents where slug = 'coder')"""
        with firm.provider_outage(kind, **settings):
            self._load.add_coding_issue(firm)
            eventually(lambda: firm.rows("heartbeat_runs", failed_coder, began), what=f"a coder to meet `{kind}`")
            time.sleep(max(0, seconds - _since(began)))
        return Fault(kind, began, datetime.now(UTC), namespace=firm.namespace)

    def _pick_firm(self) -> Firm:
        """Prefers one whose providers are available, because its coder starts at once."""

        def waits_for_provider(firm: Firm) -> bool:
            conditions = firm.status("company/acme")["conditions"]
            return any((item["type"], item["status"]) == ("ProviderUnavailable", "True") for item in conditions)

        firms = self._load.large_budget_firms
        return min(self._rng.sample(firms, len(firms)), key=waits_for_provider)

    def _reconcile_an_edit(self) -> None:
        firm = self._load.firms[0]
        firm.edit("company/acme", displayName=f"Acme at {datetime.now(UTC):%T}")
        firm.wait("company/acme", "Ready")

    def _ready(self, workload: Workload, replicas: int, *, replacing: Json | None = None) -> list[Json]:
        def ready(pod: Json) -> bool:
            replaced = replacing and pod["metadata"]["uid"] == replacing["metadata"]["uid"]
            if replaced or "deletionTimestamp" in pod["metadata"]:
                return False
            return any(container["ready"] for container in pod["status"].get("containerStatuses", ()))

        def all_ready() -> list[Json]:
            pods = list(filter(ready, self._cluster.pods_of(workload)))
            return pods if len(pods) == replicas else []

        return eventually(all_ready, timeout=180, what=f"{replicas} of {workload}")

    def _has_leader(self) -> bool:
        with suppress(psycopg.OperationalError):
            return bool(self._cluster.leader())
        return False

    def _wait_for_new_run(self) -> Row:
        """Waits for a run that has just begun its model call, so that the fault interrupts it."""
        query = """select c.namespace, h.run_id from holds h join heartbeat_runs r on r.id = h.run_id
                   join companies c on c.id = h.company_id
                   where r.status = 'running' and r.started_at > clock() - interval '1 second'
                     and c.namespace = any (%s)"""
        return eventually(partial(self._cluster.sql, query, self._namespaces), what="a call in flight")[0]

    def _wait_for_coding_call(self) -> None:
        """These calls have the largest holds, so a fault that missed them would hide the largest estimates."""
        # A coder that began five seconds ago has nearly always more turns to come.
        query = """select h.id from holds h join heartbeat_runs r on r.id = h.run_id
                   join companies c on c.id = h.company_id
                   where r.status = 'running' and r.started_at > clock() - interval '5 seconds'
                     and h.model = %s and c.namespace = any (%s)"""
        in_flight = partial(self._cluster.sql, query, coder.MODEL, self._namespaces)
        firm = self._pick_firm()  # in any case, so that the seed alone fixes later draws
        if not in_flight():
            self._load.add_coding_issue(firm)
            eventually(in_flight, what="a coding call in flight")


def _since(began: datetime) -> float:
    return (datetime.now(UTC) - began).total_seconds()
