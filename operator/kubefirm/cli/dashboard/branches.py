"""The part of an org chart that fits on a page."""

from collections import defaultdict

from kubefirm.cli.apiserver import Json
from kubefirm.cli.hierarchy import tree
from kubefirm.cli.problems import Refusal

WIDTH = 40  # of the first level
CARDS = 60
LEVELS = 3


def chart(agents: list[Json], *, top: str | None, after: str) -> Json:
    """A page of those right below `top`, and as many whole levels below them as fit. `agents` are in name order."""
    roots = {agent["name"] for branch, agent in tree(agents) if not branch}  # with one of each cycle
    nodes: dict[str, Json] = {agent["name"]: agent | {"open": False} for agent in agents}
    reports: dict[str | None, list[Json]] = defaultdict(list)
    for name, node in nodes.items():
        reports[None if name in roots else node["reportsTo"]].append(node)
        node["reports"] = reports[name]
    if top is None and len(roots) == 1:
        (top,) = roots
    if top and top not in nodes:
        raise Refusal(404, f"There is no Agent {top}.")

    rest = [node for node in reports[top] if node["name"] > after]
    level = first = rest[:WIDTH]
    shown = len(first)
    for _ in range(LEVELS - 1):
        below = [report for node in level for report in node["reports"]]
        if (shown := shown + len(below)) > CARDS:
            break
        for node in level:
            node["open"] = True
        level = below
    return {
        "items": [nodes[top] | {"open": True, "reports": first}] if top else first,
        "above": nodes[top]["reportsTo"] if top and top not in roots else None,
        "next": first[-1]["name"] if rest[WIDTH:] else None,
        "cursor": "after-agents",
    }
