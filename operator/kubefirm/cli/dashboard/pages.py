"""What each page reads. Its template has the same name."""

from collections.abc import Callable, Mapping
from datetime import date, timedelta
from typing import get_args

from kubefirm.api.issue import Phase
from kubefirm.cli.apiserver import Json
from kubefirm.cli.cluster import Cluster
from kubefirm.cli.dashboard import branches

Query = Mapping[str, str]
ROWS = 50
CARDS = 20
GLANCE = 5


def _list(cluster: Cluster, route: str, query: Query, *filters: str, limit: int = ROWS, **fixed: str) -> Json:
    """One page, and the parameter that holds its place, so that several lists can share an address."""
    cursor = f"after-{fixed.get('phase') or fixed.get('status') or route}"
    parameters = {name: query.get(name) for name in filters} | fixed
    return cluster.read(route, limit=limit, after=query.get(cursor), **parameters) | {"cursor": cursor}


def overview(cluster: Cluster, query: Query) -> Json:
    return {
        "stuck": cluster.read("issues", stuck=True, limit=GLANCE),
        "runs": cluster.read("runs", limit=GLANCE),
        "spenders": cluster.read("costs", by="agent", limit=GLANCE),
    }


def org(cluster: Cluster, query: Query) -> Json:
    agents = list(cluster.items("agents"))
    return {"chart": branches.chart(agents, top=query.get("top"), after=query.get("after-agents", ""))}


def issues(cluster: Cluster, query: Query) -> Json:
    columns = {phase: _list(cluster, "issues", query, "agent", limit=CARDS, phase=phase) for phase in get_args(Phase)}
    return {"columns": columns}


def issue(cluster: Cluster, query: Query) -> Json:
    found = cluster.read("issue", issue=query.get("name"))
    return {
        "issue": found,
        "runs": _list(cluster, "runs", query, issue=found["name"]),
        "subtasks": _list(cluster, "issues", query, limit=CARDS, parent=found["name"]),
        "comments": _list(cluster, "comments", query, issue=found["name"]),
    }


def runs(cluster: Cluster, query: Query) -> Json:
    return {"runs": _list(cluster, "runs", query, "agent", "status")}


def run(cluster: Cluster, query: Query) -> Json:
    found = cluster.read("run", run=query.get("id"))
    parts = {part: _list(cluster, part, query, run=found["id"]) for part in ("steps", "messages", "verdicts")}
    return {"run": found, "log": cluster.read("log", run=found["id"])["log"]} | parts


def costs(cluster: Cluster, query: Query) -> Json:
    sums = _list(cluster, "costs", query, "by", "month")
    first = date.fromisoformat(f"{sums['month']}-01")
    return {
        "sums": sums,
        "days": cluster.read("costs", by="day", month=sums["month"])["items"],
        "first": first,
        "earlier": f"{first - timedelta(days=1):%Y-%m}",
        "later": f"{first + timedelta(days=31):%Y-%m}",
    }


def activity(cluster: Cluster, query: Query) -> Json:
    return {"entries": _list(cluster, "activity", query, "action", "actor")}


def approvals(cluster: Cluster, query: Query) -> Json:
    status = query.get("status", "pending")
    return {"status": status, "approvals": _list(cluster, "approvals", query, limit=CARDS, status=status)}


PAGES: dict[str, Callable[[Cluster, Query], Json]] = {
    page.__name__: page for page in (overview, org, issues, issue, runs, run, costs, activity, approvals)
}
