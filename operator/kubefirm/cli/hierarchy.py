"""The order of an org chart."""

from collections import defaultdict
from collections.abc import Iterator

from kubefirm.cli.apiserver import Json


def tree(agents: list[Json], top: str | None = None) -> Iterator[tuple[str, Json]]:
    """Each agent once, after its manager, with the lines that lead to it. Cycles come last."""
    names, reports, shown = {agent["name"] for agent in agents}, defaultdict(list), set()
    for agent in agents:
        reports[agent["reportsTo"]].append(agent)
    roots = sorted(agents, key=lambda agent: agent["reportsTo"] in names)
    stack = [("", "", agent) for agent in reversed(roots) if top in (None, agent["name"])]
    while stack:
        branch, trunk, agent = stack.pop()
        if agent["name"] in shown:
            continue
        shown.add(agent["name"])
        yield branch, agent
        below = [report for report in reports[agent["name"]] if report["name"] not in shown]
        for n, report in enumerate(reversed(below)):
            stack.append((trunk + ("├─ " if n else "└─ "), trunk + ("│  " if n else "   "), report))
