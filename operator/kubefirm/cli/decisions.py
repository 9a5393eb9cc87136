"""Deciding an approval, by writing its condition under the user's own name."""

from datetime import UTC, datetime

from kubefirm.cli import inbox
from kubefirm.cli.apiserver import Json
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.problems import Problem


def pending(found: Json) -> list[Json]:
    """The object's conditions that await a decision."""
    conditions = found.get("status", {}).get("conditions", ())
    return [condition for condition in conditions if "request" in condition and condition["status"] == "Unknown"]


def decide(cluster: Cluster, kind: str, name: str, request: str, *, approve: bool, note: str | None = None) -> None:
    """`request` is the digest that the user saw. If another is pending by now, nothing is decided."""
    decision = {
        "status": "True" if approve else "False",
        "reason": "Approved" if approve else "Rejected",
        "decidedBy": cluster.user,
        "lastTransitionTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
    }

    def patch_for(found: Json) -> list[Json]:
        conditions = found.get("status", {}).get("conditions", [])
        condition = next((each for each in conditions if each.get("request") == request), None)
        if condition is None:
            raise Problem(f"Request {request} is not pending on {kind} {name}. See `kubectl firm approvals`.")
        if condition["status"] != "Unknown":
            by = f" by {condition['decidedBy']}" if "decidedBy" in condition else ""
            raise Problem(f"Request {request} is already {condition['reason'].lower()}{by}, and that is final.")
        at = f"/status/conditions/{conditions.index(condition)}"
        return [
            {"op": "test", "path": f"{at}/request", "value": request},
            {"op": "test", "path": f"{at}/status", "value": "Unknown"},
            *({"op": "add", "path": f"{at}/{field}", "value": value} for field, value in decision.items()),
            *(inbox.addition(found, inbox.item(cluster, "note", text=note, request=request)) if note else ()),
        ]

    inbox.amend(cluster, kind, name, patch_for)
