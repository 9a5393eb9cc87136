"""What the state of a run's pod means for the run."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from pydantic import ValidationError

from kubefirm.rules.entities import Run
from kubefirm.rules.text import shorten
from kubefirm.rules.waits import Wait
from kubefirm.rules.work.results import Interruption, Result, failure

CONTAINER = "agent"
QUOTA = "QuotaExceeded"
_PULL_ERRORS = frozenset({"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"})
_STARTING = frozenset({"ContainerCreating", "PodInitializing"})
_PROGRESS = frozenset({"SuccessfulAttachVolume", "Pulling", "Pulled", "Created", "Started"})  # Events
# A step of a pod's start that takes this long is looked into. With no sign of a fault, it is shown only much later.
SLOW, VERY_SLOW = timedelta(seconds=10), timedelta(seconds=30)
NO_BRIEF = Wait(
    reason="GatewayUnreachable",
    message="Its pod is running, but has not got its brief from the gateway. "
    "Check that the gateway is ready, and that no NetworkPolicy keeps the pod from it.",
)


@dataclass(frozen=True, slots=True)
class PodState:
    uid: str | None = None  # None while there is no pod
    job: str | None = None
    result: Result | None = None  # the run is over
    wait: Wait | None = None  # the pod cannot start yet
    finished: bool = False  # all its containers have ended, sidecars too
    deleted: bool = False
    created_at: datetime | None = None
    running_since: datetime | None = None  # of the agent's container
    from_events: bool = False  # `wait` was read from the pod's Events, which no watch reports


POD_DELETED = failure("PodDeleted", "Its pod or its Job was deleted.")
GONE = PodState(result=POD_DELETED, deleted=True)


def job_of(pod: dict[str, Any]) -> str | None:
    owners = pod["metadata"].get("ownerReferences", ())
    return next((owner["name"] for owner in owners if owner["kind"] == "Job" and owner.get("controller")), None)


def read(pod: dict[str, Any], *, deleted: bool = False) -> PodState:
    status = pod.get("status", {})
    deleted = deleted or "deletionTimestamp" in pod["metadata"]
    conditions = {condition["type"]: condition for condition in status.get("conditions", ())}
    containers = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    waiting = [c["state"]["waiting"] | {"image": c["image"]} for c in containers if "waiting" in c["state"]]
    scheduled = conditions.get("PodScheduled", {})
    stuck = [scheduled] if scheduled.get("status") == "False" else waiting
    cause = next((state for state in stuck if state.get("reason") not in _STARTING), None)
    # Only the agent's own container tells how the run went: an injected sidecar may never exit.
    own: dict[str, Any] = next((c["state"] for c in containers if c["name"] == CONTAINER), {})
    exited = own.get("terminated")
    return PodState(
        uid=pod["metadata"]["uid"],
        job=job_of(pod),
        result=_result(status, conditions.get("DisruptionTarget", {}), exited, waiting, deleted=deleted),
        wait=pod_wait(cause.get("reason", "PodPending"), cause.get("message", "")) if cause else None,
        finished=status.get("phase") in ("Succeeded", "Failed"),
        deleted=deleted,
        created_at=_time(pod["metadata"].get("creationTimestamp")),
        running_since=_time(own.get("running", {}).get("startedAt")),
    )


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def slow_at(run: Run, state: PodState) -> datetime | None:
    """When a pod that shows no fault should have started its run. None if there is no such pod."""
    if run.status != "pending" or state.uid is None or state.wait or state.result:
        return None
    return max(run.created_at, state.running_since or state.created_at or run.created_at) + SLOW


def wait_from_events(events: Iterable[dict[str, Any]], *, age: timedelta) -> Wait | None:
    """Why a pod's container has not started. A sandbox or a volume that fails shows in Events and nowhere else."""
    telling = [
        event
        for event in events
        if event.get("reason") in _PROGRESS
        # The pod's own conditions say whether it is still unscheduled.
        or (event.get("type") == "Warning" and event.get("reason") != "FailedScheduling")
    ]
    latest = max(telling, key=_event_order, default={})
    if latest.get("type") == "Warning":
        return pod_wait(latest.get("reason") or "PodPending", latest.get("message", ""))
    if age >= VERY_SLOW:
        return pod_wait("PodPending", f"Its pod has not started yet. {latest.get('message', '')}".strip())
    return None


def _event_order(event: dict[str, Any]) -> tuple[str, bool]:
    """Times are in whole seconds, and within one a fault is taken to be the last."""
    at = (event.get("series") or {}).get("lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    return (at or "")[:19], event.get("type") == "Warning"


def _result(
    status: dict[str, Any],
    disruption: dict[str, Any],
    exited: dict[str, Any] | None,
    waiting: list[dict[str, Any]],
    *,
    deleted: bool,
) -> Result | None:
    if exited and (reported := _reported(exited)):
        return reported
    if disruption.get("status") == "True" or status.get("reason") == "Evicted":
        return failure("Evicted", status.get("message") or disruption.get("message") or "Its pod was evicted.")
    if deleted:
        return POD_DELETED
    if exited:
        return _crash(exited)
    if status.get("phase") == "Failed":
        return failure("PodFailed", status.get("message") or "Its pod failed before the runner started.")
    if pull := next((state for state in waiting if state.get("reason") in _PULL_ERRORS), None):
        return failure("ImagePullFailed", f"Image {pull['image']}: {pull.get('message', pull['reason'])}")
    return None


def verdict(run: Run, state: PodState, *, start_deadline: datetime, now: datetime) -> Result | None:
    """The result that ends a live run, or None if it goes on."""
    overdue = now >= (run.deadline or start_deadline)
    if state.result and not (overdue and state.result == POD_DELETED):
        return state.result
    if not overdue:
        return None
    if run.started_at:
        return failure("Timeout", "It did not end within the Agent's spec.timeout.")
    if state.wait and state.wait.reason in (QUOTA, NO_BRIEF.reason):
        return Interruption(reason=state.wait.reason, message=state.wait.message, back_off=True)
    cause = f"{state.wait.reason}: {state.wait.message}" if state.wait else "`kubectl get events` may say why."
    return failure("StartTimeout", f"Its pod did not start in time. {cause}")


def pod_wait(reason: str, message: str) -> Wait:
    return Wait(reason=QUOTA if "exceeded quota" in message else reason, message=shorten(message, 1000))


def _reported(exited: dict[str, Any]) -> Result | None:
    try:
        return Result.model_validate_json(exited.get("message", ""))
    except ValidationError:
        return None


def _crash(exited: dict[str, Any]) -> Result:
    said = exited.get("message", "").strip()
    if exited.get("reason") == "OOMKilled":
        return failure("OutOfMemory", "It exceeded its memory limit. Raise spec.pod.resources.limits.memory.")
    if exited.get("reason") in ("StartError", "ContainerCannotRun") and "executable file not found" in said:
        message = "The image in spec.pod.image has no python3 on its PATH. The runner needs Python 3.9 or later."
        return failure("ImageUnfit", message, permanent=True)
    return failure("RunnerCrashed", f"The runner exited with code {exited.get('exitCode')} and no result. {said}")
