"""Gets each run a pod, ends the run if its pod fails or is late, and releases the pod afterwards."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Protocol
from uuid import UUID

from kubefirm.api.agent import AgentSpec
from kubefirm.controller.runtime.queue import WorkQueue
from kubefirm.rules.entities import Run
from kubefirm.rules.waits import Wait
from kubefirm.rules.work import pods
from kubefirm.rules.work.results import Result
from kubefirm.store import bindings
from kubefirm.store.database import Database
from kubefirm.store.work import agents, runs
from kubefirm.usecases.end_run import end_run

# No watch reports on a run that has no pod, or on the Events of a pod that is slow to start. So those are polled.
FIRST_POLL = timedelta(seconds=4)
# When a company starts many Jobs, their pods come slowly, and polling each at once would slow them further.
BETWEEN_POLLS = timedelta(milliseconds=100)
LATEST_POLL = timedelta(minutes=2)
# In the queue, this stands for the runs that have a pod but no row since an adoption.
UNKNOWN_RUNS = UUID(int=0)


class Executor(Protocol):
    """Gives a run its pod. Every method can be called again after a crash, with the same outcome."""

    async def start(self, namespace: str, run: Run, spec: AgentSpec) -> pods.PodState | None:
        """None once a pod has been requested. Otherwise, why there is none."""

    async def observe(self, namespace: str, run: Run, *, now: datetime) -> pods.PodState: ...

    async def release(self, namespace: str, run: Run, *, now: datetime) -> datetime | None:
        """Gives up the pod of a run that has ended. If it is too early for that, returns when to call again."""

    async def stop_unknown(self, namespace: str) -> None:
        """Stops the pods whose runs the database does not have, as after the restore of a backup."""

    def forget(self, namespace: str, run_ids: Iterable[UUID]) -> None: ...


@dataclass
class Observations:
    """What a batch learns from Kubernetes. It is stored in one transaction."""

    namespace: str
    now: datetime
    created: list[UUID] = field(default_factory=list)
    released: list[UUID] = field(default_factory=list)
    results: dict[UUID, Result] = field(default_factory=dict)
    waits: list[tuple[Run, Wait | None]] = field(default_factory=list)


class RunReconciler:
    def __init__(self, database: Database, executor: Executor, cluster_uid: str, *, start_deadline: timedelta) -> None:
        self._database, self._executor = database, executor
        self._cluster_uid, self._start_deadline = cluster_uid, start_deadline
        self._last_poll: dict[str, datetime] = {}
        self.on_release: Callable[[str, UUID], None] = lambda *_: None
        self.queue: WorkQueue[UUID] = WorkQueue("runs", self._reconcile, batch=32)

    async def _reconcile(self, namespace: str, ids: Sequence[UUID]) -> None:
        if UNKNOWN_RUNS in ids:
            await self._executor.stop_unknown(namespace)
        company_id = await bindings.company_here(self._database, namespace, self._cluster_uid)
        if company_id is None:
            self._executor.forget(namespace, ids)
            return
        async with self._database.transaction(company_id, lock=False) as tx:
            loaded = [run for run in await runs.load(tx, ids) if not run.job_released]
            revisions = {(run.agent_id, run.agent_version) for run in loaded if run.live and not run.job_created}
            specs = await agents.revisions(tx, revisions)
        found = Observations(namespace, tx.now)
        await self.queue.each(
            namespace,
            {run.id: self._step(run, specs.get((run.agent_id, run.agent_version)), found) for run in loaded},
        )
        if found.created or found.released or found.results or found.waits:
            async with self._database.transaction(company_id) as tx:
                await runs.mark_job(tx, found.created, "job_created")
                await runs.mark_job(tx, found.released, "job_released")
                for run, wait in found.waits:
                    await runs.set_wait(tx, run, wait)
                for run_id, result in found.results.items():
                    await end_run(tx, run_id, result)
        for run_id in found.released:
            self.on_release(namespace, run_id)
        self._executor.forget(namespace, (set(ids) - {run.id for run in loaded}) | set(found.released))

    async def _step(self, run: Run, spec: AgentSpec | None, found: Observations) -> None:
        if not run.live:
            if again := await self._executor.release(found.namespace, run, now=found.now):
                self._requeue(run, found, at=again)
            else:
                found.released.append(run.id)
            return
        if spec is None or run.job_created:
            state = await self._executor.observe(found.namespace, run, now=found.now)
        elif obstacle := await self._executor.start(found.namespace, run, spec):
            state = obstacle
        else:
            state = pods.PodState()
            found.created.append(run.id)

        start_deadline = run.created_at + self._start_deadline
        if result := pods.verdict(run, state, start_deadline=start_deadline, now=found.now):
            found.results[run.id] = result
            return
        if run.status == "pending" and state.wait != run.wait:
            found.waits.append((run, state.wait))
        deadline = run.deadline or start_deadline
        self._requeue(run, found, at=min(deadline, self._next_look(run, state, found) or deadline))

    def _next_look(self, run: Run, state: pods.PodState, found: Observations) -> datetime | None:
        """None if the watch will report whatever happens next."""
        if state.uid is None or state.from_events:
            return self._next_poll(run, found)
        return pods.slow_at(run, state)

    def _next_poll(self, run: Run, found: Observations) -> datetime:
        backoff = min(max(FIRST_POLL, (found.now - run.created_at) / 2), 4 * FIRST_POLL)
        slot = min(self._last_poll.get(found.namespace, found.now) + BETWEEN_POLLS, found.now + LATEST_POLL)
        self._last_poll[found.namespace] = max(slot, found.now)
        return max(found.now + backoff, slot)

    def _requeue(self, run: Run, found: Observations, *, at: datetime) -> None:
        self.queue.add(found.namespace, run.id, after=(at - found.now).total_seconds())
