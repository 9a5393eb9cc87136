"""The executor that gives each run a Job of its own."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from kubefirm import tls
from kubefirm.api.agent import AgentSpec
from kubefirm.api.fields import span
from kubefirm.api.kinds import AGENT
from kubefirm.api.names import RUN_LABEL
from kubefirm.controller.execution import job_manifest
from kubefirm.controller.execution.pod_cache import PodCache
from kubefirm.controller.runtime.cache import Cache
from kubefirm.kube.client import JOBS, ApiError, Conflict, Kube, NotFound
from kubefirm.rules.entities import Run
from kubefirm.rules.work import pods
from kubefirm.rules.work.pods import PodState
from kubefirm.rules.work.results import failure
from kubefirm.settings import ControllerSettings
from kubefirm.store.database import Database
from kubefirm.store.work import runs

# A pod that outlives its run by this much is stuck, as with a sidecar that never exits.
EXIT_TIMEOUT = timedelta(seconds=15)


class JobExecutor:
    def __init__(
        self,
        kube: Kube,
        database: Database,
        cache: Cache,
        pods: PodCache,
        settings: ControllerSettings,
        trust: tls.Context | None,
    ) -> None:
        self._kube, self._database, self._cache, self._pods = kube, database, cache, pods
        self._settings, self._trust = settings, trust
        self.forget = pods.forget
        self._ttl = {"ttlSecondsAfterFinished": int(span(settings.runs.job_ttl).total_seconds())}

    async def start(self, namespace: str, run: Run, spec: AgentSpec) -> PodState | None:
        """The Job's name comes from the run's id, so there is one Job however often this is tried."""
        agent = self._cache.get(AGENT, namespace, run.agent)
        if agent is None:  # its deletion is about to cancel the run
            return PodState()
        job = job_manifest.job(
            run,
            spec,
            agent_uid=agent.uid,
            defaults=self._settings.runs,
            gateway_url=self._settings.gateway_url,
            gateway_ca=self._trust.certificates if self._trust else None,
        )
        try:
            await self._kube.create(JOBS, namespace, job)
        except Conflict:
            self._pods.on_change(namespace, run.id)  # created before a crash, so its pod may have changed unseen
        except ApiError as error:
            if error.status in (400, 413, 422):
                return PodState(result=failure("PodRejected", str(error), permanent=True))
            if error.status in (403, 404):
                return PodState(wait=pods.pod_wait("JobForbidden", str(error)))
            raise
        return None

    async def observe(self, namespace: str, run: Run, *, now: datetime) -> PodState:
        state = await self._pods.of(namespace, run)
        slow_at = pods.slow_at(run, state)
        if state.uid is None or slow_at is None or now < slow_at:
            return state
        if state.running_since:
            return replace(state, wait=pods.NO_BRIEF)
        events = await self._pods.events(namespace, state.uid)
        return replace(state, wait=pods.wait_from_events(events, age=now - slow_at + pods.SLOW), from_events=True)

    async def release(self, namespace: str, run: Run, *, now: datetime) -> datetime | None:
        """The Job gets its TTL only now: until the run has ended, its pod may have the only copy of the result."""
        if run.job_name is None or run.completed_at is None:
            return None
        state = await self._pods.of(namespace, run)
        exiting = run.started_at and run.reason != "Cancelled" and state.uid and not state.deleted
        if state.finished and not state.deleted:
            with suppress(NotFound):
                await self._kube.merge(JOBS, namespace, run.job_name, {"spec": self._ttl})
        elif exiting and now < run.completed_at + EXIT_TIMEOUT:
            return run.completed_at + EXIT_TIMEOUT
        else:
            await self._kube.delete(JOBS, namespace, run.job_name)
        return None

    async def stop_unknown(self, namespace: str) -> None:
        listed = self._kube.list(JOBS, namespace, labelSelector=RUN_LABEL)
        names = {job["metadata"]["name"] async for job in listed if job["spec"].keys().isdisjoint(self._ttl)}
        for name in names - await runs.known_jobs(self._database, namespace, names):
            with suppress(NotFound):  # the deadline ends a Job that still runs, and leaves a finished one as it is
                await self._kube.merge(JOBS, namespace, name, {"spec": {"activeDeadlineSeconds": 1, **self._ttl}})
