"""The installed chart, reached through a kubeconfig."""

import base64
import json
import re
import subprocess
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Literal, TypedDict, TypeVar

import psycopg
import yaml
from kubernetes import client, config
from prometheus_client.parser import text_string_to_metric_families
from psycopg.rows import dict_row

from testkit import ROOT, Json, Row

CHART = ROOT / "charts" / "kubefirm"
SYSTEM_NAMESPACE = "kubefirm-system"
STANDIN_URL = "http://standin.kubefirm-standin:8080"
_STANDIN_PROXY = "/api/v1/namespaces/kubefirm-standin/services/standin:8080/proxy"
_LEADER = """select a.pid, host(a.client_addr) as address from pg_locks l join pg_stat_activity a using (pid)
             where l.locktype = 'advisory' and l.granted and a.query like '%pg_try_advisory_lock%'"""

T = TypeVar("T")
Workload = Literal["controller", "gateway", "embedder", "postgres"]


class BilledCall(TypedDict):
    path: str
    model: str
    input_tokens: int
    output_tokens: int
    amountUSD: str
    cap: int | None
    key_header: str


class Bill(TypedDict):
    totalUSD: Decimal
    count: int
    refused: int  # requests, by an outage or a directive
    calls: list[BilledCall]


class Refused(Exception):
    """kubectl or the API server refused a request."""


def helm(*arguments: str | Path, stdin: str | None = None) -> str:
    command = ["helm", "--namespace", SYSTEM_NAMESPACE, *arguments]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def helm_values() -> Json:
    """The values that the chart was installed with."""
    return dict(json.loads(helm("get", "values", "kubefirm", "--output=json")))


def deploy(values: Json, chart: Path = CHART) -> None:
    """Replaces the installed chart and its values. The hook is skipped, because the password exists already."""
    options = ["--values=-", "--no-hooks", "--force-conflicts", "--history-max=3", "--wait"]
    helm("upgrade", "kubefirm", chart, *options, stdin=json.dumps(values))


def eventually(check: Callable[[], T | None], *, timeout: float = 90, what: object = None) -> T:
    """The first true result of `check`. Until then, `check` may also fail an assertion or a look-up."""
    deadline, pause = time.monotonic() + timeout, 0.02
    last: object = None
    while time.monotonic() < deadline:
        try:
            if result := check():
                return result
            last = result
        except (AssertionError, KeyError, IndexError) as error:
            last = error
        time.sleep(pause := min(2 * pause, 0.3))
    raise AssertionError(f"waited {timeout} s for {what or check}; last saw {last!r}")


def _target(workload: Workload) -> str:
    return f"{'statefulset' if workload == 'postgres' else 'deployment'}/kubefirm-{workload}"


class PortForward:
    """A port-forward that reconnects when its pod has been replaced."""

    def __init__(self, namespace: str, target: str, port: int) -> None:
        self._command = ["kubectl", "port-forward", "-n", namespace, target, f":{port}"]
        self._process: subprocess.Popen[str] | None = None
        self._port = 0

    @property
    def port(self) -> int:
        if self._process is None or self._process.poll() is not None:
            self._port = eventually(self._open, what=self._command)
        return self._port

    def _open(self) -> int | None:
        self.close()
        self._process = subprocess.Popen(self._command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        assert self._process.stdout
        match = re.search(r"127\.0\.0\.1:(\d+)", self._process.stdout.readline())
        return int(match[1]) if match else None

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


class Cluster:
    def __init__(self) -> None:
        config.load_kube_config()
        self._api = client.ApiClient()
        self._postgres = PortForward(SYSTEM_NAMESPACE, "statefulset/kubefirm-postgres", 5432)
        self._gateway = PortForward(SYSTEM_NAMESPACE, "service/kubefirm-gateway", 8080)
        self._connection: psycopg.Connection[Row] | None = None

    def close(self) -> None:
        self._postgres.close()
        self._gateway.close()

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        done = subprocess.run(["kubectl", *arguments], input=stdin, capture_output=True, text=True)
        if done.returncode:
            raise Refused(done.stderr)
        return done.stdout

    def apply(self, *objects: Json, namespace: str) -> str:
        return self.kubectl("apply", "-n", namespace, "-f", "-", stdin=yaml.safe_dump_all(objects, default_style='"'))

    def request(self, method: str, path: str, body: Json | list[Json] | None = None, **headers: str) -> Json | None:
        """Calls the API server, which is much faster than kubectl. Returns None for a 404."""
        headers = {
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"
        } | headers
        prepared = self._api.param_serialize(method, path, header_params=headers, auth_settings=["BearerToken"])
        response = self._api.call_api(*prepared[:3], body)
        data = response.read()
        if response.status == 404:
            return None
        if response.status >= 300:
            raise Refused(data.decode())
        return dict(json.loads(data))

    def read(self, path: str, **headers: str) -> Json:
        """Gets something that must exist."""
        answer = self.request("GET", path, None, **headers)
        assert answer is not None, f"{path} does not exist"
        return answer

    @cached_property
    def user(self) -> str:
        review = self.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {"metadata": {}})
        assert review
        return str(review["status"]["userInfo"]["username"])

    def sql(self, query: str, *parameters: object) -> list[Row]:
        """Runs as the database's owner. It reconnects, because tests restart Postgres."""
        retries = 2
        while True:
            try:
                if self._connection is None or self._connection.closed:
                    self._connection = self._connect()
                cursor = self._connection.execute(query, parameters or None)
                return cursor.fetchall() if cursor.description else []
            except psycopg.OperationalError:
                self._postgres.close()
                self._connection = None
                if not retries:
                    raise
                retries -= 1

    def psql(self, *statements: str) -> None:
        """Runs as the superuser."""
        psql = ["psql", "--username=postgres", "--set=ON_ERROR_STOP=1", *(f"--command={sql}" for sql in statements)]
        self.kubectl("exec", "-n", SYSTEM_NAMESPACE, "kubefirm-postgres-0", "--", *psql)

    def _connect(self) -> psycopg.Connection[Row]:
        # No prepared statements: a prepared `select *` fails once a migration has added a column.
        return psycopg.connect(self.database_uri, autocommit=True, row_factory=dict_row, prepare_threshold=None)

    @property
    def database_uri(self) -> str:
        """For use on this machine, as the database's owner."""
        secret = self.read(f"/api/v1/namespaces/{SYSTEM_NAMESPACE}/secrets/kubefirm-postgres")
        password = base64.b64decode(secret["data"]["password"]).decode()
        address = f"host=127.0.0.1 port={self._postgres.port} user=kubefirm sslmode=disable"
        return psycopg.conninfo.make_conninfo(address, password=password)

    @property
    def gateway_url(self) -> str:
        """For use on this machine."""
        try:
            urllib.request.urlopen(f"http://127.0.0.1:{self._gateway.port}/healthz", timeout=5).close()
        except OSError:
            self._gateway.close()
        return f"http://127.0.0.1:{self._gateway.port}"

    def bill(self, key: str) -> Bill:
        """What the stand-in provider has charged one API key."""
        bill = self.read(f"{_STANDIN_PROXY}/bill/{key}")
        return Bill(
            totalUSD=Decimal(bill["totalUSD"]), count=bill["count"], refused=bill["refused"], calls=bill["calls"]
        )

    @contextmanager
    def provider_outage(self, key: str, fault: str, **settings: float) -> Iterator[None]:
        """Gives one API key an outage until the block ends. `standin/outages.py` lists the faults and settings."""
        path = f"{_STANDIN_PROXY}/outage/{key}"
        begun = self.request("PUT", path, {"fault": fault} | settings)
        assert begun, "the stand-in is out of date: run make up"
        try:
            yield
        finally:
            self.request("DELETE", path)

    def pods_of(self, workload: Workload) -> list[Json]:
        pods = self.read(f"/api/v1/namespaces/{SYSTEM_NAMESPACE}/pods")["items"]
        return [pod for pod in pods if pod["metadata"]["name"].startswith(f"kubefirm-{workload}-")]

    def leader(self) -> tuple[str, int]:
        """The leading controller's pod, and the process id of its session in Postgres."""

        def look_up() -> tuple[str, int]:
            (session,) = self.sql(_LEADER) or [{}]
            pods = [pod for pod in self.pods_of("controller") if pod["status"].get("podIP") == session["address"]]
            return pods[0]["metadata"]["name"], session["pid"]

        return eventually(look_up)

    def metrics(self, workload: Workload) -> Iterator[Counter[str]]:
        """The metrics of each replica, each summed over its labels."""
        for pod in self.pods_of(workload):
            path = f"/api/v1/namespaces/{SYSTEM_NAMESPACE}/pods/{pod['metadata']['name']}:9090/proxy/metrics"
            sums: Counter[str] = Counter()
            for family in text_string_to_metric_families(self.kubectl("get", "--raw", path)):
                for sample in family.samples:
                    sums.update({sample.name: sample.value})
            yield sums

    def leader_metrics(self) -> Counter[str]:
        leaders = [sums for sums in self.metrics("controller") if sums["kubefirm_leader"]]
        assert leaders, "no controller leads"
        return leaders[0]

    def controller_cpu(self, seconds: float) -> float:
        """The share of a core that the leader uses over the next `seconds`."""
        before, began = self.leader_metrics(), time.monotonic()
        time.sleep(seconds)
        used = self.leader_metrics()["process_cpu_seconds_total"] - before["process_cpu_seconds_total"]
        return used / (time.monotonic() - began)

    def wait_until_idle(self) -> None:
        eventually(
            lambda: self.controller_cpu(0.4) < 0.1 and not self.leader_metrics()["kubefirm_queue_depth"],
            timeout=180,
            what="the controller to be idle",
        )

    def scale(self, workload: Workload, replicas: int) -> None:
        target = _target(workload)
        self.kubectl("scale", "-n", SYSTEM_NAMESPACE, target, f"--replicas={replicas}")
        self.kubectl("rollout", "status", "-n", SYSTEM_NAMESPACE, target, "--timeout=180s")
        eventually(lambda: len(self.pods_of(workload)) == replicas, what=f"{replicas} of {workload}")

    @contextmanager
    def scaled(self, workload: Workload, replicas: int) -> Iterator[None]:
        """Scales a workload until the block ends. Only for disruptive tests."""
        before = self.kubectl("get", "-n", SYSTEM_NAMESPACE, _target(workload), "--output=jsonpath={.spec.replicas}")
        try:
            self.scale(workload, replicas)
            yield
        finally:
            self.scale(workload, int(before))

    def without(self, workload: Workload) -> AbstractContextManager[None]:
        return self.scaled(workload, 0)

    @contextmanager
    def read_only_postgres(self) -> Iterator[None]:
        """As in a failover, open sessions stay open and can no longer write. Only for disruptive tests."""

        def configure(statement: str, expected: str) -> None:
            self.psql(statement, "select pg_reload_conf()")
            eventually(lambda: self.sql("show transaction_read_only") == [{"transaction_read_only": expected}])

        try:
            configure("alter system set default_transaction_read_only = on", "on")
            yield
        finally:
            configure("alter system reset default_transaction_read_only", "off")

    @contextmanager
    def clock(self) -> Iterator[Callable[[datetime], None]]:
        """Yields a function that sets the database's clock, which keeps running. Only for disruptive tests."""
        define = "create or replace function clock() returns timestamptz language sql volatile return clock_timestamp()"

        def set_to(instant: datetime) -> None:
            (row,) = self.sql("select extract(epoch from %s::timestamptz - clock_timestamp()) as lead", instant)
            self.sql(f"{define} + interval '{row['lead']} seconds'")

        try:
            yield set_to
        finally:
            self.sql(define)

    @contextmanager
    def configured(self, **values: object) -> Iterator[None]:
        """Adds chart values until the block ends. Only for disruptive tests."""
        before = helm_values()
        try:
            deploy(before | values)
            yield
        finally:
            deploy(before)
