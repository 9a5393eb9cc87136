"""The company harness: one Company in a namespace of its own."""

from contextlib import AbstractContextManager, suppress
from decimal import Decimal
from typing import Any, Literal, Self
from uuid import uuid4

from kubefirm.store.database import CHANGES
from testkit import Json, Row
from testkit.alerts import alert
from testkit.caller import Caller
from testkit.cluster import Cluster, Refused, eventually
from testkit.manifests import company, secret
from testkit.plugin import Plugin

PATHS = {
    "company": "/apis/kubefirm.io/v1alpha1/namespaces/{}/companies",
    "agent": "/apis/kubefirm.io/v1alpha1/namespaces/{}/agents",
    "issue": "/apis/kubefirm.io/v1alpha1/namespaces/{}/issues",
    "job": "/apis/batch/v1/namespaces/{}/jobs",
    "pod": "/api/v1/namespaces/{}/pods",
    "event": "/api/v1/namespaces/{}/events",
}


class Firm:
    """A `reference` names one object as kubectl does, such as `issue/page`."""

    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self.cluster, self.namespace = cluster, namespace
        self.key = f"sk-dummy-{namespace}"  # the stand-in keeps a bill per key
        self.backup_key = f"sk-backup-{namespace}"  # of `backup_provider`

    def create_namespace(self) -> Self:
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace, "labels": labels}})
        account = f"/api/v1/namespaces/{self.namespace}/serviceaccounts/default"
        eventually(lambda: self.cluster.request("GET", account))
        return self

    def delete_namespace(self) -> None:
        self.cluster.request("DELETE", f"/api/v1/namespaces/{self.namespace}")

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        return self.cluster.kubectl("-n", self.namespace, *arguments, stdin=stdin)

    def apply(self, *objects: Json) -> str:
        return self.cluster.apply(*objects, namespace=self.namespace)

    def setup(self, *objects: Json, **company_spec: Any) -> None:
        """Applies the providers' keys, the Company `acme`, and then these objects."""
        self.apply(secret("llm", apiKey=self.key, backupKey=self.backup_key), company(**company_spec), *objects)

    def path(self, kind_or_reference: str) -> str:
        kind, _, name = kind_or_reference.partition("/")
        return PATHS[kind].format(self.namespace) + (name and f"/{name}")

    def get(self, reference: str) -> Json | None:
        if "/" not in reference:
            raise ValueError(f"{reference} is not KIND/NAME. To list a kind, use objects().")
        return self.cluster.request("GET", self.path(reference))

    def objects(self, kind: str) -> list[Json]:
        return list(self.cluster.read(self.path(kind))["items"])

    def edit(self, reference: str, **spec: object) -> Json | None:
        return self.cluster.request("PATCH", self.path(reference), {"spec": spec})

    def delete(self, reference: str) -> None:
        self.cluster.request("DELETE", self.path(reference), {"propagationPolicy": "Background"})

    def status(self, reference: str) -> Json:
        return dict(self.cluster.read(self.path(reference))["status"])

    def wait(
        self, reference: str, condition: str, reason: str | None = None, *, status: str = "True", timeout: float = 90
    ) -> Json:
        """Waits until the condition has this status and reason for the current spec, and returns it."""

        def reached() -> Json:
            obj = self.cluster.read(self.path(reference))
            conditions: dict[str, Json] = {item["type"]: item for item in obj["status"].get("conditions", ())}
            current = obj["status"]["observedGeneration"] == obj["metadata"]["generation"]
            item = conditions.get(condition, {})
            assert current, obj["status"]
            assert (item.get("status"), item.get("reason")) == (status, reason or item.get("reason")), obj["status"]
            return item

        return eventually(reached, timeout=timeout, what=f"{reference} {condition}={status} {reason or ''}")

    def pending(self, reference: str, condition: str | None = None) -> Json:
        """Waits until the object has a pending approval, and returns that condition."""

        def requested() -> Json | None:
            conditions = self.status(reference)["conditions"]
            return next((c for c in conditions if c["status"] == "Unknown" and condition in (None, c["type"])), None)

        return eventually(requested, what=f"an approval on {reference}")

    def patch_status(self, reference: str, operations: list[Json], *, user: str | None = None) -> Json | None:
        headers = {"Content-Type": "application/json-patch+json"} | ({"Impersonate-User": user} if user else {})
        return self.cluster.request("PATCH", f"{self.path(reference)}/status", operations, **headers)

    def decide(
        self,
        reference: str,
        approve: bool = True,
        *,
        condition: str | None = None,
        user: str | None = None,
        **fields: str,
    ) -> Json:
        """Writes a decision as `kubectl patch` would. `fields` override those of a valid one."""
        request = self.pending(reference, condition)
        verdict = {"status": "True", "reason": "Approved"} if approve else {"status": "False", "reason": "Rejected"}
        decision = request | verdict | {"decidedBy": user or self.cluster.user} | fields

        def written() -> Json | None:
            path = f"/status/conditions/{self.status(reference)['conditions'].index(request)}"
            operations: list[Json] = [
                *({"op": "test", "path": f"{path}/{key}", "value": request[key]} for key in ("request", "status")),
                {"op": "replace", "path": path, "value": decision},
            ]
            try:
                return self.patch_status(reference, operations, user=user)
            except Refused as refusal:
                if "rejected our request" not in str(refusal):  # a `test` failed: the condition has a new index
                    raise
                return None

        eventually(written)
        return decision

    def send(
        self, reference: str, verb: str, text: str | None = None, *, user: str | None = None, **fields: str
    ) -> None:
        """Adds an item to the object's inbox."""
        item = {"id": str(uuid4()), "by": user or self.cluster.user, "verb": verb} | ({"text": text} if text else {})
        self.patch_status(reference, [{"op": "add", "path": "/status/inbox/-", "value": item | fields}], user=user)

    def adopt(self, *options: str) -> str:
        return Plugin(self)("adopt", *options)

    def bind(self, user: str, role: str) -> str:
        """Gives a user one of the chart's roles in this namespace, and returns the user."""
        self.kubectl("create", "rolebinding", f"{user}-{role}", f"--clusterrole=kubefirm-{role}", f"--user={user}")
        eventually(lambda: "kubefirm.io" in self.kubectl("auth", "can-i", "--list", f"--as={user}"))
        return user

    def events(self, name: str) -> dict[str, str]:
        """The messages of an object's Kubernetes Events, by reason."""
        events = (event for event in self.objects("event") if event["involvedObject"]["name"] == name)
        return {event["reason"]: event["message"] for event in events}

    def rows(self, table: str, where: str = "true", *parameters: object, order: str = "created_at") -> list[Row]:
        own = "company_id = (select id from companies where namespace = %s)"
        query = f"select * from {table} where {own} and {where} order by {order}"
        return self.cluster.sql(query, self.namespace, *parameters)

    def runs(self, issue: str | None = None) -> list[Row]:
        if issue is None:
            return self.rows("heartbeat_runs")
        return self.rows("heartbeat_runs", "issue_id in (select id from issues where slug = %s)", issue)

    def running(self, issue: str) -> Row:
        """Waits until the Issue has a running run, and returns it."""
        return eventually(lambda: [run for run in self.runs(issue) if run["status"] == "running"])[0]

    def token(self, issue: str) -> str:
        """The token of an Issue's live run. Its agent must be a `token_holder`."""
        run = self.running(issue)

        def read_token() -> str | None:
            try:
                return self.kubectl("exec", f"job/{run['job_name']}", "-c", "agent", "--", "cat", "/tmp/token").strip()
            except Refused:
                return None

        return eventually(read_token)

    def caller(self, issue: str) -> Caller:
        return Caller(self.cluster, self.token(issue))

    def webhook(self, trigger: str, token: str) -> tuple[Caller, str]:
        """Waits until the gateway serves a trigger's webhook, and returns a caller and the path."""
        caller, path = Caller(self.cluster, token), f"/hooks/{self.namespace}/{trigger}"
        eventually(lambda: caller.send(path, alert(status="resolved")).status == 200, what=path)
        return caller, path

    def finish(self, issue: str) -> None:
        """Lets the run of a `token_holder` complete."""
        self.token(issue)
        # The container may exit before kubectl gets the command's result.
        with suppress(Refused):
            self.kubectl("exec", f"job/{self.running(issue)['job_name']}", "-c", "agent", "--", "touch", "/tmp/done")

    def ended(self, issue: str, count: int = 1) -> list[Row]:
        """Waits until `count` of the Issue's runs have ended, and returns all its runs."""
        eventually(lambda: self.runs(issue)[count - 1]["completed_at"], what=f"run {count} of {issue} to end")
        return self.runs(issue)

    def requeue(self, kind: Literal["Company", "Agent", "Issue"] = "Company", name: str = "-") -> None:
        """Makes the controller reconcile now, such as after a test has changed the clock."""
        self.cluster.sql("select pg_notify(%s, %s)", CHANGES, f"{self.namespace} {kind} {name}")

    def tick(self, agent: str, ago: str = "1 second") -> None:
        """Makes a scheduled agent's next tick due, and returns once it has fired."""
        eventually(lambda: self.rows("agents", "slug = %s and ticks is not null", agent))
        self.cluster.sql(
            """update agents set ticks = jsonb_set(ticks, '{next}', to_jsonb(clock() - %s::interval))
               where slug = %s and company_id = (select id from companies where namespace = %s for no key update)""",
            *(ago, agent, self.namespace),
        )
        self.requeue("Agent", agent)
        eventually(lambda: self.rows("agents", "slug = %s and (ticks ->> 'next')::timestamptz > clock()", agent))

    def cost_events(self) -> list[Row]:
        """Waits for calls in flight first, because a reply is sent before its cost is written."""
        eventually(lambda: not self.rows("holds", order="deadline"), what="the holds to be settled")
        return self.rows("cost_events")

    def ledger(self) -> Decimal:
        """What Kubefirm says that the company has spent."""
        return sum((event["amount_usd"] for event in self.cost_events()), Decimal(0))

    def bill(self) -> Decimal:
        """What the stand-in provider says that the company has spent, with both its keys."""
        return self.cluster.bill(self.key)["totalUSD"] + self.cluster.bill(self.backup_key)["totalUSD"]

    def provider_outage(self, fault: str = "down", **settings: float) -> AbstractContextManager[None]:
        """An outage of each of the company's providers except `backup_provider`, until the block ends."""
        return self.cluster.provider_outage(self.key, fault, **settings)
