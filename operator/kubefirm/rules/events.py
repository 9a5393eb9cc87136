"""The Kubernetes Events to post for a change of status."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kubefirm.rules.approvals.requests import AWAITING
from kubefirm.rules.billing.outages import UNAVAILABLE
from kubefirm.rules.work.issues import QUEUED
from kubefirm.rules.work.stops import STOPPED

_TOO_COMMON = frozenset({QUEUED, "Unassigned", AWAITING})
# Posted on the Company, and not again on each of its Agents and Issues.
_COMPANY_ONLY = frozenset({"Suspended", STOPPED, "OutsideWindow", UNAVAILABLE})


class Event(NamedTuple):
    warning: bool
    reason: str
    message: str


def between(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[Event]:
    found = (*_of_runs(old, new), *_of_conditions(old, new), *_of_approvals(old, new))
    return list({event.reason: event for event in found}.values())


def _of_runs(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Event]:
    was, run = old.get("lastRun", {}), new.get("lastRun", {})
    if "phase" not in new or not run:
        return
    if new["phase"] == "completed" and old.get("phase") in ("completed", None):
        if old.get("observedGeneration") != new["observedGeneration"]:
            yield Event(False, "AlreadyCompleted", "This work is done. To run it again, give spec.rerun a new value.")
        return
    if run["id"] != was.get("id") and "job" in run:
        yield Event(False, "RunStarted", f"Agent {run['agent']} started on it in Job {run['job']}.")
    if (run["id"], run["status"]) == (was.get("id"), was.get("status")):
        return
    if run["status"] == "completed" and new["phase"] == "completed":
        yield Event(False, "Completed", f"Agent {run['agent']} completed it. It has cost ${new['costUSD']}.")
    elif run["status"] == "failed":
        yield Event(run["reason"] != "Cancelled", run["reason"], run.get("message", ""))


def _true_conditions(status: Mapping[str, Any]) -> dict[str, Any]:
    return {item["type"]: item for item in status.get("conditions", ()) if item["status"] == "True"}


def _of_conditions(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Event]:
    before, after = _true_conditions(old), _true_conditions(new)
    quiet = _TOO_COMMON if "agents" in new else _TOO_COMMON | _COMPANY_ONLY
    for name in ("Waiting", "BudgetExhausted", "NotificationsFailing", UNAVAILABLE):
        now, then = after.get(name), before.get(name)
        if now and now["reason"] not in quiet and now["reason"] != (then and then["reason"]):
            yield Event("Ready" not in after or name != "Waiting", now["reason"], now["message"])
        elif then and not now and "phase" not in new and then["reason"] not in quiet:
            yield Event(False, "Resumed", f"{then['reason']} no longer applies.")
    for name in ("CostOverrun", "ModelRetiring"):  # a new message is about another call or model
        if (now := after.get(name)) and now["message"] != before.get(name, {}).get("message"):
            yield Event(True, now["reason"], now["message"])


def _of_approvals(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Event]:
    known = {(item.get("request"), item["reason"]) for item in old.get("conditions", ())}
    for item in new.get("conditions", ()):
        if "request" in item and (item["request"], item["reason"]) not in known and "decidedBy" not in item:
            reason = "ApprovalRequested" if item["status"] == "Unknown" else f"Approval{item['reason']}"
            yield Event(False, reason, item["message"])
