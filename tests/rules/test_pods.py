"""What a pod's state means for its run."""

from datetime import timedelta

import pytest

from kubefirm.rules.work import pods
from kubefirm.rules.work.results import Interruption, final_result
from tests.builders import NOW, run

RUNNING = {"running": {}}
REPORTED = {"terminated": {"exitCode": 0, "message": '{"outcome": "completed"}'}}
UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/1 nodes"}


def read(state=None, *, sidecar=None, deleted=False, **status):
    states = {"mesh": sidecar, pods.CONTAINER: state}
    containers = [{"name": name, "image": "mine:1", "state": state} for name, state in states.items() if state]
    return pods.read({"metadata": {"uid": "u"}, "status": {"containerStatuses": containers, **status}}, deleted=deleted)


def exited(**fields):
    return {"terminated": {"exitCode": 137, **fields}}


@pytest.mark.parametrize(
    ("state", "ending", "wait"),
    [
        (read(), None, None),
        (read({"waiting": {"reason": "ContainerCreating"}}), None, None),
        (read(conditions=[UNSCHEDULABLE]), None, "Unschedulable"),
        (read({"waiting": {"reason": "CreateContainerConfigError"}}), None, "CreateContainerConfigError"),
        (read({"waiting": {"reason": "ErrImagePull"}}), "ImagePullFailed", "ErrImagePull"),
        (read(RUNNING, sidecar=exited()), None, None),
        (read(REPORTED, sidecar=RUNNING), "completed", None),
        (read(REPORTED, deleted=True), "completed", None),
        (read(RUNNING, deleted=True), "PodDeleted", None),
        (read(exited(), reason="Evicted"), "Evicted", None),
        (read(RUNNING, deleted=True, conditions=[{"type": "DisruptionTarget", "status": "True"}]), "Evicted", None),
        (read(exited(reason="OOMKilled")), "OutOfMemory", None),
        (read(exited(reason="StartError", message='"python3": executable file not found')), "ImageUnfit", None),
        (read(exited(exitCode=0)), "RunnerCrashed", None),
        (read(exited(message='{"outcome": "compl')), "RunnerCrashed", None),
        (read(exited(message='{"outcome": "completed", "costUSD": "-1"}')), "RunnerCrashed", None),
        (read(phase="Failed"), "PodFailed", None),
    ],
)
def test_reading_a_pod(state, ending, wait):
    result = state.result
    assert (result and (result.reason if result.outcome == "failed" else result.outcome)) == ending
    assert (state.wait and state.wait.reason) == wait


@pytest.mark.parametrize(
    ("subject", "state", "reason"),
    [
        (run(deadline=NOW + timedelta(seconds=1)), read(RUNNING), None),
        (run(deadline=NOW), read(RUNNING), "Timeout"),
        (run(deadline=NOW), pods.GONE, "Timeout"),
        (run(deadline=NOW), read(exited(reason="OOMKilled")), "OutOfMemory"),
        (run(status="pending"), read(conditions=[UNSCHEDULABLE]), "StartTimeout"),
    ],
)
def test_deadlines_end_a_run(subject, state, reason):
    result = pods.verdict(subject, state, start_deadline=NOW, now=NOW)
    assert (result and result.reason) == reason


def test_waiting_for_quota_uses_no_attempt():
    state = pods.PodState(wait=pods.pod_wait("FailedCreate", "pods is forbidden: exceeded quota: team"))
    result = pods.verdict(run(status="pending"), state, start_deadline=NOW, now=NOW)
    assert isinstance(result, Interruption)
    assert (result.reason, result.back_off) == ("QuotaExceeded", True)


@pytest.mark.parametrize("status", ["pending", "running"])
def test_an_absent_gateway_uses_no_attempt(status):
    state = read(exited(message='{"outcome": "failed", "reason": "GatewayUnreachable"}'))
    result = final_result(run(status=status), pods.verdict(run(status=status), state, start_deadline=NOW, now=NOW))
    assert (result.reason, isinstance(result, Interruption) and result.back_off) == ("GatewayUnreachable", True)


def event(reason, second, type_="Warning"):
    return {"type": type_, "reason": reason, "message": "Why.", "lastTimestamp": f"2026-06-15T12:00:{second:02}Z"}


@pytest.mark.parametrize(
    ("events", "seconds", "reason"),
    [
        ([], 10, None),
        ([], 30, "PodPending"),
        ([event("FailedMount", 0), event("Scheduled", 0, "Normal")], 10, "FailedMount"),
        ([event("FailedCreatePodSandBox", 1), event("SandboxChanged", 2, "Normal")], 10, "FailedCreatePodSandBox"),
        ([event("FailedScheduling", 0), event("Scheduled", 0, "Normal")], 10, None),
        ([event("FailedMount", 1), event("Pulling", 2, "Normal")], 10, None),
        ([event("FailedMount", 1), event("Pulling", 2, "Normal")], 30, "PodPending"),
        ([event("Pulled", 1, "Normal") | {"lastTimestamp": None, "eventTime": None}, event("Failed", 1)], 10, "Failed"),
    ],
)
def test_events_say_why_a_container_has_not_started(events, seconds, reason):
    wait = pods.wait_from_events(events, age=timedelta(seconds=seconds))
    assert (wait and wait.reason) == reason


def test_a_pod_that_got_no_brief_by_its_start_deadline_uses_no_attempt():
    result = pods.verdict(
        run(status="pending"), pods.PodState(uid="u", wait=pods.NO_BRIEF), start_deadline=NOW, now=NOW
    )
    assert (result.reason, isinstance(result, Interruption)) == ("GatewayUnreachable", True)
