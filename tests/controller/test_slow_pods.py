"""A run whose pod is slow to start: the real run reconciler and executor, with pods and Events that the test makes."""

from datetime import timedelta
from types import SimpleNamespace

import pytest

from kubefirm.api.names import RUN_LABEL
from kubefirm.controller.execution.jobs import JobExecutor
from kubefirm.controller.execution.pod_cache import PodCache
from kubefirm.controller.execution.runs import RunReconciler
from kubefirm.kube.client import EVENTS
from kubefirm.rules.work.pods import CONTAINER
from tests.controller.world import CLUSTER, ManualQueue

ISSUE = "issue/work"


class Pod:
    """The pod of the Issue's run, and the API server for its Events."""

    def __init__(self, world, run):
        self._world, self._run, self._created_at = world, run, world.now
        self.events, self.lists = [], 0
        self._pods = PodCache(self)
        settings = SimpleNamespace(runs=SimpleNamespace(job_ttl="1h"))
        executor = JobExecutor(self, world.database, world.cache, self._pods, settings, None)
        self._runs = ManualQueue(
            world, RunReconciler(world.database, executor, CLUSTER, start_deadline=timedelta(minutes=10))
        )
        self._pods.on_change = self._runs.add

    async def list(self, resource, namespace, **selectors):
        assert (resource, selectors) == (EVENTS, {"fieldSelector": "involvedObject.uid=pod"})
        self.lists += 1
        for event in self.events:
            yield event

    def becomes(self, **state):
        metadata = {
            "uid": "pod",
            "namespace": self._world.namespace,
            "labels": {RUN_LABEL: str(self._run["id"])},
            "creationTimestamp": self._created_at.isoformat(),
            "ownerReferences": [{"kind": "Job", "name": self._run["job_name"], "controller": True}],
        }
        status = {"containerStatuses": [{"name": CONTAINER, "image": "any", "state": state}]}
        self._pods.put({"metadata": metadata, "status": status}, deleted=False)

    async def reason_after(self, seconds):
        for _ in range(seconds):
            await self._runs.step()
            await self._world.wait(seconds=1)
        self._world.enqueue(self._world.namespace, "Issue", "work")  # as the notification would
        await self._world.reconciles.step()
        await self._world.writes.step()
        return self._world.conditions(ISSUE)["Waiting"]


@pytest.fixture
async def pod(world):
    world.apply(ISSUE, assignee="worker")
    await world.settle()
    (run,) = await world.runs("work")
    await world.database.fetch("update heartbeat_runs set job_created = true where id = %(id)s", id=run["id"])
    pod = Pod(world, run)
    pod.becomes(waiting={"reason": "ContainerCreating"})
    return pod


async def test_a_fast_start_reads_no_events_and_shows_no_wait(world, pod):
    assert await pod.reason_after(8) == "Running"
    pod.becomes(running={"startedAt": world.now.isoformat()})
    assert await pod.reason_after(8) == "Running"
    await world.start("work")
    assert (await pod.reason_after(40), pod.lists) == ("Running", 0)


async def test_a_cause_that_only_an_event_gives_is_shown_until_the_pod_runs(world, pod):
    assert await pod.reason_after(12) == "Running"

    pod.events.append({"type": "Warning", "reason": "FailedMount", "message": 'configmap "gate" not found'})
    assert await pod.reason_after(17) == "FailedMount"
    assert "gate" in str(world.status(ISSUE))

    pod.becomes(running={"startedAt": world.now.isoformat()})
    assert await pod.reason_after(1) == "Running"


async def test_a_runner_that_gets_no_brief_waits_for_the_gateway(world, pod):
    pod.becomes(running={"startedAt": world.now.isoformat()})
    assert await pod.reason_after(12) == "GatewayUnreachable"

    await world.start("work")
    assert (await pod.reason_after(1), pod.lists) == ("Running", 0)
