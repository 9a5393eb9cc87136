"""What is known of each run's pod: from the watch if it has told, otherwise from the API server."""

from collections.abc import Callable, Iterable
from uuid import UUID

from kubefirm.api.names import RUN_LABEL
from kubefirm.kube.client import EVENTS, JOBS, PODS, Kube, Object
from kubefirm.rules import pods
from kubefirm.rules.facts import Run
from kubefirm.rules.pods import Reading


class Pods:
    def __init__(self, kube: Kube, on_news: Callable[[str, UUID], None]) -> None:
        self._kube, self._on_news = kube, on_news
        self._readings: dict[tuple[str, UUID], dict[str | None, Reading]] = {}

    def put(self, pod: Object, *, deleted: bool) -> None:
        try:
            key = (pod["metadata"]["namespace"], UUID(pod["metadata"]["labels"][RUN_LABEL]))
        except (KeyError, ValueError):
            return
        reading, known = pods.read(pod, deleted=deleted), self._readings.setdefault(key, {})
        if reading != known.get(reading.uid):
            known[reading.uid] = reading
            self._on_news(*key)

    def forget(self, namespace: str, run_ids: Iterable[UUID]) -> None:
        for run_id in run_ids:
            self._readings.pop((namespace, run_id), None)

    def forget_all(self) -> None:
        """A watch can miss a deletion."""
        self._readings.clear()

    async def of(self, namespace: str, run: Run) -> Reading:
        if known := _own(run, self._readings.get((namespace, run.id), {}).values()):
            return known
        job = await self._kube.get(JOBS, namespace, run.job_name or "")
        if job is None:
            return pods.GONE
        had_pods = any(job.get("status", {}).get(count) for count in ("active", "failed", "succeeded"))
        if had_pods or run.started_at:
            listed = self._kube.list(PODS, namespace, labelSelector=f"{RUN_LABEL}={run.id}")
            return _own(run, [pods.read(pod) async for pod in listed]) or pods.GONE
        if not job.get("status"):  # the Job controller has not come to it yet
            return Reading()
        # A Job whose pod is refused, as by a full ResourceQuota, says so in an Event and nowhere else.
        selector = f"involvedObject.uid={job['metadata']['uid']},reason=FailedCreate"
        refusals = [event["message"] async for event in self._kube.list(EVENTS, namespace, fieldSelector=selector)]
        return Reading(wait=pods.held_up("PodForbidden", refusals[0]) if refusals else None)


def _own(run: Run, readings: Iterable[Reading]) -> Reading | None:
    return next((r for r in readings if r.job == run.job_name and run.pod_uid in (None, r.uid)), None)
