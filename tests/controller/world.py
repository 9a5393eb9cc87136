"""The real reconciler, status writer and sweep on real Postgres, one step at a time and in virtual time.

There are no Jobs: a test starts and ends runs as the gateway would.
"""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from uuid import uuid4

from kubefirm.api.kinds import KINDS
from kubefirm.api.platform import Platform, RunDefaults
from kubefirm.controller.execution.pod_cache import PodCache
from kubefirm.controller.reconcile.bindings import Locations
from kubefirm.controller.reconcile.generated_objects import GeneratedObjects
from kubefirm.controller.reconcile.reconciler import Reconciler
from kubefirm.controller.reconcile.service_accounts import ServiceAccounts
from kubefirm.controller.runtime.admission_policy import AdmissionPolicy
from kubefirm.controller.runtime.cache import Cache
from kubefirm.controller.runtime.secrets import SecretDirectory
from kubefirm.controller.runtime.status_writer import StatusWriter
from kubefirm.controller.runtime.sweep import Sweeper
from kubefirm.rules.approvals import requests
from kubefirm.rules.work.results import Result
from kubefirm.settings import ControllerSettings
from kubefirm.store.approvals import requests as approval_rows
from kubefirm.store.database import CHANGES
from kubefirm.store.work import companies, runs
from kubefirm.usecases.end_run import end_run
from kubefirm.usecases.start_run import start_run
from tests.controller.apiserver import ApiServer, merged

CLUSTER = "cluster"
# It moves at each reading, since rows are ordered by it.
VIRTUAL_CLOCK = """
    create sequence microseconds;
    create or replace function clock() returns timestamptz language sql volatile
        return to_timestamp(0) + nextval('microseconds') * interval '1 microsecond'"""
MINIMAL_SPECS = {
    "Company": {"monthlyBudgetUSD": 100},
    "Agent": {"role": "Tester", "adapter": {"type": "shell", "command": "true"}},
    "Issue": {"title": "Work"},
}


def key(reference):
    kind, name = reference.split("/")
    return KINDS[kind.capitalize()], name


class ManualQueue:
    """In place of a part's WorkQueue. It works only when told to, and lets errors through."""

    def __init__(self, world, part):
        self._world, self._work, part.queue = world, part.queue._work, self
        self.waiting, self.timers = {}, {}

    def add(self, namespace, item, *, after=0):
        if after > 0:
            due = self._world.now + timedelta(seconds=after)
            self.timers[item] = min(due, self.timers.get(item, due))
        else:
            self.waiting[item] = None

    add_low_priority = add

    def debounce(self, namespace, item):
        self.add(namespace, item, after=1)

    async def each(self, namespace, work):
        for job in work.values():
            await job

    async def step(self, batch=200):
        for item in [item for item, due in self.timers.items() if due <= self._world.now]:
            del self.timers[item]
            self.waiting[item] = None
        if items := list(self.waiting)[:batch]:
            self.waiting = dict.fromkeys(list(self.waiting)[batch:])
            await self._work(self._world.namespace, items)
        return bool(items)


class Gateway:
    """In place of the session with the gateway, for which every Secret has the key `key`."""

    unavailable = False

    @asynccontextmanager
    async def get(self, path, **_):
        if self.unavailable:
            raise TimeoutError
        yield self

    async def json(self):
        return {"keys": ["key"]}


class World:
    def __init__(self, database):
        self.database, self.namespace = database, uuid4().hex
        self.api, self.gateway = ApiServer(self.namespace), Gateway()
        self.platform = Platform()
        self.now = datetime(2026, 6, 15, 12, tzinfo=UTC)

    async def restart(self):
        """A controller that knows nothing yet."""
        api, database, cache = self.api, self.database, Cache()
        settings = ControllerSettings(
            database_uri="",
            namespace="kubefirm",
            gateway_url="",
            runs=RunDefaults.model_construct(),
            namespaces=[self.namespace],
            platform=self.platform,
        )
        writer, generated, policy = (
            StatusWriter(api, cache),
            GeneratedObjects(api, database, cache, CLUSTER),
            AdmissionPolicy(api),
        )
        reconciler = Reconciler(
            settings=settings,
            database=database,
            time_zones=frozenset({"UTC"}),
            cache=cache,
            locations=Locations(api, CLUSTER),
            directory=SecretDirectory(self.gateway),
            writer=writer,
            runs=SimpleNamespace(queue=SimpleNamespace(add=lambda *_: None, debounce=lambda *_: None)),
            generated=generated,
            policy=policy,
        )
        self.reconciles, self.writes, self.generated = (
            ManualQueue(self, part) for part in (reconciler, writer, generated)
        )
        self.enqueue = cache.on_change = reconciler.enqueue
        accounts = ServiceAccounts(api, cache)
        sweeper = Sweeper(api, database, cache, PodCache(api), reconciler, accounts, namespaces=[self.namespace])
        self.sweep = sweeper._sweep
        self.cache = api.watcher = cache
        await policy.refresh()
        await self.sweep()

    async def wait(self, **span):
        self.now += timedelta(**span)
        await self.database.fetch("select setval('microseconds', %(at)s)", at=int(self.now.timestamp() * 10**6))

    async def settle(self, *, batch=200):
        """Works until nothing is due, with time for the timers that debounce status writes."""
        for _ in range(3):
            for _ in range(200):
                if not any([await queue.step(batch) for queue in (self.reconciles, self.writes, self.generated)]):
                    break
            else:
                raise AssertionError(f"the queues do not drain: {list(self.reconciles.waiting)}")
            await self.wait(seconds=1)

    # What people do.

    def apply(self, reference, **spec):
        """Creates the object, or changes these fields of it."""
        kind, name = key(reference)
        old = self.api.objects.get((kind, name), {"spec": MINIMAL_SPECS[kind.name]})
        self.api.write(kind, name, spec=merged(old["spec"], spec))

    def delete(self, reference):
        self.api.remove(*key(reference))

    def say(self, reference, verb, **item):
        status = self.status(reference)
        inbox = [*status.get("inbox", ()), {"id": uuid4().hex, "by": "ada", "verb": verb, **item}]
        self.api.write(*key(reference), status=status | {"inbox": inbox})

    def decide(self, reference, verdict="True"):
        """On all that is pending there."""
        status, decision = self.status(reference), {"status": verdict, "decidedBy": "ada"}
        conditions = [c | decision if c["status"] == "Unknown" else c for c in status.get("conditions", ())]
        self.api.write(*key(reference), status=status | {"conditions": conditions})

    # What the gateway does.

    async def _in_run(self, issue, act):
        async with self.database.transaction(await companies.id_in(self.database, self.namespace)) as tx:
            (run,) = await runs.load(tx, [run["id"] for run in await self.runs(issue) if not run["completed_at"]])
            if run.status == "pending":
                await start_run(tx, run, pod_uid="pod", limit=timedelta(hours=1), brief={})
            await act(tx, run)
        for channel, kind, name in tx.hints:
            self.enqueue(self.namespace, kind, name, urgent=channel == CHANGES)

    async def start(self, issue):
        await self._in_run(issue, lambda tx, run: asyncio.sleep(0))

    async def finish(self, issue, outcome="completed", **result):
        await self._in_run(issue, lambda tx, run: end_run(tx, run.id, Result(outcome=outcome, **result)))

    async def spend(self, issue, usd, *, platform=False, estimated=False):
        """Returns the id of the cost event."""
        event = uuid4()

        async def book(tx, run):
            cost = {"id": event, "input_tokens": 0, "output_tokens": 0, "amount_usd": usd, "prices": {}}
            hold = cost | {"run_id": run.id, "model": "small", "platform": platform}
            await tx.each("select hold_calls(%(company)s, %(rows)s)", [hold])
            await tx.each(
                "select settle_calls(%(company)s, %(rows)s)", [cost | {"billed": True, "estimated": estimated}]
            )

        await self._in_run(issue, book)
        return event

    async def ask(self, issue, reason):
        """The agent asks for leave to do something by itself."""

        def insert(tx, run):
            about = {"subject": ("Issue", issue), "target": None, "by": run.agent, "run_id": run.id}
            return approval_rows.insert(tx, [requests.new("tool_call", {"reason": reason}, **about)])

        await self._in_run(issue, insert)

    # What can be seen.

    def status(self, reference):
        return self.api.objects[key(reference)]["status"]

    def conditions(self, reference):
        return {condition["type"]: condition["reason"] for condition in self.status(reference)["conditions"]}

    def reason(self, reference):
        return self.conditions(reference)["Ready"]

    async def rows(self, table, order="created_at"):
        sql = f"select * from {table} where company_id = company_in(%(namespace)s) order by {order}"
        return await self.database.fetch(sql, namespace=self.namespace)

    async def activity(self, action):
        return [entry for entry in await self.rows("activity_log", "position") if entry["action"].endswith(action)]

    async def answers(self):
        return [entry["after"]["message"] for entry in await self.activity(".request_answered")]

    def message(self, reference):
        return self.status(reference)["conditions"][0]["message"]

    async def runs(self, issue):
        ids = {row["id"] for row in await self.rows("issues") if row["slug"] == issue}
        return [run for run in await self.rows("heartbeat_runs") if run["issue_id"] in ids]
