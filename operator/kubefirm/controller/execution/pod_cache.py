"""The state of each run's pod: from the watch if it has reported the pod, and otherwise from the API server."""

from collections.abc import Callable, Iterable
from uuid import UUID

from kubefirm.api.names import RUN_LABEL
from kubefirm.kube.client import EVENTS, JOBS, PODS, Kube, Object
from kubefirm.rules.entities import Run
from kubefirm.rules.work import pods
from kubefirm.rules.work.pods import PodState


class PodCache:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self.on_change: Callable[[str, UUID], None] = lambda *_: None
        self._states: dict[tuple[str, UUID], dict[str | None, PodState]] = {}

    def put(self, pod: Object, *, deleted: bool) -> None:
        try:
            key = (pod["metadata"]["namespace"], UUID(pod["metadata"]["labels"][RUN_LABEL]))
        except (KeyError, ValueError):
            return
        state, known = pods.read(pod, deleted=deleted), self._states.setdefault(key, {})
        if state != known.get(state.uid):
            known[state.uid] = state
            self.on_change(*key)

    def forget(self, namespace: str, run_ids: Iterable[UUID]) -> None:
        for run_id in run_ids:
            self._states.pop((namespace, run_id), None)

    def forget_all(self) -> None:
        """A watch can miss a deletion."""
        self._states.clear()

    async def of(self, namespace: str, run: Run) -> PodState:
        if known := _own(run, self._states.get((namespace, run.id), {}).values()):
            return known
        job = await self._kube.get(JOBS, namespace, run.job_name or "")
        if job is None:
            return pods.GONE
        had_pods = any(job.get("status", {}).get(count) for count in ("active", "failed", "succeeded"))
        if had_pods or run.started_at:
            listed = self._kube.list(PODS, namespace, labelSelector=f"{RUN_LABEL}={run.id}")
            return _own(run, [pods.read(pod) async for pod in listed]) or pods.GONE
        if not job.get("status"):  # the Job controller has not come to it yet
            return PodState()
        # A Job whose pod is refused, as by a full ResourceQuota, says so in an Event and nowhere else.
        selector = f"involvedObject.uid={job['metadata']['uid']},reason=FailedCreate"
        refusals = [event["message"] async for event in self._kube.list(EVENTS, namespace, fieldSelector=selector)]
        return PodState(wait=pods.pod_wait("PodForbidden", refusals[0]) if refusals else None)

    async def events(self, namespace: str, pod_uid: str) -> list[Object]:
        listed = self._kube.list(EVENTS, namespace, fieldSelector=f"involvedObject.uid={pod_uid}")
        return [event async for event in listed]


def _own(run: Run, states: Iterable[PodState]) -> PodState | None:
    return next((r for r in states if r.job == run.job_name and run.pod_uid in (None, r.uid)), None)
